#include "properties/cases/placement.h"
#include "properties/cases/random.h"
#include "properties/cases/special_cases.h"

namespace assay {

std::vector<Case> stress_cases(const Subject& subject, const Sampling& sampling) {
  constexpr int64_t kCases = 96;
  constexpr size_t kMostSettings = 12;
  const double most_elements = std::min(0x1p19, 4 * static_cast<double>(sampling.max_elements));
  constexpr double kMostSteps = 0x1p25;
  const Placement placement(subject, sampling);
  const std::vector<Knobs> settings = placement.settings(kMostSettings);
  std::vector<Placement::Axes> widest = placement.buffer_axes();
  if (widest.empty()) widest.emplace_back();
  const size_t rank = std::ranges::max(widest, {}, &Placement::Axes::size).size();
  std::erase_if(widest, [&](const Placement::Axes& axes) { return axes.size() < rank; });

  std::vector<Case> cases;
  for (int64_t index = 0; index < kCases && !settings.empty(); ++index) {
    Random random(subject.name(), sampling.seed, Random::crossed, -1 - index);
    const Knobs& knobs = settings[index % settings.size()];
    const size_t round = index / settings.size();
    // Rows so short that most of a block's warps are idle let those run furthest ahead.
    const int64_t length =
        round < 4 ? kWarpSize + 1 : random.draw(gen::size({2, 2100, {kWarpSize, 256}}));
    const Placement::Axes axes = random.among(widest);
    const Sizes modest = placement.modest(knobs, length);
    for (double elements = most_elements; elements >= 1; elements /= 8) {
      const double row =
          rank > 1 ? static_cast<double>(std::max<int64_t>(modest.at(axes.back()), 1)) : 1;
      const auto sizes = placement.grown(
          knobs, modest, {axes.begin(), axes.end() - (rank > 1 ? 1 : 0)}, elements / row);
      auto test =
          sizes ? placement.place(knobs, *sizes,
                                  Placement::data_in_turn(round + index % settings.size()), index)
                : std::nullopt;
      if (!test || test->is_sampled || run_steps(subject, *test) > kMostSteps ||
          static_cast<double>(subject.largest_buffer(*sizes)) > 4 * most_elements)
        continue;
      test->runs = kRunsToShowRaces;
      cases.push_back(std::move(*test));
      break;
    }
  }
  return cases;
}

}  // namespace assay
