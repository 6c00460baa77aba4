#pragma once

#include <cstdint>
#include <string>

namespace assay {

/// How a function of one variable fared on every input, on one back end.
struct ExhaustiveRecord {
  std::string target;
  std::string backend;
  /// Those of the cases that passed.
  int64_t inputs = 0;
  /// From the true value, in units of the last place of the result's dtype there. Wrong results
  /// count too: one that is NaN or infinite, or should be, as infinity.
  double worst_ulp = 0;
  float worst_input = 0;
  /// Results that are allowed only as the outcome of an overflow, and so have no error in ULP.
  int64_t overflowed = 0;
  /// For all the back ends together, which share the oracle's work.
  double seconds = 0;
};

}  // namespace assay
