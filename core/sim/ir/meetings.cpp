// Barriers, shuffles and tensor cores, which need a whole block or warp.

#include <algorithm>

#include "core/kernel/print.h"
#include "core/sim/fault.h"
#include "core/sim/ir/interpreter.h"

namespace assay::sim {
namespace {

int shuffle_source(ir::Shuffle::Mode mode, int lane, int n) {
  const std::array sources{n, lane - n, lane + n, lane ^ n};
  const int source = sources.at(mode);
  return source >= 0 && source < kWarpSize ? source : lane;
}

}  // namespace

void Interpreter::require_converged(const Instruction& in, Active active, int group_size) const {
  for (Active rest = active; !rest.empty();) {
    const int first = rest.front() / group_size * group_size;
    const int size = std::min(group_size, threads_ - first);
    if (std::ssize(rest) < size || rest[size - 1] != first + size - 1) {
      int missing = first;
      while (std::ranges::binary_search(rest, missing)) ++missing;
      throw Fault(FindingKind::divergence, "{} reaches a {} without {}",
                  order_.describe(rest.front()), ir::mnemonic(in.operation),
                  order_.describe(missing));
    }
    rest = rest.subspan(size);
  }
}

void Interpreter::run(const ir::Barrier& /*op*/, const Instruction& in, Active active) {
  require_converged(in, active, threads_);
  order_.pass_barrier();
}

void Interpreter::run(const ir::Shuffle& op, const Instruction& in, Active active) {
  require_converged(in, active, kWarpSize);
  require_defined(in.operands[1], active, "a shuffle's lane");
  for (const int thread : active) {
    const int lane = thread % kWarpSize;
    const int n = static_cast<int>(cell(in.operands[1], thread, 0) % kWarpSize);
    const int source_lane = shuffle_source(op.mode, lane, n);
    const int source = thread - lane + source_lane;
    const bool exists = source < threads_;
    *registers_.cells(in.results[0], thread) = exists ? cell(in.operands[0], source, 0) : 0;
    registers_.set_taint(in.results[0], thread, 0,
                         exists ? taint(in.operands[0], source, 0)
                                : Taint::of(Taint::absent_lane, thread, 0, source_lane));
  }
}

template <class Rule>
void Interpreter::for_whole_warps(const Instruction& in, Active active, Rule rule) {
  require_converged(in, active, kWarpSize);
  if (active.size() % kWarpSize != 0)
    throw Fault(FindingKind::divergence, "{} reaches {} in a warp of fewer than {} threads",
                order_.describe(active.back()), ir::mnemonic(in.operation), kWarpSize);
  for (size_t i = 0; i < active.size(); i += kWarpSize)
    registers_.set_fragments(in.results[0], active[i], rule(active[i]));
}

void Interpreter::run(const ir::Mma& /*op*/, const Instruction& in, Active active) {
  for_whole_warps(in, active, [&](int first) {
    const auto operand = [&](size_t i) { return registers_.fragments(in.operands[i], first); };
    return multiply_fragments(dtype_of(in.operands[0]), machine_.architecture.capability,
                              operand(0), operand(1), operand(2));
  });
}

void Interpreter::run(const ir::LoadMatrices& op, const Instruction& in, Active active) {
  run(ir::Load{op.buffer, true}, in, active);
  for_whole_warps(in, active, [&](int first) {
    return distribute_rows(registers_.fragments(in.results[0], first), op.transposed);
  });
}

}  // namespace assay::sim
