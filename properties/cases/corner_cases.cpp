#include "properties/cases/placement.h"
#include "properties/cases/special_cases.h"

namespace assay {

std::vector<Case> corner_cases(const Subject& subject, const Sampling& sampling) {
  constexpr size_t kMostSettings = 32;
  // No memory holds more.
  constexpr double kMostElements = 0x1p35;
  const Placement placement(subject, sampling);
  std::vector<Placement::Axes> stretched{{}};
  for (const SizeSpec& spec : subject.op().sizes) stretched.push_back({spec.name});
  std::ranges::copy(placement.buffer_axes(), std::back_inserter(stretched));

  std::vector<Case> cases;
  for (const Knobs& knobs : placement.settings(kMostSettings)) {
    Sizes least;
    for (const auto& [name, range] : placement.ranges(knobs))
      least[name] = std::clamp<int64_t>(1, range.min, range.max);
    std::set<Sizes> seen;
    for (const Placement::Axes& axes : stretched) {
      const std::optional<Sizes> sizes = placement.grown(knobs, least, axes, kMostElements);
      if (sizes && static_cast<double>(subject.largest_buffer(*sizes)) <= 2 * kMostElements &&
          seen.insert(*sizes).second)
        cases.push_back(
            placement.place_anyway(knobs, *sizes, Placement::normal, std::ssize(cases)));
    }
  }
  return cases;
}

}  // namespace assay
