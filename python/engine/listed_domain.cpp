#include "python/engine/listed_domain.h"

#include <algorithm>

namespace assay::python {
namespace {

/// The greatest value up to `wanted`, or else the least above it.
std::optional<int64_t> nearest_value(const Spacing& spacing, int64_t wanted,
                                     const SizeRange& within) {
  wanted = std::max(within.min, std::min(wanted, within.max));
  int64_t below = wanted - wanted % spacing.step;
  int64_t above = below + spacing.step;
  if (!spacing.choices.empty()) {
    const auto next = std::ranges::upper_bound(spacing.choices, wanted);
    below = next == spacing.choices.begin() ? -1 : next[-1];
    above = next == spacing.choices.end() ? -1 : *next;
  }
  if (within.contains(below)) return below;
  return within.contains(above) ? std::optional(above) : std::nullopt;
}

}  // namespace

ListedDomain::ListedDomain(SizeRanges ranges, std::set<int64_t> numbers,
                           const std::set<int64_t>& edges)
    : Domain(stated), ranges_(std::move(ranges)), numbers_(std::move(numbers)) {
  // A launcher mostly works its tiles out, so the usual ones count whether or not it names them.
  std::vector<int64_t> strides{4, 8, 16, 32, 32, 64, 64, 128, 128, 256, 1024};
  std::ranges::copy_if(numbers_, std::back_inserter(strides),
                       [](int64_t number) { return number > 2 && number <= 1 << 16; });
  numbers_.insert(edges.begin(), edges.end());
  for (auto& [name, range] : ranges_) {
    range.strides = strides;
    numbers_.insert(range.spacing->choices.begin(), range.spacing->choices.end());
  }
}

bool ListedDomain::allows(const Knobs& /*knobs*/, const Sizes& sizes) const {
  return nearest(sizes) == sizes;
}

std::optional<Sizes> ListedDomain::nearest_allowed(const Knobs& /*knobs*/, const Sizes& sizes,
                                                   const SizeRanges& within) const {
  Sizes allowed;
  for (const auto& [name, range] : ranges_) {
    const std::optional<int64_t> size =
        nearest_value(*range.spacing, sizes.at(name), within.at(name));
    if (!size) return std::nullopt;
    allowed[name] = *size;
  }
  return allowed;
}

}  // namespace assay::python
