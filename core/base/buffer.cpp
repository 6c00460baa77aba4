#include "core/base/buffer.h"

#include <algorithm>
#include <numeric>

namespace assay {
namespace {

/// The axes in the order that memory has them, the outermost first.
std::vector<size_t> axes_by_stride(const Shape& shape, const Shape& strides) {
  std::vector<size_t> axes(shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  // Of two axes with one stride, one has a single position, and so counts as the inner one.
  std::ranges::stable_sort(axes, std::greater(),
                           [&](size_t axis) { return std::pair(strides[axis], shape[axis]); });
  return axes;
}

}  // namespace

void BufferDesc::pad_rows(int64_t padding) {
  if (padding == 0 || shape.size() < 2) return;
  Shape padded = shape;
  padded.back() += padding;
  strides = strides_of(padded);
}

int64_t BufferDesc::storage_bytes() const {
  if (strides.empty() || bytes() == 0) return bytes();
  int64_t last = 0;
  int64_t outermost = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    last += (shape[axis] - 1) * strides[axis];
    outermost = std::max(outermost, shape[axis] * strides[axis]);
  }
  return std::max(last + 1, outermost) * size_of(dtype);
}

bool BufferDesc::overlaps_itself() const {
  if (strides.empty() || bytes() == 0) return false;
  std::vector<size_t> axes = axes_by_stride(shape, strides);
  std::ranges::reverse(axes);
  int64_t span = 1;
  for (const size_t axis : axes) {
    if (shape[axis] > 1 && strides[axis] < span) return true;
    span += (shape[axis] - 1) * strides[axis];
  }
  return false;
}

Shape BufferDesc::position_of(int64_t stored) const {
  const Shape steps = all_strides();
  const std::vector<size_t> axes = axes_by_stride(shape, steps);
  Shape position(shape.size());
  for (const size_t axis : axes) {
    if (steps[axis] == 0 || shape[axis] == 1) continue;
    position[axis] = stored / steps[axis];
    stored %= steps[axis];
  }
  // What is left lies between two elements of the innermost axis.
  if (stored != 0 && !axes.empty())
    position[axes.back()] = steps[axes.back()] == 1 ? stored : shape[axes.back()];
  return position;
}

bool BufferDesc::is_padding(int64_t stored) const {
  if (strides.empty()) return false;
  // The simulator asks this of every write, so padded rows are spared the general case.
  if (shape.size() == 2 && strides[1] == 1 && strides[0] >= shape[1])
    return stored % strides[0] >= shape[1];
  return !std::ranges::equal(position_of(stored), shape, std::less());
}

void BufferDesc::for_each_run(const Window& window,
                              const std::function<void(int64_t, int64_t, int64_t)>& visit) const {
  const Shape steps = all_strides();
  int64_t length = 1;
  for (size_t end = shape.size(); end > 0 && steps[end - 1] == length; --end)
    length *= window.shape[end - 1];

  const Shape dense_steps = strides_of(window.shape);
  for (int64_t dense = 0, size = element_count(window.shape); dense < size; dense += length) {
    int64_t stored = 0;
    for (size_t axis = 0; axis < shape.size(); ++axis)
      stored += (window.first[axis] + dense / dense_steps[axis] % window.shape[axis]) * steps[axis];
    visit(stored, dense, length);
  }
}

HostTensor window_of_tiled(const BufferDesc& buffer, const HostTensor& tile, const Window& window) {
  HostTensor part(tile.dtype(), window.shape);
  buffer.for_each_run(window, [&](int64_t stored, int64_t dense, int64_t length) {
    for (int64_t i = 0; i < length; ++i) part.put(dense + i, tile.at((stored + i) % tile.size()));
  });
  return part;
}

}  // namespace assay
