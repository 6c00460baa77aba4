#pragma once

#include <functional>
#include <memory>

#include "core/base/host_tensor.h"
#include "oracle/bounds/tile.h"

namespace assay {

/// Elements of a tensor, by their row-major indices: a run of them, or a list.
class Positions {
 public:
  Positions(int64_t first, int64_t count) : first_(first), count_(count) {}
  /// The list must outlive it.
  explicit Positions(const std::vector<int64_t>& list)
      : count_(std::ssize(list)), list_(list.data()) {}

  int64_t size() const { return count_; }
  bool is_run() const { return list_ == nullptr; }
  int64_t operator[](int64_t i) const { return list_ ? list_[i] : first_ + i; }

 private:
  int64_t first_ = 0;
  int64_t count_;
  const int64_t* list_ = nullptr;
};

/// The bounds of a tensor's elements. They take six times the room of an f32, so those of a large
/// tensor are worked out again at each read, a tile at a time, while that is cheap. It is cheap to
/// copy, and safe to read from several threads.
class BoundsTensor {
 public:
  using Reader = std::function<Tile(const Positions&)>;

  /// What is known of all its elements.
  struct Traits {
    /// Whether a kernel holds the true values, unless it flushes them.
    bool is_exact = false;
    /// Whether it also holds each zero with its true sign.
    bool has_signed_zeros = false;
    /// The dtype in which an input lies in memory, or the half to which a value may be rounded.
    DType stored = DType::f32;
  };

  /// Exact. The tensor must outlive the result, and all that is derived from it.
  static BoundsTensor of(const HostTensor& tensor);
  static BoundsTensor uniform(int64_t size, const Bounds& element);
  /// `reader` owns what it needs, and reads about one element of each source for each of its own.
  static BoundsTensor derived(int64_t size, const std::vector<BoundsTensor>& sources,
                              Reader reader);
  /// Calls fill(first, tile) for the whole tensor now, from several threads. Each element reads
  /// about `reads` others.
  static BoundsTensor computed(int64_t size, int64_t reads,
                               const std::function<void(int64_t, Tile&)>& fill);

  int64_t size() const { return size_; }
  Tile read(const Positions& positions) const { return (*reader_)(positions); }
  Tile read(int64_t first, int64_t count) const { return read({first, count}); }
  Bounds operator[](int64_t index) const { return read(index, 1).bounds(0); }
  /// Calls visit(offset, tile) for each tile of a run, in order.
  void for_each_tile(int64_t first, int64_t count, const auto& visit) const {
    for (int64_t offset = 0; offset < count; offset += Tile::kLength)
      visit(offset, read(first + offset, std::min(Tile::kLength, count - offset)));
  }

  /// The same, held in memory unless a read costs next to nothing.
  BoundsTensor kept() const;
  /// A tensor of `shape`, whose element at coordinates c is this one's at offset + Σ c * strides.
  BoundsTensor strided(const Shape& shape, const Shape& strides, int64_t offset = 0) const;
  /// The true values, rounded once.
  HostTensor true_values(DType dtype, const Shape& shape) const;

  Traits traits;

 private:
  BoundsTensor(int64_t size, int64_t cost, Reader reader)
      : size_(size), cost_(cost), reader_(std::make_shared<const Reader>(std::move(reader))) {}

  int64_t size_;
  /// The passes over a tile that one read takes.
  int64_t cost_;
  std::shared_ptr<const Reader> reader_;
};

}  // namespace assay
