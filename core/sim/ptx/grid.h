#pragma once

#include <set>
#include "core/sim/machine.h"
#include "core/sim/ptx/launch_attributes.h"
#include "core/sim/ptx/warp_registers.h"

namespace assay::ptx {

using sim::ShadowBuffer;

/// A path of calls from the kernel.
struct Frame {
  const Routine* routine;
  /// Null for the kernel itself.
  const Frame* caller = nullptr;
  /// The op in the caller.
  int call = 0;
  int depth = 0;
  Ref first_register = 0;
  size_t first_local = 0;
  /// Added to the site of one of its ops, it gives a site that names the calls too.
  Site first_site = 0;
};

/// Throws LaunchError if the kernel's launch bounds do not allow the block.
void check_directives(const Code& code, const Dim3& block);

/// The blocks of one cluster. Throws LaunchError if the kernel or the GPU does not allow them.
Dim3 cluster_for(const Code& code, const Dim3& grid, const LaunchAttributes& attributes,
                 const sim::Architecture& gpu);

/// The module's variable on this machine, which makes it if it is new.
ShadowBuffer& make_variable(sim::Machine& machine, const Storage& storage, Space space);

/// One thread's atomic on an element that is defined, with operands that are.
struct Update {
  const Atomic* atomic;
  std::byte* place;
  /// As Atomic::update takes them.
  Cell given;
  Cell stored;

  /// Gives the value before, and the value after.
  std::pair<Cell, Cell> apply(Space space) const {
    // The commonest by far needs no call.
    if (atomic->kind == Atomic::sum && atomic->type.bits == 32) {
      const auto old = sim::word_at<uint32_t>(place);
      const auto value = static_cast<uint32_t>(old + given);
      std::memcpy(place, &value, sizeof value);
      return {old, value};
    }
    const DType dtype = sim::dtype_of_width(atomic->type.bytes());
    const Cell old = read_element(place, dtype, 0).bits;
    const Cell value = atomic->update(old, given, stored, space) & atomic->type.mask();
    write_element(place, 0, {dtype, value});
    return {old, value};
  }
};

class BlockMemory;

/// Where an op last reached memory, which is mostly much as it will next.
struct Habit {
  sim::WarpAccess places;
  /// The buffer, with its generic address and its bytes, as that block's memory has it.
  const BlockMemory* memory = nullptr;
  ShadowBuffer* buffer = nullptr;
  uint64_t start = 0;
  uint64_t size = 0;
};

/// What the blocks of one launch share.
class Grid {
 public:
  /// Throws LaunchError if a GPU would refuse the launch.
  Grid(const Code& kernel, const Launch& shape, std::span<const uint64_t> words,
       const LaunchAttributes& given, sim::Machine& owner);

  int64_t clusters() const { return launch.grid.count() / cluster.count(); }
  /// The index of one of a cluster's blocks.
  int64_t block_of(int64_t cluster_index, int rank) const;
  /// A scope of one block is that block's.
  Scope narrowed(Scope scope) const {
    return scope == Scope::cluster && cluster.count() == 1 ? Scope::block : scope;
  }

  /// Along one axis, for each of a warp's lanes.
  const Words& thread_positions(int warp, int axis) const { return thread_positions_[warp][axis]; }
  const Frame* kernel_frame() const { return &kernel_frame_; }
  const Frame* frame_for(const Frame* caller, int call, const Routine& callee);

  /// The variable or parameter that has this near slot. Both are null if there is none.
  std::pair<ShadowBuffer*, const Storage*> constant(size_t slot) const {
    return slot < constant_memory_.size() ? constant_memory_[slot]
                                          : std::pair<ShadowBuffer*, const Storage*>();
  }
  /// Readies the buffer for this launch, unless that has been done.
  ShadowBuffer* reach(ShadowBuffer* buffer, Space space) const {
    if (buffer == nullptr) return nullptr;
    return &machine.reach(*buffer, grains_[static_cast<size_t>(space)]);
  }
  /// `resident` tells apart the blocks that are running at once.
  std::vector<ShadowBuffer*> make_shared(size_t resident) const;
  ShadowBuffer* make_local(size_t slot, size_t resident) const;
  int64_t local_alignment(size_t slot) const { return locals_[slot]->alignment; }
  /// Static and dynamic.
  int64_t shared_bytes() const { return code.static_shared_bytes + launch.shared_bytes; }

  /// Warps that never wait for each other can all use the same registers, which stay in cache.
  std::unique_ptr<WarpRegisters> borrow_registers();
  void return_registers(std::unique_ptr<WarpRegisters> registers) {
    spare_.push_back(std::move(registers));
  }

  const Code& code;
  const Launch launch;
  const std::span<const uint64_t> arguments;
  const LaunchAttributes attributes;
  sim::Machine& machine;
  /// In blocks.
  const Dim3 cluster;
  const bool has_cluster_barrier;
  const bool has_mbarriers;
  /// Where a cooperative launch keeps the count for its grid's barrier. It is 0 for any other.
  uint64_t barrier_address = 0;
  /// Whether lanes that have parted join again as soon as they can, or only where they must.
  bool reconverges = true;
  /// Whether any but the one that runs has started and not ended.
  bool has_waiting_clusters = false;
  /// The tests of mbarriers that some block has delayed. See Delays.
  std::set<const Op*> delayed_tests;
  /// Ops, once for each time that some lanes of a warp ran one.
  int64_t steps = 0;
  /// Instructions of the PTX, once for each thread.
  int64_t instructions = 0;
  /// Counts what a waiting thread may be waiting for, such as atomic writes that change something.
  int64_t signals = 0;
  /// By Reach::number.
  std::vector<Habit> habits;
  /// On a fork of the machine: the atomics on global memory, which have yet to take effect.
  std::vector<Update> updates;

 private:
  size_t place_locals(const Routine& routine, int depth);
  ShadowBuffer& make_parameter(const Storage& storage);

  std::vector<std::array<Words, 3>> thread_positions_;
  std::vector<Row> constants_;
  /// By space.
  std::array<int, 4> grains_;
  std::vector<std::pair<ShadowBuffer*, const Storage*>> constant_memory_;
  /// The contents of the parameters that are in constant memory.
  std::deque<std::vector<Cell>> parameters_;
  std::vector<const Storage*> locals_;
  std::map<std::pair<const Routine*, int>, size_t> first_locals_;
  Frame kernel_frame_;
  std::map<std::tuple<const Frame*, int, const Routine*>, Frame> frames_;
  std::vector<std::unique_ptr<WarpRegisters>> spare_;
};

}  // namespace assay::ptx
