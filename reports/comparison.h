#pragma once

#include "core/base/util/enum_names.h"
#include "reports/statistics/shift.h"
#include "reports/timed.h"

namespace assay {

enum class Change : uint8_t { regressed, improved, unchanged, inconclusive };

inline std::string_view name_of(Change change) {
  return enum_names<Change>("regressed", "improved", "unchanged", "inconclusive")[change];
}

/// One benchmark, old against new.
struct Comparison {
  std::string name;
  Change verdict = Change::inconclusive;
  /// New time over old, where both have one, and its 95% interval, where there are enough samples.
  std::optional<double> ratio;
  std::optional<std::pair<double, double>> interval;
  double old_ns = 0;
  double new_ns = 0;
  /// On the side that has fewer.
  size_t samples = 0;
  /// Whether both sides ran the same generated code, if they say.
  std::optional<bool> has_same_code;
  /// Why it is inconclusive.
  std::string reason;
  /// Whether it is inconclusive, yet looks slower or no longer runs.
  bool is_suspect = false;
};

struct Comparisons {
  double min_effect = 0;
  /// Regressions first.
  std::vector<Comparison> all;
  std::vector<std::string> added;
  std::vector<std::string> removed;

  int64_t count(Change verdict) const;
};

/// What one process measured.
using Process = std::vector<Timed>;

/// The smallest change in time that counts, unless the user gives another.
inline constexpr double kDefaultMinEffect = 0.03;

/// For measurements that are over. A process is one sample where each side has kFewestSamples of
/// them. With fewer, a benchmark is unchanged or inconclusive.
Comparisons compare_processes(const std::vector<Process>& before, const std::vector<Process>& after,
                              double min_effect);

/// Decides which benchmarks need more samples, as pairs of fresh processes come in. One that seems
/// to have changed must then do so again, in samples taken afterwards.
class RunningComparison {
 public:
  RunningComparison(const Process& before, const Process& after, double min_effect);

  /// Those that another round should run. None once all are decided.
  std::vector<std::string> open() const;
  size_t rounds() const { return rounds_; }
  void add_round(const Process& before, const Process& after);
  /// Gives up on all but those that await confirmation, as time is running out.
  void narrow();
  Comparisons finish();

 private:
  struct Contender {
    Comparison result;
    /// Logarithms of each process's fastest repetition.
    std::vector<double> before;
    std::vector<double> after;
    /// The first sample of the rerun, while there is one.
    std::optional<size_t> rerun;
    int rerun_looks = 0;
    bool is_open = true;
  };

  void look_at(Contender& contender) const;
  void look_at_all();

  Comparisons outline_;
  std::vector<Contender> contenders_;
  size_t rounds_ = 0;
  size_t next_look_ = 10;
};

}  // namespace assay
