#include "core/sim/ptx/plan_runner.h"

#include <deque>
#include <set>
#include <utility>

#include "core/sim/fault.h"
#include "core/sim/ptx/decode.h"
#include "core/sim/ptx/grid.h"
#include "core/sim/ptx/launch.h"

namespace assay::ptx {
namespace {

/// What a block may take for each second of a plan's time limit. The count makes a verdict the same
/// on every machine.
constexpr double kStepsPerSecond = 0x1p22;
constexpr int64_t kStepsPerElement = 16;
constexpr int64_t kStepsForSample = int64_t{1} << 23;
/// For the runs in which each racing value lasts in turn. A warp's worth of runs may take more.
constexpr int64_t kStepsForTurns = int64_t{1} << 18;

/// One way in which a GPU could run the plan.
struct Variation {
  std::string circumstance;
  bool fuses = false;
  bool reconverges = true;
  sim::WriteRaces::Winner winner = sim::WriteRaces::last;
  size_t round = 0;
};

/// Gives false if too many values raced for each to be tried, in a run of so many steps.
bool add_other_winners(const Variation& plain, const sim::WriteRaces& races, int64_t steps,
                       std::deque<Variation>& pending) {
  if (!races.worst || plain.winner != sim::WriteRaces::last) return true;
  const auto add = [&](sim::WriteRaces::Winner winner, const char* which, size_t rounds = 1) {
    for (size_t round = 0; round < rounds; ++round) {
      Variation& variation = pending.emplace_back(plain);
      variation.winner = winner;
      variation.round = round;
      variation.circumstance += fmt::format("{}when {} of the racing values is written last",
                                            plain.circumstance.empty() ? "" : ", and ", which);
    }
  };
  add(sim::WriteRaces::least, "the least");
  add(sim::WriteRaces::greatest, "the greatest");
  add(sim::WriteRaces::drawn, "another", races.worst->is_gross ? 12 : 1);
  // Only cancellation could excuse values that are far apart, so none of those is left untried.
  if (!races.worst->is_gross || races.most_values <= 2) return true;
  if (std::cmp_greater(races.most_values, std::max<int64_t>(kWarpSize, kStepsForTurns / steps)))
    return false;
  add(sim::WriteRaces::in_turn, "another", races.most_values);
  return true;
}

std::set<const Kernel*> distinct(const Kernels& kernels) {
  std::set<const Kernel*> all;
  for (const auto& kernel : kernels) all.insert(kernel.get());
  return all;
}

int plan_grain(const Kernels& kernels) {
  int grain = 8;
  for (const Kernel* kernel : distinct(kernels))
    grain = std::min(grain, grain_of(kernel->plain, Space::global));
  return grain;
}

/// Whether what a block leaves in memory may be only a step towards a result.
bool do_blocks_cooperate(const Code& code) {
  const auto listens = [](const Reach& reach) {
    return reach.acquires && reach.space != Space::shared;
  };
  return code.has<Load>(listens) || code.has<Atomic>(listens);
}

/// A window of the same shape that holds this element.
Window window_around(const Shape& whole, Shape shape, int64_t index) {
  Window window{Shape(shape.size()), std::move(shape)};
  for (size_t axis = whole.size(); axis-- > 0; index /= whole[axis])
    window.first[axis] = std::max<int64_t>(index % whole[axis] + 1 - window.shape[axis], 0);
  return window;
}

class PlanRunner {
 public:
  PlanRunner(const Plan& plan, const Kernels& kernels, Contents contents,
             const std::vector<Window>* windows, sim::RaceReview& review)
      : plan_(plan),
        kernels_(kernels),
        contents_(contents),
        windows_(windows),
        review_(review),
        machine_(plan, plan_grain(kernels), &review) {}

