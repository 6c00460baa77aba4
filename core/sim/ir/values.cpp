// Pure operations. They also run for idle threads between the active ones, whose cells nothing
// reads: a dense loop is faster than a masked one.

#include <algorithm>

#include "core/sim/ir/interpreter.h"

namespace assay::sim {

template <class Rule>
void Interpreter::propagate(const Instruction& in, Active active, Rule taint_of_lane) {
  if (!may_have_tainted_operand(in)) return;
  for (const int thread : active) {
    for (int lane = 0; lane < registers_.lanes(in.results[0]); ++lane) {
      registers_.set_taint(in.results[0], thread, lane, taint_of_lane(thread, lane));
    }
  }
}

Taint Interpreter::any_taint(const Instruction& in, int thread, int lane) const {
  for (const ValueId operand : in.operands) {
    if (const Taint found = taint(operand, thread, lane)) return found;
  }
  return {};
}

void Interpreter::propagate(const Instruction& in, Active active) {
  propagate(in, active, [&](int thread, int lane) { return any_taint(in, thread, lane); });
}

void Interpreter::run(const ir::Constant& op, const Instruction& in, Active active) {
  std::ranges::fill(output(in, active), op.bits);
}

void Interpreter::run(const ir::Argument& op, const Instruction& in, Active active) {
  std::ranges::fill(output(in, active), arguments_[op.parameter]);
}

void Interpreter::run(const ir::LaunchId& op, const Instruction& in, Active active) {
  if (op.kind != ir::LaunchId::thread) {
    const Dim3& source = op.kind == ir::LaunchId::block ? block_ : launch_.grid;
    std::ranges::fill(output(in, active), source[op.dim]);
    return;
  }
  for (const int thread : active) {
    *registers_.cells(in.results[0], thread) = launch_.block.position(thread)[op.dim];
  }
}

void Interpreter::run(const ir::Unary& op, const Instruction& in, Active active) {
  evaluate(op, dtype_of(in.operands[0]), output(in, active), input(in, 0, active));
  propagate(in, active);
}

void Interpreter::run(const ir::Binary& op, const Instruction& in, Active active) {
  const DType dtype = dtype_of(in.operands[0]);
  evaluate(op, dtype, output(in, active), input(in, 0, active), input(in, 1, active));
  // A defined false settles an `and`, and a defined true an `or`, as short-circuiting would.
  const bool can_settle = dtype == DType::i1 && op.op != ir::Binary::bit_xor;
  const uint64_t settling = op.op == ir::Binary::bit_or ? 1 : 0;
  propagate(in, active, [&](int thread, int lane) {
    const auto settles = [&](ValueId v) {
      return !taint(v, thread, lane) && cell(v, thread, lane) == settling;
    };
    return can_settle && std::ranges::any_of(in.operands, settles) ? Taint()
                                                                   : any_taint(in, thread, lane);
  });
}

void Interpreter::run(const ir::Compare& op, const Instruction& in, Active active) {
  evaluate(op, dtype_of(in.operands[0]), output(in, active), input(in, 0, active),
           input(in, 1, active));
  propagate(in, active);
}

void Interpreter::run(const ir::Fma& /*op*/, const Instruction& in, Active active) {
  evaluate_fma(dtype_of(in.operands[0]), output(in, active), input(in, 0, active),
               input(in, 1, active), input(in, 2, active));
  propagate(in, active);
}

void Interpreter::run(const ir::Cast& /*op*/, const Instruction& in, Active active) {
  evaluate_cast(dtype_of(in.operands[0]), dtype_of(in.results[0]), output(in, active),
                input(in, 0, active));
  propagate(in, active);
}

void Interpreter::run(const ir::Select& /*op*/, const Instruction& in, Active active) {
  const Cells out = output(in, active);
  const ValueId condition = in.operands[0];
  const int shift =
      std::countr_zero<unsigned>(registers_.lanes(in.results[0]) / registers_.lanes(condition));
  const std::array sources{input(in, 0, active), input(in, 1, active), input(in, 2, active)};
  for (size_t i = 0; i < out.size(); ++i) out[i] = sources[sources[0][i >> shift] != 0 ? 1 : 2][i];
  propagate(in, active, [&](int thread, int lane) {
    if (const Taint undecided = taint(condition, thread, lane)) return undecided;
    return taint(in.operands[cell(condition, thread, lane) != 0 ? 1 : 2], thread, lane);
  });
}

void Interpreter::run(const ir::Splat& /*op*/, const Instruction& in, Active active) {
  for (const int thread : active) {
    std::fill_n(registers_.cells(in.results[0], thread), registers_.lanes(in.results[0]),
                cell(in.operands[0], thread, 0));
  }
  propagate(in, active);
}

void Interpreter::run(const ir::LaneIndex& /*op*/, const Instruction& in, Active active) {
  const Cells out = output(in, active);
  const size_t last_lane = registers_.lanes(in.results[0]) - 1;
  for (size_t i = 0; i < out.size(); ++i) out[i] = i & last_lane;
}

void Interpreter::run(const ir::Slice& op, const Instruction& in, Active active) {
  const Cells out = output(in, active);
  const Source whole = input(in, 0, active) + op.first;
  const int own_shift = std::countr_zero<unsigned>(registers_.lanes(in.results[0]));
  const size_t whole_lanes = registers_.lanes(in.operands[0]);
  for (size_t i = 0; i < out.size(); ++i)
    out[i] = whole[(i >> own_shift) * whole_lanes + (i & ((size_t{1} << own_shift) - 1))];
  propagate(in, active,
            [&](int thread, int lane) { return taint(in.operands[0], thread, op.first + lane); });
}

}  // namespace assay::sim
