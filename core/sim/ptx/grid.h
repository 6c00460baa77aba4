#pragma once

#include "core/sim/machine.h"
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

/// What the blocks of one launch share.
class Grid {
 public:
  /// Throws LaunchError if a GPU would refuse the launch.
  Grid(const Code& kernel, const Launch& shape, std::span<const uint64_t> arguments,
       sim::Machine& owner);

  const Dim3& thread_position(int thread) const { return thread_positions_[thread]; }
  const Frame* kernel_frame() const { return &kernel_frame_; }
  const Frame* frame_for(const Frame* caller, int call, const Routine& callee);

  /// The module's variables in global and in constant memory. Null if there is no such variable.
  ShadowBuffer* global(size_t slot) const {
    return slot < globals_.size() ? globals_[slot] : nullptr;
  }
  ShadowBuffer* constant(size_t slot) const {
    return slot < constant_memory_.size() ? constant_memory_[slot] : nullptr;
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
  sim::Machine& machine;
  /// Whether lanes that have parted join again as soon as they can, or only where they must.
  bool reconverges = true;
  /// Ops, once for each time that some lanes of a warp ran one.
  int64_t steps = 0;
  /// Instructions of the PTX, once for each thread.
  int64_t instructions = 0;
  /// The atomic writes that changed something.
  int64_t signals = 0;

 private:
  size_t place_locals(const Routine& routine, int depth);
  ShadowBuffer* make_lasting(const Storage& storage, Space space, size_t slot) const;

  std::vector<Dim3> thread_positions_;
  std::vector<Row> constants_;
  /// By space.
  std::array<int, 4> grains_;
  std::vector<ShadowBuffer*> globals_;
  std::vector<ShadowBuffer*> constant_memory_;
  std::vector<const Storage*> locals_;
  std::map<std::pair<const Routine*, int>, size_t> first_locals_;
  Frame kernel_frame_;
  std::map<std::tuple<const Frame*, int, const Routine*>, Frame> frames_;
  std::vector<std::unique_ptr<WarpRegisters>> spare_;
};

}  // namespace assay::ptx
