#pragma once

#include <optional>
#include <string>
#include <vector>

#include "reports/records/timing.h"

namespace assay {

/// What one process measured of one benchmark, whether assay's or another project's.
struct Timed {
  /// Of repetitions that were not kept.
  struct Aggregates {
    double mean_ns = 0;
    double deviation_ns = 0;
    size_t count = 0;
  };

  std::string name;
  /// What it ran on, less anything that may change while a series goes on, such as a driver.
  std::string device;
  /// The median, or 0 if there is a problem.
  double time_ns = 0;
  std::vector<double> repetitions_ns;
  std::optional<Aggregates> aggregates;
  /// As Measurement has them, where they are known.
  std::string code;
  std::optional<double> ceiling_share;
  /// Why it has no time: "failed: no input", "skipped: not today".
  std::string problem;

  bool has_failed() const { return problem.starts_with("failed"); }
};

/// "TARGET/rows:2/cols:8"
std::string benchmark_name(const std::string& target,
                           const std::vector<std::pair<std::string, int64_t>>& sizes);

/// That name with the back end, which is what histories and comparisons know it by.
inline std::string series_name(const Measurement& m) {
  return benchmark_name(m.target, m.sizes) + (m.knobs.contains("cached") ? "/cached/" : "/") +
         m.backend;
}

}  // namespace assay
