#pragma once

#include "core/base/finding.h"
#include "reports/comparison.h"
#include "reports/records/coverage.h"
#include "reports/records/exhaustive_record.h"
#include "reports/records/gate.h"
#include "reports/records/mutant.h"
#include "reports/records/timing.h"
#include "reports/records/traits.h"
#include "reports/run_record.h"
#include "reports/table.h"
#include "reports/trend.h"

namespace assay {

struct BackendRecord {
  std::string name;
  std::string description;

  /// The description's two parts. Only a GPU's has the second.
  std::string device() const { return description.substr(0, description.find(", driver ")); }
  std::string driver() const {
    return description.substr(std::min(description.size(), device().size() + 2));
  }
};

struct CheckRecord {
  std::string target;
  /// One for each of the report's back ends.
  std::vector<Tally> tallies;
  /// Set for external code: the one back end that must pass it. Another can still fail it.
  std::optional<size_t> deciding_backend;
  /// For a history: what it is listed under, and a digest of its kernels.
  std::string family;
  std::string fingerprint;
  /// For CUDA C++, a digest of its text, which no machine or compiler changes.
  std::string source_digest;
  /// Whether its cases fell short of earning a pass. An obstacle of the report's says why.
  bool is_in_doubt = false;
  /// What it computes, where a run has checked it. It is not recorded.
  std::string op;

  bool has_run() const;
  /// Fails if any case did. Passes if every back end passed some case, and there is no doubt.
  Verdict verdict() const;
};

struct CoverageRecord {
  Cell cell;
  /// That passed, for each of the report's back ends.
  std::vector<int64_t> cases;
};

/// How many mutants met each fate.
struct MutationScore {
  int64_t killed = 0;
  int64_t identical = 0;
  int64_t excused = 0;
  int64_t survived = 0;
  int64_t killed_by_usual_test = 0;

  static MutationScore of(const std::vector<MutantRecord>& mutants);
  void add(const MutantRecord& mutant);

  int64_t total() const { return killed + identical + excused + survived; }
  /// Those that a check ought to kill.
  int64_t faulty() const { return killed + survived; }
  /// Whether 99% of those were, with no more than 5% of all excused. One small kernel may be
  /// mostly guards, so up to 50 may be excused in any case.
  bool is_enough() const {
    return 100 * killed >= 99 * faulty() && (20 * excused <= total() || excused <= 50);
  }
};

/// A schedule that `tune` checked and timed briefly.
struct CandidateRecord {
  std::string target;
  std::string backend;
  double time_ns = 0;
};

/// What one command found.
struct Report {
  std::string command;
  std::optional<uint64_t> seed;
  double seconds = 0;
  std::vector<BackendRecord> backends;
  std::vector<CheckRecord> checks;
  std::vector<GateRecord> gates;
  std::vector<MutantRecord> mutants;
  std::vector<FindingRecord> findings;
  std::vector<Measurement> benchmarks;
  /// For each back end, the fastest first.
  std::vector<CandidateRecord> candidates;
  std::vector<ExhaustiveRecord> exhaustive;
  /// For random programs: every valid cell, those of an op together.
  std::vector<CoverageRecord> coverage;
  /// For each family.
  Named<Traits> traits;
  std::optional<Comparisons> comparisons;
  std::vector<Trend> trends;
  /// The one that this is, if it is recorded; or those of a history that it draws on, newest first.
  std::vector<RunRecord> runs;
  /// Set for the run of a whole program, whose findings are shown as they come.
  std::optional<int64_t> launches;
  /// Whether time, and no plan, decided how many cases each entry got.
  bool is_open_ended = false;
  std::vector<std::string> notes;
  /// Why part of what was asked could not be done.
  std::vector<std::string> obstacles;

  Tally tally() const;
  /// Of faults, which may each show in several entries.
  int64_t count(Standing standing) const;
  /// Of the changes in its trends.
  int64_t count_alarms() const;
  /// Its benchmarks, as a history or a comparison takes them.
  std::vector<Timed> timings() const;
  /// Those that ran, and on some back end had no case decided. If it is open-ended, those that ran
  /// many cases and had none decided anywhere.
  std::vector<std::string> undecided_targets() const;
  /// Unless it has it already.
  void add_obstacle(const std::string& obstacle);
  /// Fails for a new finding or a regression. Undecided if there is such a target, an obstacle or
  /// a suspect benchmark, or if nothing was decided.
  Verdict verdict() const;
};

/// What a command that only lists things gives.
struct Listing {
  std::string name;
  TableRow columns;
  std::vector<TableRow> rows;
};

/// For people.
std::string format_text(const Report& report);
/// The same, but where a run's tables would not fit a screen, it ends with a line for each op.
std::string format_for_screen(const Report& report);
std::string format_finding(const FindingGroup& group, bool shows_id);
std::string format_coverage(const Report& report);
std::string format_mutants(const std::vector<MutantRecord>& mutants);
std::string format_time(double nanoseconds);
std::string format_gate(const GateRecord& gate);
std::string format_comparisons(const Comparisons& comparisons);
/// For a pull request, and short enough for a comment on one.
std::string format_markdown(const Report& report);
/// Whether format_markdown() could have written all of it.
bool is_markdown_report(std::string_view text);
/// One page that needs no other file.
std::string format_html(const Report& report);

/// For programs. docs/command-line.md lists the keys.
std::string format_json(const Report& report);
std::string format_junit(const Report& report);
std::string format_json(std::string_view command, const Listing& listing);
/// For a command that could not run, so that a script never reads an earlier run's verdict.
std::string format_json(std::string_view command, std::string_view verdict, std::string_view error);

}  // namespace assay