  /// In each way that a GPU could run it, or for a sampled case, in one. Throws Restart.
  Execution run() {
    Execution first = run({});
    if (first.finding || !first.shortfall.empty()) return first;
    std::deque<Variation> pending = further_variations();
    bool is_thorough = add_other_winners({}, review_.writes, steps_, pending);
    for (; !pending.empty() && !first.finding; pending.pop_front()) {
      const Variation& variation = pending.front();
      Execution other = run(variation);
      if (!other.shortfall.empty()) {
        first.shortfall = std::move(other.shortfall);
        break;
      }
      is_thorough = add_other_winners(variation, review_.writes, steps_, pending) && is_thorough;
      first.take_in(std::move(other), variation.circumstance);
    }
    if (!is_thorough) first.shortfall = "too many values race for one place to try each";
    return first;
  }

 private:
  Execution run(const Variation& variation) {
    review_.writes = {variation.winner, variation.round};
    try {
      Execution execution = run_until_abandoned(variation);
      // Whatever else is left open, a racing read has reached these results.
      if (!execution.shortfall.empty()) machine_.check_results(Taint::racing_read);
      execution.write_race = review_.writes.worst;
      return execution;
    } catch (const sim::Fault& fault) {
      // At that size a sound block may well take longer than a sample can.
      if (windows_ != nullptr && fault.finding().kind == FindingKind::timeout)
        return {.shortfall = "one block takes too long"};
      return {.finding = fault.finding()};
    } catch (const LaunchError& error) {
      return {.finding = finding_from(error)};
    }
  }

  Execution run_until_abandoned(const Variation& variation) {
    try {
      return run_steps(variation);
    } catch (const sim::Abandoned& reason) {
      return {.shortfall = reason.what()};
    }
  }

  /// For after the first run.
  std::deque<Variation> further_variations() const {
    const auto any = [&](auto has) { return std::ranges::any_of(distinct(kernels_), has); };
    const auto asks_who_is_there = [](const ReadSpecial& special) {
      return special.kind == ReadSpecial::active_lanes;
    };
    std::deque<Variation> all;
    if (machine_.has_state())
      all.push_back({"in a second launch, which finds the first one's global variables"});
    if (any([](const Kernel* kernel) { return kernel->fused.has_value(); }))
      all.push_back({.circumstance = "when ptxas fuses each mul and add that names no rounding",
                     .fuses = true});
    if (any([&](const Kernel* kernel) {
          return kernel->plain.has<ReadSpecial>(asks_who_is_there);
        }))
      all.push_back(
          {.circumstance = "when lanes that have branched apart stay apart", .reconverges = false});
    return all;
  }

  LaunchOptions options_for(const Variation& variation) const {
    if (windows_) return {kStepsForSample / 2, kStepsForSample};
    // A program has just run to its end as kernel IR, so only a fault in its PTX could be endless.
    if (!plan_.is_outside())
      return {(int64_t{1} << 28) + 1024 * machine_.elements(), INT64_MAX / 2};
    const auto steps = static_cast<int64_t>(std::min(plan_.time_limit * kStepsPerSecond, 0x1p60));
    return {steps, steps + kStepsPerElement * machine_.elements(), variation.reconverges};
  }

  Execution run_steps(const Variation& variation) {
    machine_.load(contents_, windows_ != nullptr);
    Execution execution;
    for (size_t i = 0; i < plan_.steps.size(); ++i) {
      const Kernel& kernel = *kernels_[i];
      const Code& code = variation.fuses && kernel.fused ? *kernel.fused : kernel.plain;
      LaunchOptions options = options_for(variation);
      options.checkpoint = [&] { review_ended_blocks(i, code); };
      const LaunchRecord record = run_launch(code, plan_.steps[i], machine_, options);
      execution.seconds = std::max(execution.seconds,
                                   static_cast<double>(record.most_block_steps) / kStepsPerSecond);
      steps_ = std::max(steps_, record.blocks * record.most_block_steps);
      if (record.blocks < plan_.steps[i].launch.grid.count()) {
        add_sample_of_blocks(code, record, execution);
        return execution;
      }
    }
    machine_.check_results();
    if (!windows_) {
      execution.results = machine_.results();
      return execution;
    }
    add_windows(*windows_, execution);
    execution.shortfall = "only windows of its result are judged";
    return execution;
  }

