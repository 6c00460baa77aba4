#pragma once

#include <deque>
#include <functional>
#include <map>
#include <tuple>

#include "core/kernel/launch.h"
#include "core/sim/addresses.h"
#include "core/sim/architecture.h"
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
  explicit Machine(const Architecture& model = Architecture::h100()) : architecture(model) {}
  /// A fork, which runs some blocks of the present launch on another thread. Global memory is
  /// shared with the whole, and all else is its own.
  explicit Machine(const Machine* whole);
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;

  /// Gives the address of new global memory, which is unwritten. That is `wanted` if it is not 0,
  /// which must be an address that some machine has given, and free on this one. Throws
  /// Unavailable.
  uint64_t allocate(BufferLayout layout, uint64_t wanted = 0);
  /// Keeps such an address from all later allocations that do not ask for it.
  void reserve(uint64_t address);
  /// After this, any access to the allocation is a fault. `place` is as " at main.cu:12", or empty.
  void free(uint64_t address, std::string place = "");
  /// Lets kernels reach a buffer at an address of the host's too, as they do pinned memory.
  void map_at(uint64_t host_address, ShadowBuffer& buffer);
  /// The allocation or variable in or around which an address lies, even if it has been freed. The
  /// buffer is null if there is none.
  Pointer resolve(uint64_t address) const;
  /// Those that have not been freed, the oldest first.
  const std::map<size_t, ShadowBuffer*>& allocations() const { return live_; }
  /// The elements that they hold.
  int64_t elements() const { return elements_; }

  /// A variable in shared or local memory. Launches that declare one alike take turns with it,
  /// since a scan makes very many. `instance` tells apart those that are alike but in use at once.
  ShadowBuffer& variable(const BufferLayout& layout, uint64_t instance = 0);
  /// A variable in global or constant memory, which all the kernels of a module share. Its address
  /// is that of variable_slot(number). With no initial bytes, it starts as zeros.
  ShadowBuffer& module_variable(size_t number, const BufferLayout& layout,
                                std::span<const std::byte> initial);

  /// Gives the address of the zeros that the driver hands to a cooperative launch.
  uint64_t make_grid_barrier();

  /// Throws LaunchError if a GPU would refuse the launch.
  void begin_launch(const Launch& launch);
  /// Readies a buffer for the launch, whose accesses to it are no narrower than `grain` bytes. A
  /// fork gives its own fork of the buffer.
  ShadowBuffer& reach(ShadowBuffer& buffer, int grain) {
    if (!buffer.belongs_to(review)) return fork_of(buffer);
    if (!buffer.is_in_launch()) add_to_launch(buffer, grain);
    return buffer;
  }
  /// For when a block that has this shared memory ends or gives way. It may throw Retry.
  void end_turn(std::span<ShadowBuffer* const> shared) const {
    for (ShadowBuffer* buffer : common_) buffer->end_turn();
    for (ShadowBuffer* buffer : shared) buffer->end_turn();
  }
  /// The buffers that the latest launch has reached.
  const std::vector<ShadowBuffer*>& reached() const { return reached_; }
  /// Undoes that launch, so that it can start again.
  void roll_back();

  bool is_fork() const { return whole_ != nullptr; }
  /// Whether the launch has met nothing so far that only the whole machine can follow.
  bool can_fork() const;
  // These two are for a fork, as ShadowBuffer has them.
  std::vector<ShadowBuffer::Effects> take_effects() const;
  void join_whole() const;

  /// Whether a kernel has written a global variable, which a later launch would find so.
  bool has_state() const;
  /// Whether global memory may hold a value that was written undefined.
  bool may_be_tainted() const;

  /// Throws Fault if an undefined value has ended up in a result, of this cause if one is given.
  void check_results(std::optional<Taint::Cause> cause = {}) const;
  /// For a run whose results are not known: reports the undefined values that the launch has left
  /// in global memory, and from then on takes them for defined.
  void report_stored_undefined();

  /// Says that `use` depends on an undefined value.
  Fault fault_of_undefined(std::string_view use, Taint taint) const;
  [[noreturn]] void fail_undefined(std::string_view use, Taint taint) const {
    throw fault_of_undefined(use, taint);
  }
  /// As that, unless the run goes on after a fault. `use` is then called once for each origin.
  void report_undefined(const std::function<std::string()>& use, Taint taint);

  const Architecture architecture;
  RaceReview review;
  Timeline timeline;
  SyncGraph graph;
  /// The work so far. A step is one operation by one warp.
  int64_t steps = 0;
  /// The blocks that forks have run for it.
  int64_t forked_blocks = 0;
  /// What the latest launch has passed to `printf`.
  std::string printed;
  /// Set where host code drives the machine. Each buffer then keeps a Footprint, and this is called
  /// when a launch first reaches it.
  std::function<void(ShadowBuffer&)> on_reach;
  /// Set there too. What a launch has copied to such a buffer from unwritten memory stays
  /// undefined, and is reported only where it is used.
  std::function<bool(ShadowBuffer&)> may_hold_padding;

 private:
  ShadowBuffer& add_buffer(BufferLayout layout);
  void add_to_launch(ShadowBuffer& buffer, int grain);
  Pointer resolve_on_host(uint64_t address) const;
  ShadowBuffer& fork_of(ShadowBuffer& buffer);

  /// Null unless it is a fork.
  const Machine* whole_ = nullptr;
  /// Buffers of the whole, each with its fork.
  std::vector<std::pair<const ShadowBuffer*, ShadowBuffer*>> forks_;

  int64_t elements_ = 0;
  /// By their ids. A buffer that is freed stays, as a message may still name it.
  std::deque<ShadowBuffer> buffers_;
  /// One that is only reserved is null.
  std::vector<ShadowBuffer*> allocations_;
  /// By their ids.
  std::map<size_t, ShadowBuffer*> live_;
  std::map<uint64_t, ShadowBuffer*> on_host_;
  std::map<std::tuple<std::string, Space, DType, int64_t, int64_t, int, int, uint64_t>,
           ShadowBuffer*>
      variables_;
  /// By number. Modules that were compiled apart may take turns with a number.
  std::unordered_map<size_t, ShadowBuffer*> numbered_;
  std::vector<ShadowBuffer*> reached_;
  /// Those among them that belong to no one block. Thousands of blocks may have the others.
  std::vector<ShadowBuffer*> common_;
};

}  // namespace assay::sim
