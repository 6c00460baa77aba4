#include "properties/check/nan_habit.h"

#include "properties/cases/placement.h"

namespace assay {

std::optional<NanHabit> find_nan_habit(const Subject& subject, const Knobs& knobs,
                                       const Devices& devices) {
  constexpr int64_t kLength = 8;
  constexpr int64_t kMostElements = int64_t{1} << 20;
  const Sampling unseeded;
  const Placement placement(subject, unseeded);
  const std::optional<Sizes> sizes =
      subject.nearest_allowed(knobs, placement.modest(knobs, kLength), placement.ranges(knobs));
  if (!sizes || subject.largest_buffer(*sizes) > kMostElements) return std::nullopt;
  const Case placed = placement.place_anyway(knobs, *sizes, Placement::normal, 0);
  for (const BufferSpec& spec : subject.op().buffers) {
    if (spec.role != BufferRole::input || !is_float(spec.dtype(subject.dtype()))) continue;
    Case test{knobs, *sizes, placed.scalars, placed.inputs};
    test.inputs[spec.name] = subject.usage().adapt(spec, {Pattern::special, 0});
    const std::vector<Outcome> outcomes =
        run_trial(subject, test, devices, {.contract = subject.contract(test)});
    const Evidence& seen = outcomes.back().evidence;
    if (outcomes.size() == devices.size() && seen.ignores_nan != seen.propagates_nan)
      return NanHabit{seen.ignores_nan ? NanRule::ignore : NanRule::propagate, *sizes};
  }
  return std::nullopt;
}

}  // namespace assay
