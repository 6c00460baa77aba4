#pragma once

// What OLD and NEW may be, besides programs. Everything throws InputError.

#include "app/cli/options.h"
#include "reports/comparison.h"

namespace assay {

/// Measurements that are over.
struct Measurements {
  struct Part {
    std::string machine;
    Process timings;
  };

  std::vector<Part> parts;
  bool is_recorded = false;

  /// A JSON file; a folder of them; or the history's runs that a commit, a run's id, "latest" or
  /// "previous" names.
  static Measurements load(const std::string& word, const Options& options);
};

}  // namespace assay
