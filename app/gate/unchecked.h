#pragma once

#include "properties/trial.h"

namespace assay {

struct Reach {
  /// Whether the simulator passed any case.
  bool is_simulated = false;
  /// What the first case of each batch had.
  int64_t cases = 0;
  std::set<Knobs> settings;
  std::set<Sizes> sizes;
};

/// What a pass cannot show, given what the subject was promised and what its cases reached.
std::vector<std::string> left_unchecked(const Subject& subject, const Pins& pins,
                                        const Backends& backends, const Reach& reach);

}  // namespace assay
