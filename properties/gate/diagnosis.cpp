#include "properties/gate/diagnosis.h"

#include <fmt/ranges.h>

#include <cmath>

#include "core/base/integer.h"
#include "properties/dice.h"
#include "properties/gate/features.h"
#include "properties/gate/placement.h"

namespace assay {
namespace {

using Observations = std::vector<Features>;

struct Condition {
  std::string text;
  std::function<bool(const Features&)> holds;
};

/// To two digits, outwards, so that it still holds and claims no precision that it lacks.
double rounded_outwards(double value, bool is_lower_bound) {
  if (value == 0 || !std::isfinite(value)) return value;
  const double step = std::pow(10, std::floor(std::log10(std::abs(value))) - 1);
  return step * (is_lower_bound ? std::floor(value / step) : std::ceil(value / step));
}

void add_bound(const Observations& failing, size_t index, bool is_lower,
               std::vector<Condition>& conditions) {
  const auto value_of = [index](const Features& features) {
    return features.measures.at(index).value;
  };
  const auto [lowest, highest] = std::ranges::minmax_element(failing, {}, value_of);
  const Features::Measure& measure = (is_lower ? lowest : highest)->measures.at(index);
  std::string text = is_lower ? measure.at_least : measure.at_most;
  if (text.empty() || !std::isfinite(measure.value)) return;
  const double bound = measure.is_exact ? measure.value : rounded_outwards(measure.value, is_lower);
  text.replace(text.rfind("{}"), 2,
               measure.is_exact ? fmt::format("{:.0f}", bound) : fmt::format("{:g}", bound));
  conditions.push_back(
      {text, [=, edge = is_lower ? std::min(bound, measure.value)
                                 : std::max(bound, measure.value)](const Features& features) {
         return is_lower ? value_of(features) >= edge : value_of(features) <= edge;
       }});
}

/// All that hold for every failing case. Those that need no fitted number come first.
std::vector<Condition> shared_conditions(const Observations& failing) {
  std::vector<Condition> conditions;
  for (const auto& knob : failing.front().knobs) {
    std::set<int64_t> values;
    for (const Features& features : failing) values.insert(features.knobs.at(knob.first));
    conditions.push_back({fmt::format("{} = {}", knob.first, fmt::join(values, " or ")),
                          [values, name = knob.first](const Features& features) {
                            return values.contains(features.knobs.at(name));
                          }});
  }
  for (const std::string& statement : failing.front().statements) {
    const auto holds = [statement](const Features& features) {
      return std::ranges::count(features.statements, statement) > 0;
    };
    if (std::ranges::all_of(failing, holds)) conditions.push_back({statement, holds});
  }
  for (size_t index = 0; index < failing.front().measures.size(); ++index) {
    for (const bool is_lower : {true, false}) add_bound(failing, index, is_lower, conditions);
  }
  return conditions;
}

class Inquiry {
 public:
  Inquiry(const Subject& subject, Sampling sampling, const Case& original, const Case& shrunk,
          const std::function<Verdict(const Case&)>& verdict_of,
          std::chrono::duration<double> time_limit)
      : subject_(subject),
        sampling_(std::move(sampling)),
        parents_{original, shrunk},
        verdict_of_(verdict_of),
        time_limit_(time_limit),
        failing_{features_of(subject, shrunk), features_of(subject, original)} {
    constexpr int64_t kDonorElements = 1 << 13;
    // Values that shrinking has cut out fit no other sizes.
    parents_.back().inputs = original.inputs;
    sampling_.max_elements = std::min(sampling_.max_elements, kDonorElements);
  }

  Diagnosis run() {
    constexpr size_t kEnoughFailures = 40;
    constexpr size_t kMostConditions = 3;
    const auto anything = [](const Features&) { return true; };
    for (int i = 0; i < 400 && failing_.size() < kEnoughFailures && share_of_time() < 0.5; ++i)
      observe(anything);
    std::set<std::string> unproved;
    while (kept_.size() < kMostConditions && share_of_time() < 1) {
      const std::optional<Condition> best = most_telling(unproved);
      if (!best) break;
      const size_t failures = failing_.size();
      if (survives(*best)) {
        kept_.push_back(*best);
      } else if (failing_.size() == failures) {
        unproved.insert(best->text);
      }
    }
    Diagnosis diagnosis{{}, std::ssize(failing_), std::ssize(passing_)};
    for (const Condition& condition : kept_) diagnosis.conditions.push_back(condition.text);
    return diagnosis;
  }

 private:
  double share_of_time() const { return (std::chrono::steady_clock::now() - start_) / time_limit_; }

  bool is_within_kept(const Features& features) const {
    return std::ranges::all_of(
        kept_, [&](const Condition& condition) { return condition.holds(features); });
  }

  /// Of the passing cases that the kept conditions leave unexplained.
  double count_passing(const Condition& condition, bool holds) const {
    return static_cast<double>(std::ranges::count_if(passing_, [&](const Features& features) {
      return is_within_kept(features) && condition.holds(features) == holds;
    }));
  }

  /// The one that explains the most passes, if that is a good part of them.
  std::optional<Condition> most_telling(const std::set<std::string>& excluded) const {
    std::optional<Condition> best;
    double most = 0;
    for (const Condition& condition : shared_conditions(failing_)) {
      const double explained = count_passing(condition, false);
      // A later one must be clearly better, as a fitted bound gains a little by chance.
      if (explained <= 1.1 * most || 4 * explained < count_passing(condition, true) ||
          excluded.contains(condition.text))
        continue;
      std::tie(best, most) = std::pair(condition, explained);
    }
    return best;
  }

