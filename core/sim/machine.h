#pragma once

#include <deque>
#include <map>
#include <tuple>

#include "core/kernel/launch.h"
#include "core/sim/addresses.h"
#include "core/sim/memory.h"
#include "core/sim/sync_graph.h"

namespace assay::sim {

/// A place in global memory: an allocation, and a distance in bytes from its start.
struct Pointer {
  ShadowBuffer* buffer = nullptr;
  int64_t offset = 0;
};

/// The state of a simulated GPU that outlives a launch: its memory and its time.
class Machine {
 public:
  explicit Machine(RaceReview& review) : review_(review) {}
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;

  /// Gives the address of new global memory, which is unwritten. Throws Unavailable.
  uint64_t allocate(BufferDesc buffer);
  /// After this, any access to the allocation is a fault.
  void free(uint64_t address);
  /// The allocation in or around which an address lies. The buffer is null if there is none.
  Pointer resolve(uint64_t address) const;
  /// Those that have not been freed, the oldest first.
  std::vector<ShadowBuffer*> allocations() const;
  /// The elements that they hold.
  int64_t elements() const { return elements_; }

  /// Throws LaunchError if a GPU would refuse the launch.
  void begin_launch(const Launch& launch, std::span<const SourcePlace> places = {});

  /// A variable that a kernel declares. Launches that declare one alike take turns with it, since a
  /// scan makes very many. `instance` tells apart those that are alike but in use at once.
  ShadowBuffer& variable(const BufferLayout& layout, uint64_t instance = 0,
                         std::span<const std::byte> initial = {});

  /// Whether a kernel has written a global variable, which a later launch would find so.
  bool has_state() const;

  /// Throws Fault if an undefined value has ended up in a result, of this cause if one is given.
  void check_results(std::optional<Taint::Cause> cause = {}) const;

  /// Throws Fault, to say that `use` depends on an undefined value.
  [[noreturn]] void fail_undefined(std::string_view use, Taint taint) const;

  Timeline timeline;
  SyncGraph graph;
  /// The work so far. A step is one operation by one warp.
  int64_t steps = 0;

 private:
  RaceReview& review_;
  int64_t elements_ = 0;
  /// By their ids. A buffer that is freed stays, as a message may still name it.
  std::deque<ShadowBuffer> buffers_;
  /// Null for one that is freed.
  std::vector<ShadowBuffer*> allocations_;
  std::map<std::tuple<std::string, Space, DType, int64_t, int64_t, int, int, uint64_t>,
           ShadowBuffer*>
      variables_;
};

}  // namespace assay::sim