  /// Following racing reads is slow, so a race that matters should not wait for the last block.
  void review_ended_blocks(size_t step, const Code& code) {
    if (!review_.notes.has_racing_reads()) return;
    if (review_.notes.take_late_reads()) throw sim::Restart();
    // Another block could overwrite these results only in a race of its own.
    if (step + 1 == plan_.steps.size() && !do_blocks_cooperate(code))
      machine_.check_results(Taint::racing_read);
  }

  void add_sample_of_blocks(const Code& code, const LaunchRecord& record, Execution& execution) {
    execution.shortfall = "only a sample of its blocks runs";
    execution.has_gaps = true;
    const auto is_settled = [&](size_t slot) {
      const ShadowBuffer& buffer = machine_.buffer(slot);
      return buffer.spec().role != BufferRole::accumulator && !buffer.has_atomic_writes();
    };
    bool is_judgeable = plan_.steps.size() == 1 && !do_blocks_cooperate(code);
    for (size_t slot = 0; slot < plan_.buffers.size(); ++slot)
      is_judgeable = is_judgeable && is_settled(slot);
    if (!is_judgeable) return;
    if (!record.gap.empty()) throw sim::Fault(FindingKind::unwritten_output, "{}", record.gap);
    machine_.check_results();
    if (!windows_) {
      execution.results = machine_.results();
      return;
    }
    // The first blocks', and those of the first few in the sample, which starts from the far end.
    constexpr size_t kMostWindows = 4;
    const PlanBuffer& result = plan_.buffers.front();
    std::vector<Window> windows{windows_->front()};
    for (const int64_t offset : record.sampled_offsets) {
      const Window window =
          window_around(result.shape, windows.front().shape, offset / size_of(result.dtype));
      if (windows.size() < kMostWindows &&
          std::ranges::count(windows, window.first, &Window::first) == 0)
        windows.push_back(window);
    }
    add_windows(windows, execution);
  }

  void add_windows(const std::vector<Window>& windows, Execution& execution) {
    execution.windows = windows;
    for (const Window& window : windows)
      execution.results.push_back(machine_.buffer(0).extract(window));
  }

  const Plan& plan_;
  const Kernels& kernels_;
  Contents contents_;
  /// Set for a sampled case.
  const std::vector<Window>* windows_;
  sim::RaceReview& review_;
  sim::Machine machine_;
  /// About as many as the longest launch has taken.
  int64_t steps_ = 1;
};

/// Runs the plan again for as long as it learns more about its races.
Execution run_and_review(const Plan& plan, const Kernels& kernels, Contents contents,
                         const std::vector<Window>* windows) {
  sim::RaceReview review;
  while (true) {
    try {
      Execution execution = PlanRunner(plan, kernels, contents, windows, review).run();
      const bool is_race = execution.finding && execution.finding->kind == FindingKind::race;
      if (is_race || !review.notes.take_late_reads()) return execution;
    } catch (const sim::Restart&) {
      review.notes.take_late_reads();
    }
  }
}

}  // namespace

Kernel Kernel::from(std::string_view ptx, const std::string& file, const std::string& entry) {
  const Module module = parse(ptx, file);
  return {decode(module, entry), decode_fused(module, entry)};
}

Execution execute(const Plan& plan, const Kernels& kernels, Contents contents) {
  return run_and_review(plan, kernels, contents, nullptr);
}

Execution sample(const Plan& plan, const Kernels& kernels, Contents tiles,
                 const std::vector<Window>& windows) {
  return run_and_review(plan, kernels, tiles, &windows);
}

}  // namespace assay::ptx
