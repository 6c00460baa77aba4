#include "core/device/sim/variation.h"

#include <algorithm>

#include "core/sim/ptx/decode.h"

namespace assay {

int64_t Variation::earlier_size(size_t index, int64_t size) const {
  switch (earlier) {
    case none: return size;
    case smallest: return 1;
    case smaller: return std::max<int64_t>(size - 1 - size / 16, 1);
    case larger: return size + 1 + size / 4;
    default: return (index % 2 == 0) == (earlier == halved_first) ? (size + 1) / 2 : 2 * size;
  }
}

Variation Variation::with(std::string_view another) const {
  Variation copy = *this;
  copy.circumstance += fmt::format("{}{}", circumstance.empty() ? "" : ", ", another);
  return copy;
}

std::vector<Variation> Variation::others_for(
    std::span<const std::shared_ptr<const ptx::Kernel>> all) const {
  const auto can_fuse = [](const auto& kernel) { return kernel->fused.has_value(); };
  const auto asks_who_is_there = [](const std::shared_ptr<const ptx::Kernel>& kernel) {
    return kernel->plain.has<ptx::ReadSpecial>([](const ptx::ReadSpecial& special) {
      return special.kind == ptx::ReadSpecial::active_lanes;
    });
  };
  std::vector<Variation> others;
  if (std::ranges::any_of(all, can_fuse))
    others.emplace_back(with("when ptxas fuses each mul and add that names no rounding")).fuses =
        true;
  if (std::ranges::any_of(all, asks_who_is_there))
    others.emplace_back(with("when lanes that have branched apart stay apart")).reconverges = false;
  return others;
}

}  // namespace assay
