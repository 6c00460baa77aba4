#pragma once

#include <optional>
#include <string>

#include "reports/records/shard.h"

namespace assay {

/// Where a run came from. Times are seconds since 1970.
struct RunRecord {
  /// Ends the commit of a checkout that has changes.
  static constexpr std::string_view kDirtySuffix = "-dirty";

  /// The same in every history that has the run.
  std::string id;
  /// Rises as a run records more, so that a merge keeps the fuller copy.
  int64_t revision = 1;
  std::string command;
  std::string machine;
  /// Empty if it is not known.
  std::string commit;
  std::optional<double> commit_time;
  double started = 0;
  /// In decimal. Empty if there is none.
  std::string seed;
  Shard shard;
  /// False while it goes on, and for ever if it was killed.
  bool is_finished = true;
  /// Whether `machine` is just the name of the host, and not one that the user chose.
  bool is_named_after_host = false;
  /// Whether its checks include the targets that got no case. Not every history has those.
  bool lists_every_target = true;

  /// Hosts come and go, so only a name that the user chose tells two kinds of machine apart.
  bool shares_machine_with(const RunRecord& other) const {
    return machine == other.machine || (is_named_after_host && other.is_named_after_host);
  }
  /// Whether runs with this commit can be taken to have had the same code.
  bool has_exact_commit() const { return !commit.empty() && !commit.ends_with(kDirtySuffix); }
  /// The same for all the shards of one campaign.
  std::string campaign() const {
    return shard.count > 1 ? commit + " " + seed + " " + std::to_string(shard.count) : id;
  }
  /// Its place in a trend.
  double position() const { return commit_time.value_or(started); }
};

}  // namespace assay
