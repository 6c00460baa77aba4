#pragma once

#include "core/runtime/device_backend.h"
#include "properties/trial.h"
#include "reports/report.h"

namespace assay {

/// In the order in which they run a case.
inline constexpr std::array kBackendNames{"sim", "cpu", "cuda"};

/// The hardware that a subject of outside code is for.
inline std::string_view home_of(const Subject& outside) {
  return outside.usage().outside_on == Processor::cpu ? "cpu" : "cuda";
}

/// Open back ends.
class BackendSet {
 public:
  /// No names means all that are present and that can run one of the subjects. Devices are in
  /// worker processes if any subject is outside code, or if `is_isolated`. Throws InputError for an
  /// unknown name, and Unavailable for a back end that is named but absent.
  explicit BackendSet(const std::vector<std::string>& names, const Subjects& subjects = {},
                      bool is_isolated = false);

  /// Throws InputError for an unknown one.
  static void check_names(const std::vector<std::string>& names);

  const Backends& all() const { return all_; }
  /// Those that have a clock.
  const std::vector<DeviceBackend*>& devices() const { return devices_; }
  /// Those that can run the subject.
  Backends for_subject(const Subject& subject) const;
  /// For a subject that none can run.
  std::string why_none_runs(const Subject& subject) const;

  /// A report that names these back ends, and says why any was left out.
  Report start_report(std::string command) const;
  /// With no cases yet.
  CheckRecord start_record(const Subject& subject) const;
  /// Its place among a record's tallies.
  size_t column_of(const Backend& backend) const;

 private:
  void open_hardware(std::string_view name, bool is_isolated);
  /// It goes first, but what it is for depends on the others.
  void open_simulator(bool is_named);

  std::vector<std::unique_ptr<Backend>> owned_;
  Backends all_;
  std::vector<DeviceBackend*> devices_;
  std::vector<BackendRecord> records_;
  std::vector<std::string> absences_;
};

}  // namespace assay
