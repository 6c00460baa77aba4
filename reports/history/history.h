#pragma once

#include "reports/history/database.h"
#include "reports/report.h"

namespace assay {

/// All that a history keeps of one run.
struct Run {
  RunRecord about;
  /// Its back ends, checks, traits, findings, notes and obstacles.
  Report report;
  std::vector<Timed> timings;
};

/// Runs, in one SQLite file that several processes may write at once. Everything throws InputError.
class History {
 public:
  /// An `existing` one is only read. If that is an empty file, it has no runs.
  enum Access : uint8_t { existing, or_new };

  History(const std::filesystem::path& file, Access access);

  /// Durably, and whole or not at all. It replaces an earlier revision of the same run. False if
  /// that revision or a later one is there already.
  bool save(const Run& run);

  /// Oldest first.
  std::vector<RunRecord> runs();
  Run load(const RunRecord& about);
  /// The run's report, but for its findings.
  Report load_checks(const RunRecord& about);
  bool has_timings(const RunRecord& about);
  std::vector<Timed> load_timings(const RunRecord& about);

  /// The latest word on each finding ever recorded, and since when that has held. If one is open on
  /// several machines, its case is the one from a machine like that of `asker`.
  std::vector<FindingRecord> findings(const RunRecord& asker = {});
  /// Those timings that have a time, in order of their runs' position, with no changes found yet.
  /// `runs` has each one's place in runs().
  struct Series {
    Trend trend;
    std::vector<size_t> runs;
    std::vector<std::string> codes;
    /// Its last run's place, and its result's problem if it had one.
    size_t last_run = 0;
    Timed last;
  };
  std::vector<Series> series();
  /// The cases decided so far, for each target and fingerprint.
  std::map<std::pair<std::string, std::string>, int64_t> experience();

  /// No other process's writes show during the work.
  void read(const std::function<void()>& work) { database_.read(work); }

 private:
  void save_checks(int64_t number, const Report& report);
  void save_timings(int64_t number, const Run& run);
  int64_t number_of(const RunRecord& about);
  std::optional<Moment> last_pass(const FindingRecord& record);

  Database database_;
};

}  // namespace assay
