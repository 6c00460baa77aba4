#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <string>

namespace assay {

/// Something that a case may exercise.
struct Trait {
  /// "shapes", "schedules", "edges" or "operations"
  std::string aspect;
  /// What varies, and how it was: "cols" and "33 to 1024".
  std::string topic;
  std::string value;

  auto operator<=>(const Trait&) const = default;
};

/// The cases that had each. One that could have occurred, and did not, has 0.
using Traits = std::map<Trait, int64_t>;

inline void add_traits(Traits& sum, const Traits& more) {
  for (const auto& [trait, cases] : more) sum[trait] += cases;
}

}  // namespace assay
