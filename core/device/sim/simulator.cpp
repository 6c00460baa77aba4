#include "core/device/sim/simulator.h"

#include <algorithm>
#include <deque>

#include "core/sim/ptx/decode.h"

namespace assay {
namespace {

/// The steps for the runs in which each racing value lasts in turn. A warp's worth of runs may take
/// more.
constexpr int64_t kStepsForTurns = int64_t{1} << 18;

/// Tries the ways in which a GPU could run one task.
class Exploration {
 public:
  Exploration(SimulatedGpu& gpu, const Task& task, bool can_compile)
      : gpu_(gpu), task_(task), review_(gpu.machine().review), can_compile_(can_compile) {}

  Execution run(bool runs_whole) && {
    Execution first = run({.runs_whole = runs_whole});
    if (first.finding || !first.shortfall.empty()) return first;
    // One run of so large a task is all that there is time for.
    if (task_.windows || first.is_block_sample || runs_whole) {
      if (first.write_race && first.write_race->is_gross)
        first.shortfall = "values race for one place, and the case is too large to try each";
      return first;
    }

    add_other_codes({});
    for (; !pending_.empty() && !first.finding; pending_.pop_front()) {
      const Variation& variation = pending_.front();
      Execution other = run(variation);
      if (!other.shortfall.empty() || other.is_block_sample) {
        first.shortfall = other.shortfall.empty()
                              ? "it is too large to run in every way that a GPU may"
                              : other.shortfall;
        break;
      }
      if (variation.circumstance == kAsPtx) add_other_codes(variation);
      first.take_in(std::move(other), variation.circumstance);
    }
    if (!is_thorough_) first.shortfall = "too many values race for one place to try each";
    return first;
  }

 private:
  static constexpr const char* kAsPtx = "in its PTX";

  Execution run(const Variation& variation) {
    gpu_.set_variation(variation);
    Execution execution = gpu_.execute(task_);
    if (review_.writes.worst && variation.winner == sim::WriteRaces::last)
      add_other_winners(variation);
    return execution;
  }

  /// Adds what else a compiler or a GPU could make of the code that has just run.
  void add_other_codes(const Variation& plain) {
    const SimulatedGpu::Launched& launched = gpu_.launched();
    if (launched.has_ir && can_compile_) add(plain, kAsPtx).compiles = true;
    if (gpu_.guest && (gpu_.guest->has_state() || gpu_.machine().has_state())) {
      add(plain, "in a second call, which finds what the first one has left");
    } else if (gpu_.machine().has_state()) {
      add(plain, "in a second launch, which finds the first one's global variables");
    }
    std::ranges::move(plain.others_for(launched.ptx), std::back_inserter(pending_));
  }

  /// Adds the runs in which another of the racing writes lasts.
  void add_other_winners(const Variation& plain) {
    using Races = sim::WriteRaces;
    const Races& races = review_.writes;
    const auto add_rounds = [&](Races::Winner winner, const char* which, size_t rounds = 1) {
      for (size_t round = 0; round < rounds; ++round) {
        Variation& variation =
            add(plain, fmt::format("{}when {} of the racing values is written last",
                                   plain.circumstance.empty() ? "" : "and ", which));
        variation.winner = winner;
        variation.round = round;
      }
    };
    add_rounds(Races::least, "the least");
    add_rounds(Races::greatest, "the greatest");
    add_rounds(Races::drawn, "another", races.worst->is_gross ? 12 : 1);
    // Only cancellation could excuse values that are far apart, so none of those is left untried.
    if (!races.worst->is_gross || races.most_values <= 2) return;
    const int64_t affordable = kStepsForTurns / gpu_.launched().most_launch_steps;
    if (std::cmp_greater(races.most_values, std::max<int64_t>(kWarpSize, affordable))) {
      is_thorough_ = false;
    } else {
      add_rounds(Races::in_turn, "another", races.most_values);
    }
  }

  Variation& add(const Variation& plain, std::string_view circumstance) {
    return pending_.emplace_back(plain.with(circumstance));
  }

  SimulatedGpu& gpu_;
  const Task& task_;
  const sim::RaceReview& review_;
  bool can_compile_;
  std::deque<Variation> pending_;
  bool is_thorough_ = true;
};

/// A launcher mostly has several launches, of which no sample can be judged.
bool is_better_whole(SimulatedGpu& gpu, const Execution& execution) {
  const double needed = gpu.launched().steps_if_whole;
  return gpu.guest && !execution.shortfall.empty() && needed > 0 && needed <= kMostStepsWhenWhole;
}

}  // namespace

// A launcher may size a workspace, set an attribute or fill a table at some of its calls alone.
// Each case tries two kinds of earlier call, and the cases take turns by their lengths.
void Simulator::follow_other_calls(const Task& task, Execution& first) {
  using Kind = std::pair<Variation::Earlier, const char*>;
  constexpr std::array<Kind, 2> kLess{{{Variation::smallest, "at the smallest sizes"},
                                       {Variation::smaller, "at slightly smaller sizes"}}};
  constexpr std::array<Kind, 3> kOther{
      {{Variation::larger, "at larger sizes"},
       {Variation::halved_first, "whose sizes were in turn halved and doubled"},
       {Variation::doubled_first, "whose sizes were in turn doubled and halved"}}};
  const size_t turn = static_cast<uint64_t>(first.steps) * 0x9e3779b97f4a7c15 >> 32;
  for (const auto& [earlier, how] : {kLess[turn % kLess.size()], kOther[turn % kOther.size()]}) {
    SimulatedGpu gpu(cache(), architecture_for(task), on_finding);
    gpu.set_variation({.circumstance = fmt::format("after a call {}", how), .earlier = earlier});
    Execution later = gpu.execute(task);
    const int64_t steps = first.steps + gpu.machine().steps;
    if (later.finding || (later.shortfall.empty() && !later.is_block_sample))
      first.take_in(std::move(later), gpu.variation().circumstance);
    first.steps = steps;
    if (first.finding) return;
  }
}

const sim::Architecture& Simulator::architecture_for(const Task& task) {
  return task.capability ? *sim::Architecture::find(*task.capability) : machine().architecture;
}

Execution Simulator::execute(const Task& task) {
  int64_t steps = 0;
  for (bool runs_whole = false;; runs_whole = true) {
    SimulatedGpu gpu(cache(), architecture_for(task), on_finding);
    const auto is_screened = [&] {
      return is_screening_ && (gpu.launched().has_external_code || gpu.guest);
    };
    try {
      Execution execution = Exploration(gpu, task, cache()->can_compile()).run(runs_whole);
      execution.steps = steps += gpu.machine().steps;
      if (!runs_whole && !is_screening_ && is_better_whole(gpu, execution)) continue;
      const bool has_passed =
          !execution.finding && execution.shortfall.empty() && !execution.is_block_sample;
      if (has_passed && !runs_whole && gpu.guest && gpu.guest->has_state())
        follow_other_calls(task, execution);
      return execution;
    } catch (const BuildError& error) {
      // Where there is a driver, it is the judge of what is PTX.
      if (is_screened()) return {.shortfall = error.what(), .is_unsupported = true};
      return {.finding = finding_from(error)};
    } catch (const ptx::Unsupported& error) {
      if (!is_screened()) throw;
      return {.shortfall = error.what(), .is_unsupported = true};
    } catch (const Unavailable& error) {
      if (!is_screened()) throw;
      return {.shortfall = error.what()};
    }
  }
}

}  // namespace assay
