#include "properties/check/diagnosis.h"

#include <fmt/ranges.h>

#include <chrono>
#include <cmath>

#include "core/base/util/integer.h"
#include "properties/cases/placement.h"
#include "properties/cases/random.h"
#include "properties/check/features.h"

namespace assay {
namespace {

using Observations = std::vector<Features>;

using Wanted = std::function<bool(const Features&)>;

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

/// Whether the statement is of a size's remainder, which so few values could share by chance.
bool is_chance_remainder(const std::string& statement, const Observations& failing) {
  constexpr size_t kFewestValues = 5;
  const std::string name = statement.substr(0, statement.find(" % "));
  if (!failing.front().sizes.contains(name)) return false;
  std::set<int64_t> values;
  for (const Features& features : failing) values.insert(features.sizes.at(name));
  return values.size() < kFewestValues;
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
    if (std::ranges::all_of(failing, holds) && !is_chance_remainder(statement, failing))
      conditions.push_back({statement, holds});
  }
  for (size_t index = 0; index < failing.front().measures.size(); ++index) {
    for (const bool is_lower : {true, false}) add_bound(failing, index, is_lower, conditions);
  }
  return conditions;
}

/// For a subject whose cases run one at a time.
bool has_stayed_large(const Subject& subject, const Case& shrunk) {
  return subject.usage().is_tied_to_thread &&
         subject.reference().oracle_steps(shrunk.sizes) > 0x1p18;
}

class Inquiry {
 public:
  Inquiry(const Subject& subject, Sampling sampling, const Case& original, const Case& shrunk,
          const std::function<Verdict(const Case&)>& verdict_of)
      : subject_(subject),
        sampling_(std::move(sampling)),
        parents_{original, shrunk},
        verdict_of_(verdict_of),
        // A large case leaves time for only a few others in any event.
        time_limit_(original.is_sampled || has_stayed_large(subject, shrunk) ? 2 : 6),
        witness_(original),
        failing_{features_of(subject, shrunk), features_of(subject, original)} {
    constexpr int64_t kDonorElements = 1 << 13;
    note_failing_sizes(original.sizes);
    note_failing_sizes(shrunk.sizes);
    // Values that shrinking has cut out fit no other sizes.
    parents_.back().inputs = original.inputs;
    sampling_.max_elements = std::min(sampling_.max_elements, kDonorElements);
  }