  /// Runs cases that lack it, until one fails or so many have passed that it cannot be luck.
  bool survives(const Condition& condition) {
    constexpr double kLuck = 1e-6;
    constexpr int kMostDraws = 1500;
    const auto failures = static_cast<double>(failing_.size());
    // The two parents were chosen for failing, so they say nothing of the rate.
    const double rate = std::max(failures - 2, 0.5) / (failures + count_passing(condition, true));
    const auto lacks_it = [&](const Features& features) {
      return is_within_kept(features) && !condition.holds(features);
    };
    double luck = 1;
    for (int draw = 0, passes = 0; draw < kMostDraws && share_of_time() < 1; ++draw) {
      const Verdict verdict = observe(lacks_it);
      if (verdict == Verdict::fail) return false;
      if (verdict != Verdict::pass) continue;
      luck *= 1 - rate;
      if (++passes >= 30 && luck < kLuck) return true;
    }
    return luck < 1e-3;
  }

  Verdict observe(const std::function<bool(const Features&)>& is_wanted) {
    const std::optional<Case> test = cross(drawn_++);
    if (!test) return Verdict::undecided;
    Features features = features_of(subject_, *test);
    if (!is_wanted(features)) return Verdict::undecided;
    const Verdict verdict = verdict_of_(*test);
    if (verdict != Verdict::undecided)
      (verdict == Verdict::fail ? failing_ : passing_).push_back(std::move(features));
    return verdict;
  }

  /// Or else a size that only a parent has would seem to matter in every digit.
  bool jiggle_sizes(Case& test, Dice& dice) const {
    const std::optional<Domain> domain =
        subject_.domain_at(test.knobs, sampling_.pins.sizes_for(subject_.op()));
    if (!domain) return false;
    for (auto& [name, size] : test.sizes) {
      const int64_t reach = dice.chance(50) ? 3 : size / 3;
      if (dice.chance(40)) size += dice.between(-reach, reach);
      if (dice.chance(20)) size += next_power_of_two(size) / 2 * dice.between(1, 3);
      size = std::clamp(size, domain->at(name).min, domain->at(name).max);
    }
    const std::optional<Sizes> allowed = subject_.nearest_allowed(test.knobs, test.sizes, *domain);
    if (allowed) test.sizes = *allowed;
    return allowed.has_value();
  }

  std::optional<Case> cross(int64_t index) const {
    Dice dice(subject_.name(), sampling_.seed, Dice::crossed, index);
    // Far from the cases that were checked, and each with knobs of its own.
    std::optional<Case> test =
        generate_case(subject_, sampling_, (index + (int64_t{1} << 40)) * kCasesPerBatch);
    if (!test) return std::nullopt;
    const Case& parent = parents_.at(dice.below(2));
    const int percent = dice.among<int>({30, 50, 70});
    const auto inherit = [&](auto Case::* member) {
      for (auto& [name, value] : (*test).*member) {
        if (dice.chance(percent) && (parent.*member).contains(name))
          value = (parent.*member).at(name);
      }
    };
    inherit(&Case::knobs);
    inherit(&Case::sizes);
    if (!jiggle_sizes(*test, dice)) return std::nullopt;
    inherit(&Case::scalars);
    inherit(&Case::inputs);
    if (dice.chance(percent)) test->offsets = parent.offsets;
    if (dice.chance(percent))
      std::tie(test->paddings, test->is_in_place) = std::tie(parent.paddings, parent.is_in_place);
    if (dice.chance(percent)) test->most_blocks = parent.most_blocks;
    test->runs = parent.runs;
    const int64_t most =
        std::max(2 * largest_buffer(subject_.op(), parent.sizes), 4 * sampling_.max_elements);
    if (!subject_.takes(*test) || largest_buffer(subject_.op(), test->sizes) > most)
      return std::nullopt;
    sample_if_large(subject_, *test);
    return test;
  }

  const Subject& subject_;
  Sampling sampling_;
  std::array<Case, 2> parents_;
  const std::function<Verdict(const Case&)>& verdict_of_;
  std::chrono::duration<double> time_limit_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  int64_t drawn_ = 0;
  Observations failing_;
  Observations passing_;
  std::vector<Condition> kept_;
};

}  // namespace

Diagnosis diagnose(const Subject& subject, const Sampling& sampling, const Case& original,
                   const Case& shrunk, const std::function<Verdict(const Case&)>& verdict_of,
                   std::chrono::duration<double> time_limit) {
  return Inquiry(subject, sampling, original, shrunk, verdict_of, time_limit).run();
}

std::string to_string(const Diagnosis& diagnosis) {
  const int64_t tried = diagnosis.failed + diagnosis.passed;
  if (!diagnosis.conditions.empty())
    return fmt::format("only when {} (all {} that failed, of {} cases tried)",
                       fmt::join(diagnosis.conditions, " and "), diagnosis.failed, tried);
  if (diagnosis.passed == 0) return fmt::format("all {} cases tried failed", tried);
  return fmt::format("{} of {} related cases failed, and nothing was found to set them apart",
                     diagnosis.failed, tried);
}

}  // namespace assay
