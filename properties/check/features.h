#pragma once

#include "properties/subjects/subject.h"

namespace assay {

/// A diagnosis steps through the values of a size up to this, so only those give an exact bound.
inline constexpr int64_t kLongestScanned = int64_t{1} << 17;

/// What can be said of one case, in words that a diagnosis can use.
struct Features {
  /// A quantity that a fault may need to be high, or low. Its phrases take the number.
  struct Measure {
    std::string at_least;
    std::string at_most;
    double value;
    /// Otherwise it is shown rounded.
    bool is_exact = false;
  };

  Knobs knobs;
  Sizes sizes;
  /// Those that hold, the most telling first: "cols % 4 != 0", "src holds -inf".
  std::vector<std::string> statements;
  /// In the same order for every case of a subject.
  std::vector<Measure> measures;
};

Features features_of(const Subject& subject, const Case& test);

}  // namespace assay