  Diagnosis run() {
    constexpr size_t kEnoughFailures = 40;
    constexpr size_t kMostConditions = 3;
    const auto anything = [](const Features&) { return true; };
    for (int i = 0; i < 400 && failing_.size() < kEnoughFailures && share_of_time() < 0.35; ++i)
      observe(cross(drawn_++), anything);
    // Later cases are chosen for what they lack, so only these say how common a pass is.
    const Observations unchosen = passing_;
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
    prune(unchosen);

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

  /// Drops each condition that adds nothing to the others, and all of them if most of the cases
  /// that passed meet them too.
  void prune(const Observations& unchosen) {
    constexpr double kFewestExplained = 10;
    for (size_t i = kept_.size(); i-- > 0;) {
      const Condition condition = kept_[i];
      const auto place = kept_.erase(kept_.begin() + static_cast<int64_t>(i));
      if (count_passing(condition, false) >= kFewestExplained) kept_.insert(place, condition);
    }
    const auto unexplained = std::ranges::count_if(
        unchosen, [&](const Features& features) { return is_within_kept(features); });
    if (2 * unexplained > std::ssize(unchosen)) kept_.clear();
  }

  /// Runs cases that lack it, until one fails or so many have passed that it cannot be luck. A
  /// condition does not survive by the time running out.
  bool survives(const Condition& condition) {
    constexpr double kLuck = 1e-6;
    constexpr int kMostDraws = 1500;
    constexpr int kFewestPasses = 30;
    const auto failures = static_cast<double>(failing_.size());
    // The two parents were chosen for failing, so they say nothing of the rate.
    const double rate = std::max(failures - 2, 0.5) / (failures + count_passing(condition, true));
    const auto lacks_it = [&](const Features& features) {
      return is_within_kept(features) && !condition.holds(features);
    };
    double luck = 1;
    int passes = 0;
    for (int draw = 0; draw < kMostDraws && (passes < kFewestPasses || luck >= kLuck); ++draw) {
      const Verdict verdict = observe(cross(drawn_++), lacks_it);
      if (verdict == Verdict::fail || share_of_time() >= 1) return false;
      if (verdict != Verdict::pass) continue;
      luck *= 1 - rate;
      ++passes;
    }
    return passes >= kFewestPasses && luck < 1e-3 && survives_scan(condition, lacks_it);
  }

  /// A fault that comes back at intervals can slip between cases that are drawn at random. So each
  /// size that the condition names is also stepped through, in a case that is known to fail.
  bool survives_scan(const Condition& condition, const Wanted& lacks_it) {
    const Case witness = witness_;
    const SizeRanges ranges =
        *subject_.ranges(witness.knobs, sampling_.pins.sizes_for(subject_.op()));
    for (const auto& [name, range] : ranges) {
      if (!condition.text.starts_with(name + " ")) continue;
      const int64_t most = std::max(kLongestScanned, 2 * subject_.largest_buffer(witness.sizes));
      for (const int64_t value : values_to_scan(name, range)) {
        Case test = witness;
        test.sizes[name] = value;
        if (subject_.largest_buffer(test.sizes) > most || !subject_.takes(test)) continue;
        if (observe(std::move(test), lacks_it) == Verdict::fail || share_of_time() >= 1)
          return false;
      }
    }
    return true;
  }

  /// A run of neighbours at the range's start and on each side of the failing cases, and shorter
  /// runs further out, at their multiples and fractions, and at the numbers in the source.
  std::set<int64_t> values_to_scan(const std::string& name, const SizeRange& range) const {
    constexpr int64_t kRun = 256;
    std::set<int64_t> values;
    const auto add_run = [&](int64_t first, int64_t length) {
      for (int64_t value = std::max(first, range.min); value < first + length && value <= range.max;
           ++value)
        values.insert(value);
    };
    const auto [least, greatest] = failing_sizes_.at(name);
    add_run(range.min, kRun);
    // Long cases leave time for fewer.
    const int64_t beside = std::clamp<int64_t>((1 << 21) / (least + 1), 16, kRun);
    add_run(least - beside, beside);
    add_run(greatest, beside);
    for (int64_t far = 2 * (greatest + 1); far < std::min(range.max, kLongestScanned); far *= 2)
      add_run(far - 4, 8);
    for (int64_t times = 2; times <= 8 && least < kLongestScanned; ++times) {
      add_run(times * (least - 1), 2 * times + 1);
      add_run(least / times - 1, 3);
    }
    for (const int64_t number : subject_.domain().numbers(witness_.knobs))
      add_run(std::min(number, kLongestScanned) - 1, 3);
    if (range.max <= kLongestScanned) add_run(range.max - 8, 9);
    return values;
  }

  Verdict observe(std::optional<Case> test, const Wanted& is_wanted) {
    if (!test) return Verdict::undecided;
    Features features = features_of(subject_, *test);
    if (!is_wanted(features)) return Verdict::undecided;
    const Verdict verdict = verdict_of_(*test);
    if (verdict == Verdict::undecided) return verdict;
    (verdict == Verdict::pass ? passing_ : failing_).push_back(std::move(features));
    if (verdict == Verdict::pass) return verdict;
    note_failing_sizes(test->sizes);
    if (subject_.largest_buffer(test->sizes) < subject_.largest_buffer(witness_.sizes))
      witness_ = std::move(*test);
    return verdict;
  }

  void note_failing_sizes(const Sizes& sizes) {
    for (const auto& [name, size] : sizes) {
      auto& [least, greatest] = failing_sizes_.try_emplace(name, size, size).first->second;
      least = std::min(least, size);
      greatest = std::max(greatest, size);
    }
  }

  /// Or else a size that only a parent has would seem to matter in every digit.
  bool jiggle_sizes(Case& test, Random& random) const {
    const std::optional<SizeRanges> domain =
        subject_.ranges(test.knobs, sampling_.pins.sizes_for(subject_.op()));
    if (!domain) return false;
    for (auto& [name, size] : test.sizes) {
      const int64_t reach = random.chance(50) ? 3 : size / 3;
      if (random.chance(40)) size += random.between(-reach, reach);
      if (random.chance(20)) size += next_power_of_two(size) / 2 * random.between(1, 3);
      size = std::clamp(size, domain->at(name).min, domain->at(name).max);
    }
    const std::optional<Sizes> allowed = subject_.nearest_allowed(test.knobs, test.sizes, *domain);
    if (allowed) test.sizes = *allowed;
    return allowed.has_value();
  }

  std::optional<Case> cross(int64_t index) const {
    Random random(subject_.name(), sampling_.seed, Random::crossed, index);
    // Far from the cases that were checked, and each with knobs of its own.
    std::optional<Case> test =
        generate_case(subject_, sampling_, (index + (int64_t{1} << 40)) * kCasesPerBatch);
    if (!test) return std::nullopt;
    const Case& parent = parents_.at(random.below(2));
    const int percent = random.among<int>({30, 50, 70});
    const auto inherit = [&](auto Case::* member) {
      for (auto& [name, value] : (*test).*member) {
        if (random.chance(percent) && (parent.*member).contains(name))
          value = (parent.*member).at(name);
      }
    };
    inherit(&Case::knobs);
    inherit(&Case::sizes);
    if (!jiggle_sizes(*test, random)) return std::nullopt;
    inherit(&Case::scalars);
    inherit(&Case::inputs);
    if (random.chance(percent)) test->offsets = parent.offsets;
    if (random.chance(percent))
      std::tie(test->paddings, test->is_in_place) = std::tie(parent.paddings, parent.is_in_place);
    if (random.chance(percent)) test->most_blocks = parent.most_blocks;
    test->runs = parent.runs;
    const int64_t most =
        std::max(2 * subject_.largest_buffer(parent.sizes), 4 * sampling_.max_elements);
    if (!subject_.takes(*test) || subject_.largest_buffer(test->sizes) > most) return std::nullopt;
    sample_if_large(subject_, *test);
    return test;
  }

  const Subject& subject_;
  Sampling sampling_;
  std::array<Case, 2> parents_;
  const std::function<Verdict(const Case&)>& verdict_of_;
  std::chrono::duration<double> time_limit_;
  /// The smallest case that is known to fail, and whose inputs fit any sizes.
  Case witness_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  int64_t drawn_ = 0;
  Observations failing_;
  Observations passing_;
  /// The least and the greatest value of each size among the failing cases.
  Named<std::pair<int64_t, int64_t>> failing_sizes_;
  std::vector<Condition> kept_;
};

}  // namespace

Diagnosis diagnose(const Subject& subject, const Sampling& sampling, const Case& original,
                   const Case& shrunk, const std::function<Verdict(const Case&)>& verdict_of) {
  return Inquiry(subject, sampling, original, shrunk, verdict_of).run();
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
