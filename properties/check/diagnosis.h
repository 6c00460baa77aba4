#pragma once

#include "properties/cases/case_source.h"

namespace assay {

struct Diagnosis {
  /// What all the failing cases share, beyond chance: "cols % 4 != 0".
  std::vector<std::string> conditions;
  int64_t failed = 0;
  int64_t passed = 0;
};

/// Crosses a failing case and its shrunk form with fresh ones, and finds what those that fail have
/// in common. It keeps a condition only if every case that was then made to lack it has passed, and
/// only conditions that rule out most of the passing cases. This takes a few seconds at most.
/// `verdict_of` is undecided for a case that shows nothing either way.
Diagnosis diagnose(const Subject& subject, const Sampling& sampling, const Case& original,
                   const Case& shrunk, const std::function<Verdict(const Case&)>& verdict_of);

/// "only when cols % 4 != 0 (the 24 that failed, of 180 cases tried)"
std::string to_string(const Diagnosis& diagnosis);

}  // namespace assay
