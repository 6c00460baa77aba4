#include "core/base/finding.h"

#include <algorithm>

#include "core/base/error.h"

namespace assay {

std::string_view name_of(Verdict verdict) {
  return enum_names<Verdict>("pass", "fail", "undecided")[verdict];
}

Finding finding_from(const Error& error) {
  if (dynamic_cast<const BuildError*>(&error)) return {FindingKind::compile_error, error.what()};
  if (dynamic_cast<const LaunchError*>(&error)) return {FindingKind::invalid_launch, error.what()};
  if (dynamic_cast<const AlignmentError*>(&error)) return {FindingKind::misaligned, error.what()};
  if (dynamic_cast<const TimeoutError*>(&error)) return {FindingKind::timeout, error.what()};
  if (dynamic_cast<const DeviceError*>(&error)) return {FindingKind::crash, error.what()};
  throw;
}

Evidence& Evidence::operator+=(const Evidence& other) {
  resolution = std::min(resolution, other.resolution);
  typical_resolution.logarithms += other.typical_resolution.logarithms;
  typical_resolution.terms += other.typical_resolution.terms;
  steps += other.steps;
  budget_used = std::max(budget_used, other.budget_used);
  repeated += other.repeated;
  unrepeatable += other.unrepeatable;
  stalls += other.stalls;
  ignores_nan |= other.ignores_nan;
  propagates_nan |= other.propagates_nan;
  seconds = std::max(seconds, other.seconds);
  return *this;
}

void Outcome::merge(Outcome part) {
  part.evidence = evidence += part.evidence;
  undecided_results.merge(part.undecided_results);
  part.undecided_results = undecided_results;
  part.is_sample = is_sample = is_sample || part.is_sample;
  const bool is_worse = part.verdict == Verdict::fail ? verdict != Verdict::fail
                                                      : verdict == Verdict::pass && !part.is_empty;
  if (is_worse) *this = std::move(part);
}

void Tally::add(const Outcome& outcome) {
  if (outcome.verdict == Verdict::pass) ++passed;
  if (outcome.verdict == Verdict::fail) ++failed;
  if (outcome.verdict == Verdict::undecided) ++undecided;
  if (outcome.is_empty) ++empty;
  if (outcome.verdict == Verdict::pass)
    budget_used = std::max(budget_used, outcome.evidence.budget_used);
}

Tally& Tally::operator+=(const Tally& other) {
  passed += other.passed;
  failed += other.failed;
  undecided += other.undecided;
  empty += other.empty;
  elements += other.elements;
  budget_used = std::max(budget_used, other.budget_used);
  return *this;
}

}  // namespace assay
