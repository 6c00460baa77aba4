#pragma once

#include "app/backend_set.h"
#include "app/gate/unchecked.h"
#include "app/options.h"
#include "app/progress.h"
#include "core/catalog/tuning_table.h"
#include "properties/check.h"
#include "properties/gate/shape_list.h"

namespace assay {

struct GateSetup {
  const Options& options;
  const Pins& pins;
  const std::vector<ListedShape>& shapes;
  const TuningTable& tuning;
  const BackendSet& backends;
  Progress& progress;
};

/// Takes one subject through the steps of docs/validating.md, up to the first that fails.
class Gate {
 public:
  Gate(std::shared_ptr<const Subject> subject, const GateSetup& setup, Report& report);

  void run();

 private:
  // Each step adds its line to the record, and gives whether the next is worth taking.
  bool check_metadata(const Case& test);
  bool check_limits(const std::vector<Case>& corners);
  bool check_in_simulator();
  bool check_cases();
  bool check_shapes();
  bool check_repeats();
  bool check_large();
  bool check_large_in_simulator(const std::vector<Case>& cases);
  bool time();

  void begin(const char* step);
  bool end(Verdict verdict, std::string detail);
  bool skip(std::string reason);
  bool fail(const Failure& failure, const std::function<Verdict(const Case&)>& verdict_of,
            const Backends& ran_on = {});

  /// The generated cases, as many as the flags or else the defaults allow.
  CheckResult run_generated(const Backends& backends);
  /// A failure ends the step.
  CheckResult run(const std::shared_ptr<const CaseSource>& source, const Backends& backends,
                  const CheckOptions& settings);
  /// Counts its cases, and reports its failure.
  void take_in(const CheckResult& result, const Backends& backends);
  /// One by one on each hardware back end, but for those that memory or time does not allow.
  bool run_each(const std::vector<Case>& cases, std::vector<Tally>& tallies);
  bool time_on(DeviceBackend& device, std::vector<std::string>& lines);
  CheckOptions check_options(int64_t cases,
                             std::optional<std::chrono::seconds> time_limit = {}) const;
  static std::string summarize(const std::vector<Tally>& tallies, const Backends& backends);

  /// The simulator stands in where there is none.
  Backends hardware() const {
    return devices_.empty() ? backends_ : Backends(devices_.begin(), devices_.end());
  }
  std::string backend_name() const {
    return std::string(backends_.empty() ? home_of(*subject_) : backends_.front()->name());
  }

  std::shared_ptr<const Subject> subject_;
  const GateSetup& setup_;
  Report& report_;
  Backends backends_;
  std::vector<DeviceBackend*> devices_;
  CheckRecord& check_;
  GateRecord& record_;
  Sampling sampling_;
  const char* step_ = "";
  Evidence evidence_;
  Reach reach_;
  int64_t most_elements_ = 0;
  bool has_sampled_ = false;
};

}  // namespace assay
