#pragma once

#include "core/device/hardware.h"
#include "properties/check/trial.h"
#include "reports/report.h"

namespace assay {

/// In the order in which they run a case.
inline constexpr std::array kBackendNames{"sim", "cpu", "cuda"};

/// The devices that a command has opened, which the command line calls back ends.
class DeviceSet {
 public:
  /// No names means all that are present and that can run one of the subjects. Devices are in
  /// worker processes if any subject needs that, or if `is_isolated`. Throws InputError for an
  /// unknown name, and Unavailable for a back end that is named but absent.
  explicit DeviceSet(const std::vector<std::string>& names, const Subjects& subjects = {},
                     bool is_isolated = false);

  /// Throws InputError for an unknown one.
  static void check_names(const std::vector<std::string>& names);

  const Devices& all() const { return all_; }
  /// Those that have a clock.
  const std::vector<Hardware*>& hardware() const { return hardware_; }
  /// Those that can run the subject.
  Devices for_subject(const Subject& subject) const;
  /// For a subject that none can run.
  std::string why_none_runs(const Subject& subject) const;

  /// A report that names these back ends, and says why any was left out.
  Report start_report(std::string command) const;
  /// With no cases yet.
  CheckRecord start_record(const Subject& subject) const;
  /// Its place among a record's tallies.
  size_t column_of(const Device& backend) const;

 private:
  void open_hardware(std::string_view name, bool is_isolated);
  /// It goes first, but what it is for depends on the others.
  void open_simulator(bool is_named);

  std::vector<std::unique_ptr<Device>> owned_;
  Devices all_;
  std::vector<Hardware*> hardware_;
  std::vector<BackendRecord> records_;
  std::vector<std::string> absences_;
};

}  // namespace assay
