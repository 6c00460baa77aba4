// Loads, stores, atomics and copies.

#include <algorithm>
#include <utility>

#include "core/sim/ir/interpreter.h"

namespace assay::sim {
namespace {

/// An index that no buffer could hold stays outside them all.
int64_t offset_of(int64_t index, int width) {
  constexpr int64_t kFar = int64_t{1} << 59;
  return std::clamp(index, -kFar, kFar) * width;
}

}  // namespace

Pointer Interpreter::start_of(ir::BufferRef buffer) const {
  return buffer.space == ir::Space::shared ? Pointer{shared_[buffer.index]}
                                           : globals_[buffer.index];
}

template <class Op, class TryAll, class Move>
void Interpreter::access(const Op& op, Access kind, const Instruction& in, Active active,
                         TryAll try_all, Move move) {
  const Pointer start = start_of(op.buffer);
  ShadowBuffer& buffer = *start.buffer;
  const ir::Type type = kernel_.type_of(kind == Access::read ? in.results[0] : in.operands[1]);
  const bool is_masked = in.operands.size() > (kind == Access::read ? 1U : 2U);
  const ValueId mask = in.operands.back();
  const auto width = static_cast<int>(size_of(kernel_.dtype_of(op.buffer)));
  const int64_t alignment = op.aligned ? access_alignment(type) : 1;
  const bool is_plain = !may_have_tainted_operand(in);
  const int mask_lanes = is_masked ? registers_.lanes(mask) : 0;
  const auto is_wanted = [&](int thread, int lane) {
    if (is_masked) require_defined(mask, thread, lane, "a mask");
    return !is_masked || cell(mask, thread, lane) != 0;
  };
  const auto check_address = [&](const Actor& actor, int64_t first) {
    require_defined(in.operands[0], actor.thread, 0, "an address");
    if (!buffer.is_aligned(first, alignment)) buffer.fail_alignment(kind, first, alignment, actor);
  };
  for (const int thread : active) {
    const auto idle =
        std::count(registers_.cells(mask, thread), registers_.cells(mask, thread) + mask_lanes, 0U);
    if (is_plain && is_masked && idle == mask_lanes) continue;
    const Actor actor = order_.actor(thread);
    const int64_t first = start.offset + offset_of(integer(in.operands[0], thread), width);
    if (is_plain && idle == 0 && buffer.is_aligned(first, alignment) && try_all(actor, first))
      continue;
    bool is_checked = false;
    for (int lane = 0; lane < type.lanes; ++lane) {
      if (!is_wanted(thread, lane)) continue;
      if (!std::exchange(is_checked, true)) check_address(actor, first);
      const int64_t offset = first + int64_t{lane} * width;
      buffer.touch(kind, offset, width, actor);
      move(actor, lane, offset, width);
    }
  }
}

void Interpreter::run(const ir::IsAligned& op, const Instruction& in, Active active) {
  const int64_t bytes = ir::access_alignment({kernel_.dtype_of(op.buffer), op.lanes});
  const auto [buffer, offset] = start_of(op.buffer);
  std::ranges::fill(output(in, active), buffer->is_aligned(offset, bytes) ? 1 : 0);
}

void Interpreter::run(const ir::Load& op, const Instruction& in, Active active) {
  ShadowBuffer& buffer = *start_of(op.buffer).buffer;
  const ValueId result = in.results[0];
  const bool is_bool = dtype_of(result) == DType::i1;
  std::ranges::fill(output(in, active), 0);
  const auto try_all = [&, lanes = registers_.lanes(result),
                        width = static_cast<int>(size_of(kernel_.dtype_of(op.buffer)))](
                           const Actor& actor, int64_t offset) {
    return !is_bool && !registers_.may_be_tainted(result) &&
           buffer.try_load(offset, width, actor,
                           Cells(registers_.cells(result, actor.thread), lanes));
  };
  access(op, Access::read, in, active, try_all,
         [&](const Actor& actor, int lane, int64_t offset, int width) {
           const uint64_t bits = buffer.get(offset, width);
           registers_.cells(result, actor.thread)[lane] =
               is_bool ? std::min<uint64_t>(bits, 1) : bits;
           registers_.set_taint(result, actor.thread, lane,
                                buffer.undefined_at(offset, width, actor).taint);
         });
}

void Interpreter::run(const ir::Store& op, const Instruction& in, Active active) {
  ShadowBuffer& buffer = *start_of(op.buffer).buffer;
  const ValueId value = in.operands[1];
  const auto try_all = [&, lanes = registers_.lanes(value),
                        width = static_cast<int>(size_of(kernel_.dtype_of(op.buffer)))](
                           const Actor& actor, int64_t offset) {
    return buffer.try_store(offset, width, actor,
                            Cells(registers_.cells(value, actor.thread), lanes));
  };
  access(op, Access::write, in, active, try_all,
         [&](const Actor& actor, int lane, int64_t offset, int width) {
           buffer.put(offset, width, registers_.cells(value, actor.thread)[lane],
                      Undefined::wholly(registers_.taint(value, actor.thread, lane)));
         });
}

void Interpreter::run(const ir::Prefetch& /*op*/, const Instruction& /*in*/, Active /*active*/) {}

void Interpreter::run(const ir::Atomic& op, const Instruction& in, Active active) {
  constexpr std::array kUpdates{ir::Binary::add, ir::Binary::min, ir::Binary::max};
  const Pointer start = start_of(op.buffer);
  ShadowBuffer& buffer = *start.buffer;
  const DType dtype = kernel_.dtype_of(op.buffer);
  require_defined(in.operands[0], active, "an address");
  const auto width = static_cast<int>(size_of(kernel_.dtype_of(op.buffer)));
  for (const int thread : active) {
    const Actor actor = order_.actor(thread);
    const int64_t offset = start.offset + offset_of(integer(in.operands[0], thread), width);
    buffer.touch(Access::atomic, offset, width, actor);
    uint64_t* old = registers_.cells(in.results[0], thread);
    *old = buffer.get(offset, width);
    const Taint old_taint = buffer.undefined_at(offset, width, actor).taint;
    registers_.set_taint(in.results[0], thread, 0, old_taint);
    uint64_t updated = 0;
    evaluate(ir::Binary{kUpdates.at(op.op)}, dtype, {&updated, 1}, old,
             registers_.cells(in.operands[1], thread));
    buffer.put(offset, width, updated,
               Undefined::wholly(old_taint ? old_taint : taint(in.operands[1], thread, 0)));
  }
}

void Interpreter::run(const ir::StartCopy& op, const Instruction& in, Active active) {
  require_defined(in.operands[0], active, "an address");
  require_defined(in.operands[2], active, "a mask");
  const auto width = static_cast<int>(size_of(kernel_.dtype_of(op.buffer)));
  const int bytes = width * op.lanes;
  const Pointer to = start_of(op.buffer);
  const Pointer from = start_of(op.source);
  for (const int thread : active) {
    const bool exists = cell(in.operands[2], thread, 0) != 0;
    if (exists) require_defined(in.operands[1], thread, 0, "an address");
    copies_.start(order_.actor(thread),
                  {to.buffer, to.offset + offset_of(integer(in.operands[0], thread), width)},
                  {from.buffer, from.offset + offset_of(integer(in.operands[1], thread), width)},
                  bytes, exists ? bytes : 0);
  }
}

void Interpreter::run(const ir::AwaitCopies& op, const Instruction& /*in*/, Active active) {
  for (const int thread : active) {
    copies_.commit(thread);
    copies_.await(order_.actor(thread), op.pending);
  }
}

}  // namespace assay::sim
