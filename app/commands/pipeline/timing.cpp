// Choosing what to time, and timing it.

#include <fmt/format.h>

#include <algorithm>

#include "app/commands/pipeline/pipeline.h"
#include "app/results/findings.h"
#include "app/workload/matching.h"
#include "bench/fastest_knobs.h"
#include "core/base/error.h"
#include "core/base/target_prefix.h"

namespace assay {
namespace {

/// Stated knobs are searched for the fastest setting. Implied ones stand for too many kernels.
bool is_sweep(const Subject& subject) {
  return !subject.knobs().empty() && !subject.domain().is_stated();
}

/// The catalog gives a CPU blocks of one thread, and a GPU larger ones.
bool is_made_for(const Subject& subject, Processor processor) {
  const std::optional<Instance>& instance = subject.info().instance;
  if (!instance) return true;
  const Variant& variant = instance->variant();
  const bool is_cpu = processor == Processor::cpu;
  if (variant.is_added)
    return instance->schedule == (is_cpu ? variant.listed.back() : variant.listed.front());
  return variant.suits(processor) && (instance->schedule.threads.count() == 1) == is_cpu;
}

/// Whether a generated case could be as large, and leave as much of its schedule idle.
bool is_small(const Subject& subject, const Sizes& sizes) {
  const int64_t most = Sampling().max_elements;
  return subject.knobs().empty() && subject.takes({}, sizes)
             ? subject.fits({}, sizes, most)
             : subject.largest_buffer(sizes) <= most;
}

}  // namespace

void Pipeline::drop_sweeps() {
  workload_.refuse_random_programs();
  std::erase_if(workload_.subjects, [](const auto& subject) { return is_sweep(*subject); });
  if (workload_.subjects.empty())
    throw Unavailable("a sweep has no one schedule to time: name an op or an entry");
  if (backends_.hardware().empty()) throw InputError("sim has no clock: time on cpu or cuda");
}

void Pipeline::focus_on_given_sizes() {
  std::set<Processor> processors;
  for (const Hardware* backend : backends_.hardware()) processors.insert(backend->processor());
  workload_.keep_picks(processors);
  if (workload_.subjects.empty())
    throw Unavailable("the variant {} is not made for a back end in use",
                      workload_.given.variant());
  is_focused_ = true;
  const Pins& pins = workload_.given.pins();
  checks_given_sizes_ = std::ranges::any_of(workload_.subjects, [&](const auto& subject) {
    const Sizes given = pins.sizes_for(subject->op());
    return given.empty() || !subject->takes(pins.knobs, given) ||
           is_small(*subject, workload_.given.sizes_or_typical(*subject));
  });
}

void Pipeline::skip_checks(const std::string& filter) {
  for (const auto& subject : workload_.subjects)
    report_.checks.push_back(backends_.start_record(*subject));
  is_checked_ = false;
  try {
    if (!filter.empty() && filter != "all") filter_.emplace(filter, std::regex::extended);
  } catch (const std::regex_error& error) {
    throw InputError("--benchmark_filter is not a regular expression: {}", error.what());
  }
}

void Pipeline::time(TimingPolicy policy) {
  policy.effort.is_cached = options_.cached;
  policy.effort.has_ceiling = policy.effort.has_ceiling && !options_.cached;
  for (Hardware* backend : backends_.hardware()) {
    const bool is_gpu = backend->processor() == Processor::gpu;
    const int64_t elements =
        options_.max_elements.value_or(is_gpu ? policy.gpu_elements : policy.cpu_elements);
    std::optional<Timer> timer;
    std::vector<size_t> chosen;
    for (size_t i = 0; i < workload_.subjects.size(); ++i) {
      if (is_timed_on(*workload_.subjects[i], backend->processor())) chosen.push_back(i);
    }
    for (size_t done = 0; const size_t i : chosen) {
      progress_.show(fmt::format("timing on {}: {} of {}", backend->name(), ++done, chosen.size()));
      if (is_checked_ && report_.checks[i].verdict() != Verdict::pass) continue;
      try {
        if (!timer) timer.emplace(*backend, policy.effort, options_.peers);
        time_one(*timer, *backend, i, elements);
      } catch (const Unavailable& error) {
        report_.add_obstacle(fmt::format("timing on {}: {}", backend->name(), error.what()));
      } catch (const DeviceError& error) {
        report_.add_obstacle(fmt::format("timing on {}: {}", backend->name(), error.what()));
      }
    }
  }
}

bool Pipeline::is_named(const Subject& subject) const {
  const auto names = [&](const std::string& word) { return glob_matches(word, subject.target()); };
  return std::ranges::any_of(options_.what, names) || !workload_.given.variant().empty() ||
         !workload_.given.pins().knobs.empty();
}

bool Pipeline::is_timed_on(const Subject& subject, Processor processor) const {
  const auto is_picked = [&](Processor kind) {
    return workload_.picks.contains({subject.target(), kind});
  };
  if (is_focused_ && (is_picked(Processor::cpu) || is_picked(Processor::gpu)))
    return is_picked(processor);
  if (is_sweep(subject) || !subject.usage().suits(processor)) return false;
  const auto does_better = [&](const auto& other) {
    return other->op().name == subject.op().name && other->dtype() == subject.dtype() &&
           other->info().instance && !is_sweep(*other) && is_made_for(*other, processor);
  };
  return is_made_for(subject, processor) || is_named(subject) ||
         std::ranges::none_of(workload_.subjects, does_better);
}

void Pipeline::time_one(const Timer& timer, Hardware& backend, size_t index, int64_t elements) {
  const Subject& subject = *workload_.subjects[index];
  const std::optional<Case> test = fastest_case(subject, backend, elements, workload_.given.pins());
  if (!test) {
    report_.add_obstacle("sizes of 0 leave nothing to time");
    return;
  }
  const Measurement planned{subject.target(), std::string(backend.name()),
                            sizes_in_order(subject.op(), *test)};
  if (filter_ && !std::regex_search(series_name(planned), *filter_)) return;
  const Timer::Result result = timer.measure(subject, *test);
  for (const std::string& note : result.notes) {
    if (std::ranges::count(report_.notes, note) == 0) report_.notes.push_back(note);
  }
  if (result.measurement) {
    report_.benchmarks.push_back(*result.measurement);
  } else if (result.outcome.finding) {
    report_.checks[index].tallies.at(backends_.column_of(backend)).add(result.outcome);
    std::erase_if(report_.benchmarks,
                  [&](const Measurement& m) { return m.target == subject.target(); });
    record_timed_finding(report_, subject, *test, *result.outcome.finding, backend.name(),
                         options_.out);
  } else {
    std::string reason =
        fmt::format("{} has no time on {}: the oracle cannot decide its output at that size",
                    short_target(subject.target()), backend.name());
    if (is_focused_ && !workload_.given.pins().sizes_for(subject.op()).empty()) {
      report_.add_obstacle(reason);
    } else {
      report_.notes.push_back(std::move(reason));
    }
  }
}

}  // namespace assay
