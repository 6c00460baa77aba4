#include "oracle/bounds/bounds_tensor.h"

#include "core/base/util/integer.h"
#include "core/base/util/parallel.h"

namespace assay {
namespace {

constexpr int64_t kAlwaysKept = int64_t{1} << 14;
constexpr int64_t kMostCost = 24;
constexpr int64_t kReadsPerTask = int64_t{1} << 14;

}  // namespace

BoundsTensor BoundsTensor::of(const HostTensor& tensor) {
  return {tensor.size(), 1,
          [&tensor](int64_t i) { return Bounds::exactly(to_real(tensor.at(i))); }};
}

BoundsTensor BoundsTensor::computed(int64_t size, int64_t reads, const Element& element) {
  std::vector<Bounds> kept(size);
  parallel_ranges(size, ceil_div(kReadsPerTask, reads + 1), [&](int64_t first, int64_t end) {
    for (int64_t i = first; i < end; ++i) kept[i] = element(i);
  });
  return {size, 1, [all = std::move(kept)](int64_t i) { return all[i]; }};
}

BoundsTensor BoundsTensor::derived(int64_t size, const std::vector<BoundsTensor>& sources,
                                   Element element) {
  int64_t cost = 1;
  for (const BoundsTensor& source : sources) cost += source.cost_;
  if (size <= kAlwaysKept || cost > kMostCost) return computed(size, cost, element);
  return {size, cost, std::move(element)};
}

BoundsTensor BoundsTensor::strided(const Shape& shape, const Shape& strides) const {
  if (strides == strides_of(shape)) return *this;
  return derived(element_count(shape), {*this}, [source = *this, shape, strides](int64_t index) {
    int64_t position = 0;
    for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis])
      position += index % shape[axis] * strides[axis];
    return source[position];
  });
}

HostTensor BoundsTensor::true_values(DType dtype, const Shape& shape) const {
  HostTensor tensor(dtype, shape);
  parallel_ranges(size_, kReadsPerTask, [&](int64_t first, int64_t end) {
    for (int64_t i = first; i < end; ++i) tensor.put(i, to_scalar(dtype, (*this)[i].value));
  });
  return tensor;
}

}  // namespace assay
