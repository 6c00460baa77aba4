#pragma once

#include <functional>
#include <memory>

#include "core/base/host_tensor.h"
#include "oracle/bounds/bounds.h"

namespace assay {

/// The bounds of a tensor's elements, in row-major order. Bounds take 16 times the room of an f32,
/// so those of a large tensor are worked out again at each read, while that is cheap.
/// Cheap to copy, and safe to read from several threads.
class BoundsTensor {
 public:
  using Element = std::function<Bounds(int64_t)>;

  /// Exact. The tensor must outlive the result, and all that is derived from it.
  static BoundsTensor of(const HostTensor& tensor);
  /// Calls `element` once for each, now, from several threads. Each call reads about `reads`
  /// others.
  static BoundsTensor computed(int64_t size, int64_t reads, const Element& element);
  /// `element` reads one element of each source, and owns what it needs.
  static BoundsTensor derived(int64_t size, const std::vector<BoundsTensor>& sources,
                              Element element);

  int64_t size() const { return size_; }
  Bounds operator[](int64_t index) const { return (*element_)(index); }

  /// A tensor of `shape`, whose element at coordinates c is this one's at the sum of c * strides.
  BoundsTensor strided(const Shape& shape, const Shape& strides) const;

  /// The true values, rounded once.
  HostTensor true_values(DType dtype, const Shape& shape) const;

 private:
  BoundsTensor(int64_t size, int64_t cost, Element element)
      : size_(size), cost_(cost), element_(std::make_shared<const Element>(std::move(element))) {}

  int64_t size_;
  /// The operations that one read takes.
  int64_t cost_;
  std::shared_ptr<const Element> element_;
};

}  // namespace assay
