#include "oracle/bounds/bounds_tensor.h"

#include "core/base/util/integer.h"
#include "core/base/util/parallel.h"

namespace assay {
namespace {

constexpr int64_t kMostCost = 48;
constexpr int64_t kReadsPerTask = int64_t{1} << 15;

Tile read_exactly(const HostTensor& tensor, const Positions& positions) {
  Tile tile(positions.size());
  const std::byte* data = tensor.bytes().data();
  with_constant_dtype(tensor.dtype(), [&](auto dtype) {
    for (int64_t i = 0; i < positions.size(); ++i) {
      const Scalar element = read_element(data, dtype, positions[i]);
      const double value = element.to_double();
      if (dtype == DType::i64 && std::abs(value) >= 0x1p53) {
        tile.set(i, Bounds::exactly(to_real(element)));
      } else {
        tile.set(i, Ball{value});
      }
    }
  });
  return tile;
}

/// A strided view, without the axes that need no stride of their own.
struct View {
  Shape shape;
  Shape strides;
  int64_t offset;

  View(const Shape& extents, const Shape& steps, int64_t first) : offset(first) {
    for (size_t axis = 0; axis < extents.size(); ++axis) {
      if (extents[axis] == 1) continue;
      if (!shape.empty() && strides.back() == steps[axis] * extents[axis]) {
        shape.back() *= extents[axis];
        strides.back() = steps[axis];
      } else {
        shape.push_back(extents[axis]);
        strides.push_back(steps[axis]);
      }
    }
    if (!shape.empty()) return;
    shape = {1};
    strides = {1};
  }

  int64_t source_of(int64_t index) const {
    int64_t position = offset;
    for (size_t axis = shape.size(); axis-- > 1; index /= shape[axis])
      position += index % shape[axis] * strides[axis];
    return position + index * strides[0];
  }

  Tile read(const BoundsTensor& source, const Positions& wanted) const {
    const int64_t step = strides.back();
    const int64_t count = wanted.size();
    if (wanted.is_run() && count > 0 && wanted[0] % shape.back() + count <= shape.back()) {
      if (step == 1) return source.read(source_of(wanted[0]), count);
      if (const Tile one = step == 0 ? source.read(source_of(wanted[0]), 1) : Tile();
          one.size() == 1 && one[0].is_held())
        return Tile(count, one[0]);
    }
    std::vector<int64_t> list(count);
    for (int64_t i = 0; i < count;) {
      const int64_t in_line =
          wanted.is_run() ? std::min(shape.back() - wanted[i] % shape.back(), count - i) : 1;
      const int64_t first = source_of(wanted[i]);
      for (int64_t j = 0; j < in_line; ++j) list[i++] = first + j * step;
    }
    return source.read(Positions(list));
  }
};

}  // namespace

BoundsTensor BoundsTensor::of(const HostTensor& tensor) {
  BoundsTensor exact(tensor.size(), 1, std::bind_front(read_exactly, std::cref(tensor)));
  exact.traits = {true, true, tensor.dtype()};
  return exact;
}

BoundsTensor BoundsTensor::uniform(int64_t size, const Bounds& element) {
  Tile one(1);
  one.set(0, element);
  return {size, 1, [one](const Positions& positions) {
            Tile tile(positions.size(), one[0]);
            for (int64_t i = 0; !one[0].is_held() && i < tile.size(); ++i) tile.copy(i, one, 0);
            return tile;
          }};
}

BoundsTensor BoundsTensor::computed(int64_t size, int64_t reads,
                                    const std::function<void(int64_t, Tile&)>& fill) {
  // Where each element costs much, short tiles let several threads share a few of them.
  const int shift = std::clamp(ceil_log2(kReadsPerTask / (reads + 1) + 1), 0, 10);
  const int64_t length = int64_t{1} << shift;
  std::vector<Tile> tiles(ceil_div(size, length));
  parallel_ranges(std::ssize(tiles), ceil_div(kReadsPerTask, length * (reads + 1)),
                  [&](int64_t first, int64_t end) {
                    for (int64_t i = first; i < end; ++i) {
                      tiles[i] = Tile(std::min(length, size - i * length));
                      fill(i * length, tiles[i]);
                    }
                  });
  return {size, 1, [all = std::move(tiles), shift, length](const Positions& positions) {
            Tile tile(positions.size());
            for (int64_t i = 0; i < positions.size(); ++i)
              tile.copy(i, all[positions[i] >> shift], positions[i] & (length - 1));
            return tile;
          }};
}

BoundsTensor BoundsTensor::derived(int64_t size, const std::vector<BoundsTensor>& sources,
                                   Reader reader) {
  int64_t cost = 1;
  for (const BoundsTensor& source : sources) cost += source.cost_;
  const BoundsTensor lazy(size, cost, std::move(reader));
  return cost > kMostCost ? lazy.kept() : lazy;
}

BoundsTensor BoundsTensor::kept() const {
  if (cost_ <= 1) return *this;
  BoundsTensor held =
      computed(size_, cost_, [&](int64_t first, Tile& tile) { tile = read(first, tile.size()); });
  held.traits = traits;
  return held;
}

BoundsTensor BoundsTensor::strided(const Shape& shape, const Shape& strides, int64_t offset) const {
  const int64_t size = element_count(shape);
  const View view(shape, strides, offset);
  if (size == size_ && view.strides == Shape{1}) return *this;
  // Elements that are read several times over are worth working out only once.
  const BoundsTensor source = size >= 4 * size_ ? kept() : *this;
  BoundsTensor result = derived(size, {source}, [view, source](const Positions& positions) {
    return view.read(source, positions);
  });
  result.traits = traits;
  return result;
}

HostTensor BoundsTensor::true_values(DType dtype, const Shape& shape) const {
  HostTensor tensor(dtype, shape);
  parallel_ranges(size_, kReadsPerTask, [&](int64_t first, int64_t end) {
    for_each_tile(first, end - first, [&](int64_t offset, const Tile& tile) {
      for (int64_t i = 0; i < tile.size(); ++i) {
        tensor.put(first + offset + i, tile[i].is_held() && is_float(dtype)
                                           ? Scalar::from_double(dtype, tile[i].value)
                                           : to_scalar(dtype, tile.bounds(i).value));
      }
    });
  });
  return tensor;
}

}  // namespace assay
