#pragma once

#include <span>

#include "core/ptx/syntax.h"

namespace assay::ptx {

/// Says that the simulator lacks one of these features at `place`, and then names the others, since
/// they may be next.
inline Unsupported lacking_all(std::span<const Unsupported> all, size_t first,
                               const std::string& place) {
  constexpr size_t kMostNamed = 100;
  std::string features = all[first].feature;
  size_t named = 1;
  for (size_t i = 0; i < all.size() && named < kMostNamed; ++i) {
    if (i == first) continue;
    features += fmt::format(", nor {} ({})", all[i].feature, all[i].place);
    ++named;
  }
  if (named < all.size()) features += fmt::format(", nor {} more", all.size() - named);
  return {place, features};
}

}  // namespace assay::ptx
