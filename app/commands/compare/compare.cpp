#include <fmt/ranges.h>

#include <algorithm>
#include <random>
#include <set>
#include <utility>

#include "app/cli/progress.h"
#include "app/commands/commands.h"
#include "app/commands/compare/benchmark_program.h"
#include "app/commands/compare/operands.h"
#include "core/base/error.h"
#include "core/base/util/text.h"

namespace assay {
namespace {

using Places = std::set<std::pair<std::string, std::string>>;

/// Its machines, each with its devices.
Places places_in(const Measurements& operand) {
  Places places;
  for (const auto& [machine, timings] : operand.parts) {
    for (const Timed& timed : timings) places.emplace(machine, timed.device);
  }
  return places;
}

std::string describe_places(const Places& places) {
  std::vector<std::string> texts;
  for (const auto& [machine, device] : places)
    texts.push_back(printable(machine.empty() ? device : fmt::format("{} ({})", machine, device)));
  return fmt::to_string(fmt::join(texts, ", "));
}

/// Where a name was timed in more than one place, each gets a name of its own.
void tell_places_apart(std::array<Measurements, 2>& sides) {
  Named<Places> places;
  const auto for_each_row = [&](const auto& visit) {
    for (Measurements& side : sides) {
      for (Measurements::Part& part : side.parts) {
        for (Timed& timed : part.timings)
          visit(timed, Places::value_type(part.machine, timed.device));
      }
    }
  };
  for_each_row([&](const Timed& timed, const auto& place) { places[timed.name].insert(place); });
  for_each_row([&](Timed& timed, const auto& place) {
    if (places[timed.name].size() > 1) timed.name += " on " + describe_places({place});
  });
}

void compare_measurements(const Options& options, double min_effect, Report& report) {
  if (!options.program_arguments.empty())
    throw InputError("what follows -- is for programs, and OLD and NEW are none");
  std::array sides{Measurements::load(options.what[0], options),
                   Measurements::load(options.what[1], options)};
  const std::array places{places_in(sides[0]), places_in(sides[1])};
  if (places[0] != places[1] && !places[0].empty() && !places[1].empty()) {
    report.notes.push_back(fmt::format("OLD ran on {}, and NEW on {}", describe_places(places[0]),
                                       describe_places(places[1])));
  }
  // Two files are compared as asked: the hosts of a CI service have a new name each time.
  if (sides[0].is_recorded && sides[1].is_recorded) tell_places_apart(sides);
  std::array<std::vector<Process>, 2> processes;
  for (size_t i = 0; i < sides.size(); ++i) {
    for (Measurements::Part& part : sides.at(i).parts)
      processes.at(i).push_back(std::move(part.timings));
  }
  if (std::min(processes[0].size(), processes[1].size()) < kFewestSamples) {
    report.notes.emplace_back(
        "a side has under five processes, so no change can be told from chance: "
        "compare the two programs, or two folders of five files or more");
  }
  report.comparisons = compare_processes(processes[0], processes[1], min_effect);
}

void compare_programs(const Context& context, double min_effect, Report& report) {
  using Clock = std::chrono::steady_clock;
  const Options& options = context.options;
  const auto budget = options.time.value_or(std::chrono::minutes(10));
  const Clock::time_point start = Clock::now();
  std::array programs{BenchmarkProgram(options.what[0], options),
                      BenchmarkProgram(options.what[1], options)};
  std::mt19937_64 coin(options.seed);
  const auto run_round = [&](const std::vector<std::string>& names) {
    std::array<Process, 2> pair;
    const size_t first = coin() % 2;
    for (const size_t side : {first, 1 - first}) pair.at(side) = programs.at(side).run(names);
    return pair;
  };

  const std::array<Process, 2> first = run_round({});
  RunningComparison comparison(first[0], first[1], min_effect);
  Progress progress(context.terminal);
  bool is_narrowed = false;
  try {
    for (auto open = comparison.open(); !open.empty() && Clock::now() - start < budget;
         open = comparison.open()) {
      progress.show(fmt::format("round {}: {} undecided", comparison.rounds() + 1, open.size()));
      const std::array<Process, 2> pair = run_round(open);
      comparison.add_round(pair[0], pair[1]);
      if (Clock::now() - start > 0.75 * budget && !std::exchange(is_narrowed, true))
        comparison.narrow();
    }
  } catch (const Error& error) {
    report.add_obstacle(error.what());
  }
  for (const BenchmarkProgram& program : programs) {
    if (!program.complaint().empty()) report.add_obstacle(program.complaint());
  }
  if (!comparison.open().empty() && report.obstacles.empty())
    report.notes.emplace_back("time ran out: give a longer --time, or fewer benchmarks");
  report.comparisons = comparison.finish();
}

}  // namespace

Report compare_command(const Context& context) {
  const Options& options = context.options;
  const double min_effect = options.min_effect.value_or(kDefaultMinEffect);
  const auto programs = std::ranges::count_if(options.what, BenchmarkProgram::is_one);
  if (programs == 1) {
    const std::string& other = options.what[BenchmarkProgram::is_one(options.what[0]) ? 1 : 0];
    std::error_code ignored;
    throw InputError("{} {}, and a program can only be timed in turns with another", other,
                     std::filesystem::exists(other, ignored) ? "is no program" : "does not exist");
  }
  Report report{.command = "compare"};
  if (programs == 0) {
    compare_measurements(options, min_effect, report);
  } else {
    compare_programs(context, min_effect, report);
  }
  if (report.comparisons->all.empty())
    report.add_obstacle("OLD and NEW have no benchmark in common");
  return report;
}

}  // namespace assay
