#pragma once

// What a campaign and its jobs say to each other. members() is for worker::Channel.

#include <tuple>

#include "properties/check/reach.h"
#include "reports/report.h"

namespace assay::campaign {

struct Greeting {
  /// Why it cannot work, if so.
  std::string error;
  std::vector<std::string> backends;
  std::vector<std::string> descriptions;
  std::vector<std::string> notes;

  auto members() { return std::tie(error, backends, descriptions, notes); }
};

struct Task {
  enum Kind : uint8_t {
    check,
    /// The failure that the job's last check found.
    shrink,
    replay,
    /// Makes a finding of a case that ended another job, without running it.
    explain_loss,
  };

  Kind kind = check;
  size_t source = 0;
  int64_t index = 0;
  /// Packed: the finding to replay, or what the loss was.
  std::string finding;

  auto members() { return std::tie(kind, source, index, finding); }
};

struct Answer {
  struct Reached {
    Trait trait;
    int64_t cases = 0;

    auto members() { return std::tie(trait.aspect, trait.topic, trait.value, cases); }
  };

  /// For each back end. None if the source has no such case.
  std::vector<Tally> tallies;
  std::vector<Reach> reach;
  std::vector<Reached> traits;
  /// Packed.
  std::vector<std::string> findings;
  std::string obstacle;
  std::string note;
  /// What assay itself threw, if it did.
  std::string fault;
  /// Whether no back end supports the code, so that further cases would show nothing.
  bool is_unsupported = false;

  auto members() {
    return std::tie(tallies, reach, traits, findings, obstacle, note, fault, is_unsupported);
  }
};

}  // namespace assay::campaign
