// The driver's tensor maps.

#include <algorithm>
#include <cstring>

#include "core/cudart/library/connection.h"

namespace assay::cudart {
namespace {

/// A value that is too large for its field stays invalid there.
uint8_t as_field(unsigned value) { return std::min<unsigned>(value, UINT8_MAX); }

/// CUtensorMapDataType has f32 with flushing after f64 and bf16, and PTX has it before them.
uint8_t type_named(unsigned type) {
  constexpr std::array kMoved{sim::TensorMap::f64, sim::TensorMap::bf16, sim::TensorMap::f32_ftz};
  const unsigned index = type - sim::TensorMap::f32_ftz;
  return as_field(index < kMoved.size() ? unsigned{kMoved.at(index)} : type);
}

Status give_map(const char* caller, void* place, const sim::TensorMap& map) {
  const Status status = ask(caller, CheckTensorMap{map});
  if (status == Status::success) std::memcpy(place, &map, sizeof map);
  return status;
}

}  // namespace

ASSAY_EXPORT Status cuTensorMapEncodeTiled(void* place, unsigned type, unsigned rank,
                                           uint64_t address, const uint64_t* sizes,
                                           const uint64_t* strides, const uint32_t* box,
                                           const uint32_t* steps, unsigned interleave,
                                           unsigned swizzle, unsigned /*promotion*/,
                                           unsigned fill) {
  if (place == nullptr || sizes == nullptr || (strides == nullptr && rank > 1) || box == nullptr ||
      steps == nullptr)
    return Status::invalid_value;
  sim::TensorMap map{.address = address,
                     .mark = sim::TensorMap::kMark,
                     .last_dimension = as_field(rank - 1),
                     .type = type_named(type),
                     .interleave = as_field(interleave),
                     .swizzle = as_field(swizzle),
                     .fills_with_nan = as_field(fill)};
  for (unsigned i = 0; i < rank && rank <= sim::TensorMap::kMostRank; ++i) {
    map.sizes.at(i) = sizes[i];
    map.box.at(i) = box[i];
    map.steps.at(i) = as_field(steps[i]);
    if (i > 0) map.strides.at(i - 1) = strides[i - 1];
  }
  return give_map(__func__, place, map);
}

ASSAY_EXPORT Status cuTensorMapReplaceAddress(void* place, uint64_t address) {
  if (place == nullptr) return Status::invalid_value;
  sim::TensorMap map;
  std::memcpy(&map, place, sizeof map);
  map.address = address;
  return give_map(__func__, place, map);
}

}  // namespace assay::cudart
