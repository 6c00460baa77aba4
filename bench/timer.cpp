#include "bench/timer.h"

#include <algorithm>

#include "bench/baselines.h"
#include "bench/ceiling.h"
#include "bench/rotation.h"
#include "core/base/error.h"
#include "core/base/util/hash.h"
#include "core/device/loaded_plan.h"
#include "core/device/recording_device.h"

namespace assay {
namespace {

Pattern typical_pattern(const BufferSpec& spec) {
  if (!spec.indexed_axis.empty()) return Pattern::indices;
  return spec.binning ? Pattern::in_bins : Pattern::normal;
}

/// The sizes that could give way next, the first choice first. None if the case is small enough.
std::vector<std::string> sizes_to_cut(const Subject& subject, const Case& test,
                                      int64_t max_elements) {
  // Work that outgrows the data, as a matrix product's does, may do so this far.
  constexpr double kMostReuse = 64;
  const int64_t largest = subject.largest_buffer(test.sizes);
  std::vector<std::string> names;
  // Some schedules are cheap only to simulate.
  const double work = std::max(subject.work(test.knobs, test.sizes),
                               subject.reference().formula_steps(test.sizes) / 4);
  if (work >
      std::max(kMostReuse * static_cast<double>(max_elements), 4 * static_cast<double>(largest))) {
    for (const SizeSpec& spec : subject.op().sizes) names.push_back(spec.name);
    std::ranges::stable_sort(names, std::greater(),
                             [&](const auto& name) { return test.sizes.at(name); });
  } else if (largest > max_elements) {
    // The outermost axis, so that rows keep the width that kernels are tuned for.
    for (const BufferSpec& spec : subject.op().buffers) {
      if (element_count(spec.shape(test.sizes)) == largest)
        std::ranges::copy(spec.axes, std::back_inserter(names));
    }
  }
  return names;
}

std::string code_digest(const LoadedPlan& loaded) {
  std::string all;
  for (size_t i = 0; i < loaded.kernels.size(); ++i)
    all += loaded.kernels[i]->code_digest() + to_string(loaded.plan.steps[i].launch);
  return digest(all).substr(0, 16);
}

}  // namespace

std::vector<std::pair<std::string, int64_t>> sizes_in_order(const OpSignature& op,
                                                            const Case& test) {
  std::vector<std::pair<std::string, int64_t>> sizes;
  for (const SizeSpec& spec : op.sizes) sizes.emplace_back(spec.name, test.sizes.at(spec.name));
  return sizes;
}

std::optional<Case> timing_case(const Subject& subject, int64_t max_elements, const Pins& pins) {
  const OpSignature& op = subject.op();
  const std::optional<SizeRanges> domain = subject.ranges(pins.knobs, pins.sizes_for(op));
  if (!domain) return std::nullopt;
  Case test{.knobs = pins.knobs, .sizes = subject.reference().typical_sizes()};
  for (const auto& [name, range] : *domain) {
    test.sizes[name] = std::clamp(test.sizes[name], range.min, range.max);
  }
  const auto halve = [&](const std::string& name) {
    if (!domain->contains(name)) return false;
    Sizes smaller = test.sizes;
    smaller[name] = std::max({smaller[name] / 2, domain->at(name).min, int64_t{1}});
    if (smaller[name] >= test.sizes[name]) return false;
    const std::optional<Sizes> allowed =
        subject.nearest_allowed(test.knobs, smaller, up_to(*domain, smaller));
    if (allowed) test.sizes = *allowed;
    return allowed.has_value();
  };
  test.sizes = subject.nearest_allowed(test.knobs, test.sizes, *domain).value_or(test.sizes);
  while (std::ranges::any_of(sizes_to_cut(subject, test, max_elements), halve)) {
  }
  if (!subject.allows(test.knobs, test.sizes)) return std::nullopt;
  if (std::ranges::any_of(test.sizes, [](const auto& size) { return size.second == 0; }))
    return std::nullopt;

  for (const ScalarSpec& spec : op.scalars) {
    test.scalars[spec.name] = pins.scalars.contains(spec.name)
                                  ? pins.scalars.at(spec.name)
                                  : subject.usage().nearest(spec.name, spec.typical_value());
  }
  for (const BufferSpec& spec : op.buffers) {
    if (!has_contents(spec.role)) continue;
    const Recipe recipe =
        subject.usage().adapt(spec, {.pattern = typical_pattern(spec), .seed = test.inputs.size()});
    test.inputs[spec.name] =
        pins.inputs.contains(spec.name) ? Input(pins.inputs.at(spec.name)) : recipe;
  }
  return test;
}

Timer::Timer(Hardware& device, const Effort& effort, bool with_peers)
    : device_(device),
      effort_(effort),
      with_peers_(with_peers),
      ceiling_gbps_(effort.has_ceiling ? measure_copy_ceiling(device, effort) : 0) {}

Timer::Result Timer::measure(const Subject& subject, const Case& test,
                             const Subject* baseline) const {
  try {
    const Task task = task_for(subject, test);
    const Recording recording = record(task);
    if (!recording.is_complete)
      throw Unavailable("{} waits for the device, so its launches cannot be replayed",
                        subject.target());
    const auto reservation = device_.reserve(task.time_limit);
    return measure_plan(subject, test, recording.plan, baseline);
  } catch (const TimeoutError& error) {
    throw Unavailable("{} is too slow to time: {}", subject.target(), error.what());
  } catch (const Error& error) {
    return {Outcome::failed(finding_from(error))};
  }
}

Timer::Result Timer::measure_plan(const Subject& subject, const Case& test, const Plan& plan,
                                  const Subject* baseline) const {
  Hardware& device = device_;
  const OpCall call = make_call(subject.op(), subject.dtype(), test);
  const LoadedPlan loaded(device, plan);
  Rotation own(device, plan, call, effort_.is_cached);
  Baselines baselines(device_, call, effort_.is_cached);
  if (baseline) {
    baselines.add(*baseline);
  } else if (with_peers_ && subject.reference().catalog_op() != nullptr) {
    baselines.add_peers();
  }
  std::vector<std::function<void()>> works = baselines.works();
  works.emplace_back([&] { loaded.launch(own.next()); });
  Effort effort = effort_;
  effort.waits_for_idle = with_peers_ && device.processor() == Processor::cpu;
  const std::vector<Timing> timings = time_each(device, works, effort);

  if (own.restore_if_updated()) device.time(works.back());
  Result result{own.verify(
      [&](const auto& results) { return subject.judge(test, call, {&results, 1}).front(); })};
  if (result.outcome.verdict != Verdict::pass) return result;
  Measurement measurement{subject.target(),
                          std::string(device.name()),
                          {},
                          timings.back(),
                          own.traffic(),
                          ceiling_gbps_,
                          own.is_cold()};
  measurement.sizes = sizes_in_order(subject.op(), test);
  measurement.code = code_digest(loaded);
  for (const Knob& knob : subject.knobs())
    measurement.knobs.emplace(knob.name, test.knobs.at(knob.name));
  if (effort_.is_cached) measurement.knobs.emplace("cached", 1);
  measurement.peers = baselines.verified(timings);
  result.notes = baselines.notes();
  if (baseline) result.baseline_finding = baselines.fault();
  result.measurement = std::move(measurement);
  return result;
}

}  // namespace assay
