#include "core/sim/tensor_map.h"

#include <fmt/format.h>

#include <algorithm>

namespace assay::sim {
namespace {

std::optional<std::string> find_flaw_along(const TensorMap& map, int at) {
  if (map.sizes[at] == 0 || map.sizes[at] > uint64_t{1} << 32)
    return fmt::format("globalDim[{}] is {}, and must be from 1 to 2^32", at, map.sizes[at]);
  if (map.box[at] == 0 || map.box[at] > 256)
    return fmt::format("boxDim[{}] is {}, and must be from 1 to 256", at, map.box[at]);
  if (map.steps[at] == 0 || map.steps[at] > 8)
    return fmt::format("elementStrides[{}] must be from 1 to 8", at);
  if (const uint64_t stride = at == 0 ? 0 : map.strides[at - 1];
      stride % TensorMap::kChunkBytes != 0 || stride >> 40 != 0) {
    return fmt::format("globalStrides[{}] is {} bytes, and must be a multiple of 16 under 2^40",
                       at - 1, stride);
  }
  return std::nullopt;
}

}  // namespace

int64_t TensorMap::rows() const {
  int64_t count = 1;
  for (int dimension = 1; dimension < rank(); ++dimension) count *= rows_along(dimension);
  return count;
}

std::optional<std::string> TensorMap::find_unsupported() const {
  if (interleave != 0) return "a tensor map with an interleaved layout";
  if (type > tf32_ftz) return "a tensor map of elements under 8 bits";
  if (swizzle > 3) return "a tensor map with one of Blackwell's swizzles";
  return std::nullopt;
}

std::optional<std::string> TensorMap::find_flaw() const {
  constexpr int64_t kMostBoxBytes = int64_t{228} * 1024;
  if (rank() > kMostRank) return "its rank must be from 1 to 5";
  if (address % kChunkBytes != 0) return "its address is not a multiple of 16 bytes";
  for (int dimension = 0; dimension < rank(); ++dimension) {
    if (auto flaw = find_flaw_along(*this, dimension)) return flaw;
  }
  if (row_bytes() % kChunkBytes != 0)
    return fmt::format("a row of its box has {} bytes, which is not a multiple of 16", row_bytes());
  if (row_bytes() > pitch()) {
    return fmt::format("a row of its box has {} bytes, but its swizzle spans only {}", row_bytes(),
                       pitch());
  }
  if (rows() * row_bytes() > kMostBoxBytes)
    return fmt::format("its box has {} bytes, more than shared memory holds", rows() * row_bytes());
  if (fills_with_nan != 0 && type < f16) return "it fills with NaN, but its elements are integers";
  return std::nullopt;
}

TensorMap::BoxRow TensorMap::row_of(const Corner& corner, int64_t index) const {
  const auto within_row = [&](int64_t element) {
    return static_cast<int>(std::clamp<int64_t>(element - corner[0], 0, box[0])) * element_bytes();
  };
  BoxRow row{address + corner[0] * element_bytes(), within_row(0),
             within_row(static_cast<int64_t>(sizes[0]))};
  for (int dimension = 1; dimension < rank(); index /= rows_along(dimension++)) {
    const uint64_t at = corner[dimension] + index % rows_along(dimension) * steps[dimension];
    if (at >= sizes[dimension]) row.end = row.begin;
    row.address += at * strides[dimension - 1];
  }
  return row;
}

}  // namespace assay::sim
