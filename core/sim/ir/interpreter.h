#pragma once

#include <fmt/format.h>

#include <algorithm>

#include "core/kernel/ir.h"
#include "core/sim/async_copies.h"
#include "core/sim/ir/arithmetic.h"
#include "core/sim/ir/registers.h"
#include "core/sim/parallel_blocks.h"

namespace assay::sim {

/// Runs one launch of a program in the kernel IR. Throws Fault, or LaunchError if a GPU would
/// refuse the launch.
void run_launch(const ir::Kernel& kernel, const Launch& launch, std::span<const uint64_t> arguments,
                Machine& machine);

/// Runs the blocks of such a launch.
///
/// A block's threads run in lock step, one instruction at a time under a mask, so that dispatch is
/// paid once for all of them. That order proves nothing about races: RaceDetector does not rely on
/// it.
class Interpreter final : public BlockRunner {
 public:
  Interpreter(const ir::Kernel& kernel, const Launch& launch, std::span<const uint64_t> arguments,
              Machine& machine);

  int64_t run(int64_t block) override;
  std::span<ShadowBuffer* const> shared() const { return shared_; }

 private:
  using Instruction = ir::Instruction;
  using ValueId = ir::ValueId;
  /// The threads that run an instruction, in rising order. Never empty.
  using Active = std::span<const int>;

  Cells output(const Instruction& in, Active active) {
    const ValueId result = in.results[0];
    const size_t threads = active.back() - active.front() + 1;
    return {registers_.cells(result, active.front()), threads * registers_.lanes(result)};
  }
  Source input(const Instruction& in, size_t operand, Active active) {
    return registers_.cells(in.operands[operand], active.front());
  }
  DType dtype_of(ValueId value) const { return kernel_.value_types[value].dtype; }
  int64_t integer(ValueId value, int thread) {
    const uint64_t cell = *registers_.cells(value, thread);
    return dtype_of(value) == DType::i32 ? static_cast<int32_t>(cell) : static_cast<int64_t>(cell);
  }
  /// A scalar stands for every lane.
  int lane_in(ValueId value, int lane) const { return registers_.lanes(value) == 1 ? 0 : lane; }
  uint64_t cell(ValueId value, int thread, int lane) {
    return registers_.cells(value, thread)[lane_in(value, lane)];
  }
  Taint taint(ValueId value, int thread, int lane) const {
    return registers_.taint(value, thread, lane_in(value, lane));
  }
  bool may_have_tainted_operand(const Instruction& in) const {
    return std::ranges::any_of(in.operands,
                               [&](ValueId v) { return registers_.may_be_tainted(v); });
  }

  void require_defined(ValueId value, Active active, std::string_view use) const {
    if (!registers_.may_be_tainted(value)) return;
    for (const int thread : active) require_defined(value, thread, 0, use);
  }

  void require_defined(ValueId value, int thread, int lane, std::string_view use) const {
    if (const Taint found = taint(value, thread, lane)) {
      machine_.fail_undefined(fmt::format("{} in {}", use, order_.describe(thread)), found);
    }
  }

  // Control flow, in interpreter.cpp.

  void run(const ir::Region& region, Active active);
  void copy_all(std::span<const ValueId> from, std::span<const ValueId> to, Active active);
  void require_finite(const Instruction& in, int thread);
  void run(const ir::Guard& op, const Instruction& in, Active active);
  void run(const ir::Fold& op, const Instruction& in, Active active);

  // Each thread's own values, in values.cpp.

  template <class Rule>
  void propagate(const Instruction& in, Active active, Rule taint_of_lane);
  void propagate(const Instruction& in, Active active);
  Taint any_taint(const Instruction& in, int thread, int lane) const;
  void run(const ir::Constant& op, const Instruction& in, Active active);
  void run(const ir::Argument& op, const Instruction& in, Active active);
  void run(const ir::LaunchId& op, const Instruction& in, Active active);
  void run(const ir::Unary& op, const Instruction& in, Active active);
  void run(const ir::Binary& op, const Instruction& in, Active active);
  void run(const ir::Compare& op, const Instruction& in, Active active);
  void run(const ir::Fma& op, const Instruction& in, Active active);
  void run(const ir::Cast& op, const Instruction& in, Active active);
  void run(const ir::Select& op, const Instruction& in, Active active);
  void run(const ir::Splat& op, const Instruction& in, Active active);
  void run(const ir::LaneIndex& op, const Instruction& in, Active active);
  void run(const ir::Slice& op, const Instruction& in, Active active);

  // Memory, in accesses.cpp.

  Pointer start_of(ir::BufferRef buffer) const;
  /// Checks each element that a load or store moves, then calls move(actor, lane, offset, width).
  /// Where all of a thread's vector is wanted, it does so only if try_all(actor, offset) gives
  /// false.
  template <class Op, class TryAll, class Move>
  void access(const Op& op, Access kind, const Instruction& in, Active active, TryAll try_all,
              Move move);
  void run(const ir::IsAligned& op, const Instruction& in, Active active);
  void run(const ir::Load& op, const Instruction& in, Active active);
  void run(const ir::Store& op, const Instruction& in, Active active);
  void run(const ir::Prefetch& op, const Instruction& in, Active active);
  void run(const ir::Atomic& op, const Instruction& in, Active active);
  void run(const ir::StartCopy& op, const Instruction& in, Active active);
  void run(const ir::AwaitCopies& op, const Instruction& in, Active active);

  // Threads that act together, in meetings.cpp.

  /// Requires that each group of `group_size` threads is active as a whole, or not at all.
  void require_converged(const Instruction& in, Active active, int group_size) const;
  /// Sets each warp's result to rule(the warp's first thread).
  template <class Rule>
  void for_whole_warps(const Instruction& in, Active active, Rule rule);
  void run(const ir::Barrier& op, const Instruction& in, Active active);
  void run(const ir::Shuffle& op, const Instruction& in, Active active);
  void run(const ir::Mma& op, const Instruction& in, Active active);
  void run(const ir::LoadMatrices& op, const Instruction& in, Active active);

  Launch launch_;
  std::span<const uint64_t> arguments_;
  const ir::Kernel& kernel_;
  Machine& machine_;
  BlockOrder order_;
  int threads_;
  Registers registers_;
  AsyncCopies copies_;
  /// Where each parameter that is a buffer points.
  std::vector<Pointer> globals_;
  std::vector<ShadowBuffer*> shared_;
  std::vector<int> everyone_;
  int64_t most_trips_;
  Dim3 block_;
};

}  // namespace assay::sim
