#pragma once

#include "reports/finding_record.h"
#include "reports/statistics/change_points.h"

namespace assay {

/// A lasting change in a benchmark's time.
struct LevelChange {
  ChangePoint point;
  /// The run where it likeliest began, and two that it lies between: after `from`, and by `to`.
  Moment at;
  Moment from;
  Moment to;
  /// Whether those two ran the same generated code, if they say.
  std::optional<bool> has_same_code;
  /// Empty unless the driver changed between them.
  std::string new_driver;
  /// Whether it made things slower, and they still are.
  bool stands = false;
  bool is_recent = false;

  double ratio() const { return point.after / point.before; }
  bool is_alarm() const { return stands && is_recent; }
};

/// One benchmark on one device of one machine, oldest first.
struct Trend {
  std::string name;
  std::string machine;
  std::string device;
  std::vector<double> times_ns;
  Moment first;
  Moment last;
  /// In the last run.
  std::optional<double> ceiling_share;
  std::vector<LevelChange> changes;
  std::vector<size_t> spikes;
  /// As Segmentation has it, if the last run is recent.
  std::optional<double> late_jump;
};

}  // namespace assay
