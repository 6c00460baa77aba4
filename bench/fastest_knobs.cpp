#include "bench/fastest_knobs.h"

#include "properties/cases/placement.h"

namespace assay {

std::optional<Case> fastest_case(const Subject& subject, Hardware& device, int64_t max_elements,
                                 const Pins& pins) {
  constexpr size_t kMostSettings = 16;
  constexpr int kRuns = 3;
  if (subject.knobs().empty()) return timing_case(subject, max_elements, pins);
  const Sampling sampling{.pins = pins};
  std::optional<Case> best;
  double least_pace = HUGE_VAL;
  for (const Knobs& knobs : Placement(subject, sampling).settings(kMostSettings)) {
    Pins own = pins;
    own.knobs = knobs;
    const std::optional<Case> test = timing_case(subject, max_elements, own);
    if (!test) continue;
    if (!best) best = test;
    // Nothing is judged, so the data need only be there.
    Case tiled = *test;
    tiled.is_sampled = true;
    const OpCall tiles = make_call(subject.op(), subject.dtype(), tiled);
    Task task = task_for(subject, tiled);
    task.contents = tiles.buffers;
    task.windows.emplace();
    for (int run = 0; run < kRuns; ++run) {
      const Execution execution = device.execute(task);
      if (execution.finding) break;
      // Knobs may bound the sizes, so settings can differ in their work.
      const double pace = execution.seconds / subject.reference().formula_steps(test->sizes);
      if (pace < least_pace) std::tie(best, least_pace) = std::tie(test, pace);
    }
  }
  return best;
}

}  // namespace assay
