#pragma once

#include <deque>

#include "bench/peer.h"
#include "bench/rotation.h"
#include "core/device/hardware.h"
#include "properties/subjects/subject.h"
#include "reports/records/timing.h"

namespace assay {

/// What is timed beside a kernel: each on buffers of its own, which hold the same data.
/// The call must outlive it.
class Baselines {
 public:
  Baselines(Hardware& device, const OpCall& call, bool is_cached)
      : device_(device), call_(call), is_cached_(is_cached) {}

  /// It must outlive this too.
  void add(const Subject& subject);
  /// Each library that does the op on this device. On a GPU also a copy, unless arithmetic rules.
  void add_peers();

  std::vector<std::function<void()>> works();
  /// Takes a timing for each of those, and leaves out any baseline whose output is wrong.
  std::vector<PeerTiming> verified(std::span<const Timing> timings);
  const std::vector<std::string>& notes() const { return notes_; }
  /// What that found in the last one that it left out.
  const std::optional<Finding>& fault() const { return fault_; }

 private:
  using Judge = std::function<Outcome(const std::vector<HostTensor>&)>;

  struct Baseline {
    Peer peer;
    Rotation rotation;
    Judge judge;
  };

  void add_library(const PeerLibrary& library);
  Outcome judge_library(const std::string& name, const HostTensor& result);
  const OpCall& library_call() const { return from_zero_ ? *from_zero_ : call_; }

  Hardware& device_;
  const OpCall& call_;
  bool is_cached_;
  /// For an op that accumulates, since a library may store its counts instead.
  std::optional<OpCall> from_zero_;
  std::deque<Plan> plans_;
  std::deque<Baseline> baselines_;
  std::optional<Rotation> copied_;
  std::vector<std::string> notes_;
  std::optional<Finding> fault_;
};

}  // namespace assay
