// What a check's cases have earned, and what they have left out.

#include <fmt/ranges.h>

#include <algorithm>

#include "core/base/util/text.h"
#include "properties/check/stages.h"

namespace assay {
namespace {

/// "cols = 4096, rows = 1 and 12 more"
std::string list_values(const std::vector<Reach::Value>& values) {
  constexpr size_t kMostNamed = 4;
  std::vector<std::string> named;
  for (const auto& [name, value] : std::span(values).first(std::min(values.size(), kMostNamed)))
    named.push_back(fmt::format("{} = {}", name, value));
  const size_t more = values.size() - named.size();
  return fmt::format("{}{}", fmt::join(named, ", "),
                     more > 0 ? fmt::format(" and {} more", more) : "");
}

void add_pins(const Subject& subject, const Pins& pins, std::vector<std::string>& all) {
  std::vector<std::string> fixed;
  for (const Sizes& values :
       {pins.sizes_for(subject.op()), subject.knobs().empty() ? Knobs{} : pins.knobs}) {
    for (const auto& [name, value] : values) fixed.push_back(fmt::format("{}={}", name, value));
  }
  for (const auto& [name, value] : pins.scalars) fixed.push_back(fmt::format("{}={}", name, value));
  for (const auto& input : pins.inputs) fixed.push_back("the given " + input.first);
  if (!fixed.empty()) all.push_back(fmt::format("anything but {}", fmt::join(fixed, ", ")));
}

void add_settings(const Subject& subject, const Pins& pins, const Reach& reach,
                  std::vector<std::string>& all) {
  double possible = 1;
  for (const auto& [name, choices] : subject.knobs()) {
    if (!pins.knobs.contains(name))
      possible *= static_cast<double>(std::set(choices.begin(), choices.end()).size());
  }
  if (const auto tried = static_cast<double>(reach.settings.size());
      possible > 1 && tried < possible)
    all.push_back(
        fmt::format("{:.0f} of the {:.0f} settings of its knobs", possible - tried, possible));
}

void add_unjudged_sizes(const Reach& reach, std::vector<std::string>& all) {
  for (const auto& [name, span] : reach.ran) {
    const auto judged = reach.judged.find(name);
    if (judged != reach.judged.end() && judged->second.greatest < span.greatest) {
      all.push_back(
          fmt::format("the results with {} over {}: larger cases ran in whole or in part with no "
                      "fault, but could not be judged",
                      name, judged->second.greatest));
    }
  }
}

}  // namespace

std::vector<Reach::Value> missed_knob_values(const Subject& subject, const Sampling& sampling,
                                             const Reach& reach) {
  // It takes a search to show that the subject takes no case with some value.
  constexpr size_t kMostSearches = 64;
  std::vector<Reach::Value> missed;
  size_t searches = 0;
  for (const auto& [name, choices] : subject.knobs()) {
    if (!subject.domain().is_stated() || sampling.pins.knobs.contains(name)) continue;
    for (const int64_t value : std::set(choices.begin(), choices.end())) {
      if (reach.knob_values.contains({name, value})) continue;
      Sampling pinned = sampling;
      pinned.pins.knobs[name] = value;
      if (++searches > kMostSearches || generate_case(subject, pinned, 0))
        missed.emplace_back(name, value);
    }
  }
  return missed;
}

void decide(const CaseSource& source, const std::vector<std::string>& devices,
            CheckResult& result) {
  std::vector<size_t> deciding;
  for (size_t i = 0; i < devices.size(); ++i) {
    if (result.tallies[i].total() > 0) deciding.push_back(i);
  }
  const std::shared_ptr<const Subject> subject = source.subject();
  if (subject && subject->usage().only_on && !deciding.empty()) {
    result.deciding_device = result.deciding_device.value_or(deciding.back());
    deciding = {*result.deciding_device};
  }

  if (!result.obstacle.empty()) result.doubts.push_back(result.obstacle);
  for (const size_t device : deciding) {
    const std::optional<std::string> lost = find_lost_majority(result.reach[device]);
    if (lost && result.doubts.empty())
      result.doubts.push_back(fmt::format("{} on {}: {}", source.target(), devices[device], *lost));
  }
  for (const size_t device : deciding) {
    if (result.reach[device].ignores_nan && result.reach[device].propagates_nan) {
      result.doubts.push_back(
          fmt::format("{} on {}: its max and min ignore NaN in some cases and propagate it in "
                      "others. Set nan to \"ignore\" or \"propagate\" to see which are wrong",
                      source.target(), devices[device]));
    }
  }
  const auto has_passed = [&](size_t device) { return result.tallies[device].has_passed(); };
  const bool is_earned =
      result.doubts.empty() && !deciding.empty() && std::ranges::all_of(deciding, has_passed);
  result.verdict = is_earned ? Verdict::pass : Verdict::undecided;
  if (result.failure) result.verdict = Verdict::fail;
}

void name_gaps(const Subject& subject, const Sampling& sampling, const Edges& edges,
               const Reach& reach, const std::map<Reach::Value, std::string>& obstacles,
               CheckResult& result) {
  std::vector<Reach::Value> ends;
  std::vector<Reach::Value> others;
  for (const Edge& edge : edges.all) {
    const Reach::Value value{edge.size, edge.value()};
    if (reach.size_values.contains(value)) continue;
    if (!obstacles.contains(value)) {
      (edge.is_end ? ends : others).push_back(value);
      continue;
    }
    result.doubts.push_back(fmt::format(
        "{}: {} = {} is an end of its range, and did not run, as {}. Narrow the range, use another "
        "back end, or bound the check with --max-elements",
        subject.target(), edge.size, edge.value(), obstacles.at(value)));
  }
  if (!ends.empty()) result.gaps.push_back("the ends of its ranges at " + list_values(ends));
  if (const int64_t missed = std::ssize(others) + edges.left_out; missed > 0) {
    result.gaps.push_back(fmt::format(
        "{} of the {} sizes at or beside a number in its source, manifest or reference{}{}", missed,
        std::ranges::count(edges.all, false, &Edge::is_end) + edges.left_out,
        others.empty() ? "" : ": ", list_values(others)));
  }
  if (const auto knobs = missed_knob_values(subject, sampling, reach); !knobs.empty())
    result.gaps.push_back("the knobs' values " + list_values(knobs));
  add_unjudged_sizes(reach, result.gaps);
}

void Stages::describe_coverage() {
  GateRecord& gate = result_.gate;
  Evidence evidence;
  for (const Evidence& one : result_.evidence) evidence += one;
  if (std::isfinite(evidence.resolution)) gate.resolution = evidence.resolution;
  gate.typical_resolution = evidence.typical_resolution.value();
  for (const SizeSpec& size : subject_->op().sizes) {
    if (const auto span = reach().ran.find(size.name); span != reach().ran.end())
      gate.sizes.push_back({size.name, span->second.least, span->second.greatest});
  }
  if (evidence.ignores_nan != evidence.propagates_nan) {
    gate.remarks.push_back(
        fmt::format("Its max and min {0} NaN. To require that, set nan = \"{0}\".",
                    evidence.ignores_nan ? "ignore" : "propagate"));
  }
  if (reach().steered > 0) {
    gate.remarks.push_back(fmt::format(
        "In {}, the oracle allowed almost any result, so plainer values were tried as well.",
        count_of(reach().steered, "case")));
  }
  for (const auto& [reason, cases] : reach().reasons)
    gate.remarks.push_back(fmt::format(
        "{} undecided, as {}.", count_of(cases, "case") + (cases == 1 ? " was" : " were"), reason));

  std::vector<std::string> all = subject_->info().unchecked;
  add_pins(*subject_, options_.sampling.pins, all);
  std::ranges::copy(result_.gaps, std::back_inserter(all));
  add_settings(*subject_, options_.sampling.pins, reach(), all);
  if (reach().samples > 0) {
    all.emplace_back(
        hardware_.empty()
            ? "in the largest cases, any but a sample of blocks or of results"
            : "in the largest cases, any results but windows at the corners and at random");
  }

  const Usage& usage = subject_->usage();
  const auto has = [&](std::string_view name) {
    return std::ranges::any_of(able_, [&](size_t i) { return devices_[i]->name() == name; });
  };
  if (usage.only_on == Processor::gpu && !has("cuda"))
    all.emplace_back("what only a GPU shows: its limit on registers, ptxas's own work, and time");
  if (!has("sim") || !result_.tallies[able_.front()].has_passed())
    all.emplace_back("races and stray reads that left every result right");
  for (const char* name : {"cpu", "cuda"}) {
    if (!usage.only_on && !has(name)) all.push_back(fmt::format("its code for {}", name));
  }
  if (evidence.stalls > 0) {
    all.push_back(fmt::format(
        "why {} ran out of time once and not again: a busy machine, or a very rare hang",
        count_of(evidence.stalls, "case")));
  }
  gate.unchecked.insert(gate.unchecked.begin(), all.begin(), all.end());
}

}  // namespace assay
