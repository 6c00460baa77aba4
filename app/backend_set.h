#pragma once

#include "core/runtime/device_backend.h"
#include "properties/trial.h"
#include "reports/report.h"

namespace assay {

/// In the order in which they run a case.
inline constexpr std::array kBackendNames{"sim", "cpu", "cuda"};

/// Open back ends.
class BackendSet {
 public:
  /// No names means all that are present. Throws InputError for an unknown name, and Unavailable
  /// for a back end that is named but absent.
  explicit BackendSet(const std::vector<std::string>& names);

  const Backends& all() const { return all_; }
  /// Those that have a clock.
  const std::vector<DeviceBackend*>& devices() const { return devices_; }

  /// A report that names these back ends, and says why any was left out.
  Report start_report(std::string command) const;

 private:
  void open(std::string_view name);

  std::vector<std::unique_ptr<Backend>> owned_;
  Backends all_;
  std::vector<DeviceBackend*> devices_;
  std::vector<BackendRecord> records_;
  std::vector<std::string> absences_;
};

}  // namespace assay
