#pragma once

#include <deque>

#include "core/sim/memory.h"

namespace assay::sim {

/// The state that outlives a launch: memory and time.
class Machine {
 public:
  /// No access to the plan's buffers is narrower than `grain` bytes, or than their elements.
  /// With no review, every race is a fault.
  explicit Machine(const Plan& plan, int grain = 8, RaceReview* review = nullptr);
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;

  /// Sets the plan's buffers as they are before it runs. Tiles are contents that repeat.
  void load(Contents contents, bool are_tiles = false);
  void begin_launch(const Launch& launch, std::span<const SourcePlace> places = {});

  const Plan& plan() const { return plan_; }
  /// In the plan's buffers.
  int64_t elements() const { return elements_; }
  ShadowBuffer& buffer(size_t slot) { return *slots_[slot]; }
  /// One that a kernel declares. Launches take turns with those that they declare alike, as a scan
  /// makes many; `instance` tells apart those that are alike but in use at once.
  ShadowBuffer& variable(const BufferLayout& layout, uint64_t instance = 0,
                         std::span<const std::byte> initial = {});
  /// Whether a kernel has written a global variable, which a later launch would find so.
  bool has_state() const;

  /// Throws Fault if an undefined value has ended up in a result, of this cause if one is given.
  void check_results(std::optional<Taint::Cause> cause = {});
  /// The plan's, in its order.
  std::vector<HostTensor> results();
  /// Throws Fault: `use` depends on an undefined value.
  [[noreturn]] void fail_undefined(std::string_view use, Taint taint) const;

  Timeline timeline;
  SyncGraph graph;

 private:
  const Plan& plan_;
  RaceReview* review_;
  int64_t elements_ = 0;
  std::deque<ShadowBuffer> buffers_;
  std::vector<ShadowBuffer*> slots_;
  std::map<std::tuple<std::string, Space, DType, int64_t, int64_t, int, int, uint64_t>,
           ShadowBuffer*>
      variables_;
};

}  // namespace assay::sim
