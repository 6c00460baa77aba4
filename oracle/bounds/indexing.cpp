#include <algorithm>

#include "oracle/bounds/summation.h"
#include "oracle/bounds/tensor_ops.h"

namespace assay::oracle {

BoundsTensor gather(const BoundsTensor& x, const BoundsTensor& indices, const Indexed& layout) {
  const auto element = [=](int64_t i) {
    if (layout.extent == 0) return Bounds::exactly(0);
    const int64_t row = i / layout.inner;
    const Bounds index = indices[row % indices.size()];
    const int64_t first = row / indices.size() * layout.extent * layout.inner + i % layout.inner;
    const auto clamped = [&](Real position) {
      return std::clamp<int64_t>(static_cast<int64_t>(position), 0, layout.extent - 1);
    };
    Bounds result = x[first + clamped(index.value) * layout.inner];
    if (index.low == index.high) return result;
    for (int64_t other = clamped(index.low); other <= clamped(index.high); ++other)
      result.include(x[first + other * layout.inner]);
    return result;
  };
  return BoundsTensor::derived(layout.outer * indices.size() * layout.inner, {x, indices}, element);
}

BoundsTensor scatter_add(const Arithmetic& arithmetic, const BoundsTensor& x,
                         const BoundsTensor& indices, const BoundsTensor& updates,
                         const Indexed& layout) {
  if (x.size() == 0) return x;
  // For each position along the axis, the updates that may land there.
  auto hits = std::make_shared<std::vector<std::vector<int64_t>>>(layout.extent);
  for (int64_t i = 0; i < indices.size(); ++i) {
    const Bounds index = indices[i];
    const int64_t last = std::min(static_cast<int64_t>(index.high), layout.extent - 1);
    for (int64_t at = std::max<int64_t>(static_cast<int64_t>(index.low), 0); at <= last; ++at)
      (*hits)[at].push_back(i);
  }
  const auto element = [=](int64_t i) {
    const int64_t row = i / layout.inner;
    const Bounds position = Bounds::exactly(static_cast<Real>(row % layout.extent));
    const int64_t first = row / layout.extent * indices.size() * layout.inner + i % layout.inner;
    const std::vector<int64_t>& landing = (*hits)[row % layout.extent];
    Bounds own = x[i];
    if (is_float(arithmetic.dtype())) own.free_zero_sign();
    if (landing.empty()) return own;
    Summation sum(arithmetic);
    sum.add(own);
    for (const int64_t hit : landing) {
      sum.add(select(compare(tensor::Compare::eq, indices[hit], position),
                     updates[first + hit * layout.inner], Bounds::exactly(0)));
    }
    return sum.total();
  };
  return BoundsTensor::derived(x.size(), {x, indices, updates}, element);
}

}  // namespace assay::oracle
