#include "properties/check/reach.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace assay {
namespace {

constexpr std::string_view kVacuous = "the oracle allows almost any ";

void widen(Reach::Span& span, const Reach::Span& other) {
  span = {std::min(span.least, other.least), std::max(span.greatest, other.greatest)};
}

/// A reason may name a case's sizes, so only the first few different ones are kept.
void add_reason(Named<int64_t>& reasons, const std::string& reason, int64_t cases) {
  constexpr size_t kMostReasons = 16;
  if (reasons.size() < kMostReasons || reasons.contains(reason)) reasons[reason] += cases;
}

}  // namespace

void Reach::note_run(const Case& test, const Outcome& outcome, bool keeps_values) {
  const bool is_decided = outcome.verdict != Verdict::undecided;
  if (!is_decided && !outcome.is_sample && outcome.undecided_results.empty()) return;
  samples += outcome.is_sample ? 1 : 0;
  if (outcome.verdict == Verdict::pass) {
    ignores_nan |= outcome.evidence.ignores_nan;
    propagates_nan |= outcome.evidence.propagates_nan;
  }
  for (const auto& [name, size] : test.sizes) {
    // A case with nothing to compute has tried only the sizes that make it so.
    if (outcome.is_empty && size != 0) continue;
    widen(ran[name], {size, size});
    if (is_decided) widen(judged[name], {size, size});
    if (keeps_values) size_values.emplace(name, size);
  }
  if (outcome.is_empty) return;
  knob_values.insert(test.knobs.begin(), test.knobs.end());
  if (keeps_values) settings.insert(test.knobs);
}

void Reach::count(const Outcome& outcome) {
  if (outcome.is_empty) return;
  ++drawn;
  if (outcome.verdict != Verdict::undecided) return;
  add_reason(reasons, reason_for(outcome), 1);
  if (!outcome.obstacle.empty() || !outcome.shortfall.empty()) {
    ++undecided[""];
    return;
  }
  for (const std::string& result : outcome.undecided_results) ++undecided[result];
}

Reach& Reach::operator+=(const Reach& other) {
  for (const auto& [name, span] : other.ran) widen(ran[name], span);
  for (const auto& [name, span] : other.judged) widen(judged[name], span);
  size_values.insert(other.size_values.begin(), other.size_values.end());
  settings.insert(other.settings.begin(), other.settings.end());
  knob_values.insert(other.knob_values.begin(), other.knob_values.end());
  drawn += other.drawn;
  for (const auto& [result, cases] : other.undecided) undecided[result] += cases;
  for (const auto& [reason, cases] : other.reasons) add_reason(reasons, reason, cases);
  steered += other.steered;
  samples += other.samples;
  ignores_nan |= other.ignores_nan;
  propagates_nan |= other.propagates_nan;
  return *this;
}

std::string reason_for(const Outcome& outcome) {
  if (!outcome.obstacle.empty()) return outcome.obstacle;
  if (!outcome.shortfall.empty()) return outcome.shortfall;
  return fmt::format("{}{}", kVacuous, fmt::join(outcome.undecided_results, " and "));
}

std::optional<std::string> find_lost_majority(const Reach& reach) {
  if (reach.undecided.empty()) return std::nullopt;
  int64_t most = 0;
  for (const auto& [result, cases] : reach.undecided)
    most = std::max(most, result.empty() ? 0 : cases);
  if (reach.undecided.contains("")) most += reach.undecided.at("");
  if (2 * most < reach.drawn) return std::nullopt;

  const auto commonest =
      std::ranges::max_element(reach.reasons, {}, [](const auto& one) { return one.second; });
  const char* cure = commonest->first.starts_with(kVacuous)
                         ? ". A reference that is better conditioned, a sum_depth, a stricter "
                           "accuracy or, in halves, intermediates = \"f32\" would narrow its radii"
                         : "";
  return fmt::format("only {} of {} cases were decided, as {}{}", reach.drawn - most, reach.drawn,
                     commonest->first, cure);
}

std::string format_spans(const Named<Reach::Span>& spans) {
  std::vector<std::string> parts;
  for (const auto& [name, span] : spans) {
    parts.push_back(span.least == span.greatest
                        ? fmt::format("{} = {}", name, span.least)
                        : fmt::format("{} <= {} <= {}", span.least, name, span.greatest));
  }
  return fmt::to_string(fmt::join(parts, ", "));
}

}  // namespace assay
