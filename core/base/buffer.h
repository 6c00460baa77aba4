#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "core/base/host_tensor.h"

namespace assay {

enum class BufferRole : uint8_t {
  input,        ///< It is only read.
  output,       ///< It starts as garbage, and every element must be written.
  accumulator,  ///< It is a result that starts with contents, and is both read and written.
  scratch,      ///< It may be read and written, and nobody looks at what it is left with.
};

constexpr bool is_result(BufferRole role) {
  return role == BufferRole::output || role == BufferRole::accumulator;
}
constexpr bool has_contents(BufferRole role) {
  return role == BufferRole::input || role == BufferRole::accumulator;
}

/// A box within a tensor: where it starts along each axis, and its shape.
struct Window {
  Shape first;
  Shape shape;

  static Window whole(const Shape& shape) { return {Shape(shape.size()), shape}; }

  auto operator<=>(const Window&) const = default;
};

/// A tensor in a device's memory: its dtype, shape and strides, and what a kernel may do with it.
struct BufferDesc {
  std::string name;
  DType dtype;
  Shape shape;
  BufferRole role;
  /// The elements between a well-aligned address and the buffer's start.
  int64_t offset = 0;
  /// The distance in elements between neighbours along each axis. Empty means dense and row-major.
  Shape strides;
  /// The contents of an input that is the same in every case.
  std::shared_ptr<const HostTensor> constant;
  /// What the host fills an output or a scratch buffer with before each run, in place of garbage.
  std::optional<Scalar> preset;
  /// For an output that is written in place: the index of the input whose memory it takes.
  std::optional<size_t> overwrites;

  int64_t row_length() const { return shape.empty() ? 1 : shape.back(); }
  /// The strides, spelled out even if the buffer is dense.
  Shape all_strides() const { return strides.empty() ? strides_of(shape) : strides; }
  /// The distance between the starts of two rows.
  int64_t row_stride() const { return shape.size() < 2 ? row_length() : all_strides().end()[-2]; }
  /// Leaves this many unused elements after each row.
  void pad_rows(int64_t padding);

  /// The bytes of its elements alone.
  int64_t bytes() const { return element_count(shape) * size_of(dtype); }
  /// The bytes that it spans, with any padding.
  int64_t storage_bytes() const;
  /// Whether two of its elements share an address, or its axes interleave.
  bool overlaps_itself() const;

  /// The coordinates of the element at this index in memory. For padding, they are out of range.
  Shape position_of(int64_t stored) const;
  /// Whether no element lies at this index in memory.
  bool is_padding(int64_t stored) const;

  /// Calls visit(stored, dense, length) for each run of the window's elements that are adjacent in
  /// memory. The run starts at index `stored` in the buffer, and at `dense` in the window.
  void for_each_run(const Window& window,
                    const std::function<void(int64_t, int64_t, int64_t)>& visit) const;
};

/// The window of a buffer whose memory is filled by repeating `tile`.
HostTensor window_of_tiled(const BufferDesc& buffer, const HostTensor& tile, const Window& window);

}  // namespace assay
