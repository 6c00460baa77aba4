#pragma once

#include <set>

#include "app/campaign/messages.h"

namespace assay::campaign {

/// A campaign's results so far. It grows with the entries and the faults, and not with the cases.
/// For one thread at a time.
class Scoreboard {
 public:
  /// Failures of one target and back end with the same id, which are likely one fault.
  using Lead = std::tuple<std::string, std::string, std::string>;

  /// The report has a check for each source.
  explicit Scoreboard(Report report) : report_(std::move(report)) {}

  /// All but its findings.
  void count(const std::string& target, const Answer& answer);
  void add_obstacle(const std::string& obstacle) { report_.add_obstacle(obstacle); }
  void add_note(const std::string& note);

  /// For a failure as it was found, which stands until a shrunk one of its lead replaces it. Gives
  /// the lead if this one should be shrunk: the first few are, and then ever fewer.
  std::optional<Lead> add_failure(FindingRecord unshrunk);
  void add_shrunk(const Lead& lead, FindingRecord record);
  /// One that needs no shrinking. Of a fault's cases in one target, the smallest is kept.
  void add_finding(FindingRecord record);

  /// Rises whenever there is a finding that was not there before.
  int64_t discoveries() const { return discoveries_; }
  Report snapshot() const;

  /// What a target's cases have covered on each device. It is empty if it has had none.
  std::vector<Reach> reach_of(const std::string& target) const {
    return reach_.contains(target) ? reach_.at(target) : std::vector<Reach>{};
  }

 private:
  using Key = std::tuple<std::string, std::string, std::string>;

  struct Trail {
    int64_t failures = 0;
    FindingRecord first;
    /// The finding that the latest shrank to, and the failures that findings have been given.
    std::optional<Key> finding;
    int64_t credited = 0;
  };

  Report report_;
  Named<std::vector<Reach>> reach_;
  std::map<Lead, Trail> trails_;
  std::map<Key, FindingRecord> findings_;
  /// The targets that have had a note or an obstacle. Each gets one, as those may name a case.
  std::set<std::pair<std::string, bool>> remarked_;
  int64_t discoveries_ = 0;
};

}  // namespace assay::campaign
