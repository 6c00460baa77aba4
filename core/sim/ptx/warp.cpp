#include "core/sim/ptx/warp.h"

#include "core/base/util/integer.h"
#include "core/sim/fault.h"

namespace assay::ptx {
namespace {

using sim::Fault;
using sim::first_lane;
using sim::lane_bit;

constexpr int64_t kStepsInTurn = int64_t{1} << 16;
constexpr int kDeepestCall = 256;
/// A block is given shared memory in multiples of this.
constexpr int64_t kSharedUnitBytes = 128;

/// Without the instruction for it, popcount is slow.
constexpr int count_lanes(Lanes lanes) {
  return lanes == sim::kAllLanes ? kWarpSize : std::popcount(lanes);
}

Lanes lanes_with(const Row& row, Lanes among, Cell value) {
  Lanes found = 0;
  for (const int lane : EachBit{among}) found |= row[lane] == value ? lane_bit(lane) : 0;
  return found;
}

}  // namespace

void Warp::start() {
  const int64_t threads = std::min<int64_t>(grid_.launch.block.count() - thread_of(0), kWarpSize);
  live_ = sim::kAllLanes >> (kWarpSize - threads);
  groups_ = {{live_, grid_.kernel_frame()}};
  polled_ = 0;
}

void Warp::run() {
  if (!has(Group::ready)) return;
  if (!registers_) {
    registers_ = grid_.borrow_registers();
    enter(grid_.kernel_frame(), live_);
  }
  turn_end_ = grid_.steps + kStepsInTurn;
  while (std::optional<Group> group = take_next()) {
    const bool is_polling = group->op().is_loop_head && (polled_ & group->lanes) != 0;
    if (!is_polling && grid_.steps < turn_end_) {
      run(*group);
      continue;
    }
    is_polling_ = is_polling_ || is_polling;
    polled_ &= ~group->lanes;
    turn_end_ = grid_.steps + kStepsInTurn;
    group->state = Group::yielded;
    add(*group);
  }
  if (live_ == 0) grid_.return_registers(std::move(registers_));
}

void Warp::wake() {
  is_polling_ = false;
  if (!has(Group::yielded)) return;
  for (Group group : std::exchange(groups_, {})) {
    if (group.state == Group::yielded) group.state = Group::ready;
    add(group);
  }
}

int Warp::busiest_lane() const {
  return first_lane(std::ranges::min(groups_, {}, &Group::state).lanes);
}

void Warp::add(Group group, bool must_join) {
  if (group.lanes == 0) return;
  const auto same = std::ranges::find_if(groups_, [&](const Group& other) {
    return other.next == group.next && other.frame == group.frame && other.state == group.state;
  });
  if (same == groups_.end() ||
      (!grid_.reconverges && !must_join && group.state <= Group::yielded)) {
    groups_.push_back(group);
  } else {
    same->lanes |= group.lanes;
  }
}

std::optional<Group> Warp::take_next() {
  const auto first = std::ranges::min_element(groups_, {}, [](const Group& group) {
    return std::tuple(group.state, -group.frame->depth, group.op().rank);
  });
  if (first == groups_.end() || first->state != Group::ready) return std::nullopt;
  const Group group = *first;
  groups_.erase(first);
  return group;
}

bool Warp::must_pause(const Op& op, Lanes lanes) const {
  return (op.is_loop_head && (polled_ & lanes) != 0) || grid_.steps >= turn_end_ ||
         (!groups_.empty() && has(Group::ready));
}

void Warp::run(Group group) {
  const Op* ops = group.frame->routine->ops.data();
  while (true) {
    const Op& op = ops[group.next];
    ++grid_.steps;
    if (op.is_counted) grid_.instructions += count_lanes(group.lanes);
    const Lanes lanes = op.guard ? guarded_lanes(group) : group.lanes;
    const auto run_it = [&](const auto& operation) { return step(operation, op, group, lanes); };
    if (lanes != 0 && !std::visit(run_it, op.operation)) return;
    if (const Op& next = ops[++group.next]; next.is_join && must_pause(next, group.lanes)) {
      add(group);
      return;
    }
  }
}

void Warp::end_threads(Lanes lanes) {
  live_ &= ~lanes;
  meet_where_complete();
}

Undefined Warp::undefined(const Group& group, Ref ref, int lane) const {
  return registers_->undefined(group.place(ref), thread_of(lane), group.site());
}

void Warp::require_defined(const Group& group, Ref ref, Lanes lanes, std::string_view use) const {
  const Lanes undefined_lanes = registers_->undefined_lanes(group.place(ref)) & lanes;
  if (undefined_lanes == 0) return;
  const int lane = first_lane(undefined_lanes);
  grid_.machine.report_undefined(
      [&] { return fmt::format("{}{} in {}", use, at(group), describe(lane)); },
      undefined(group, ref, lane).taint);
}

Lanes Warp::guarded_lanes(const Group& group) const {
  const Op& op = group.op();
  require_defined(group, *op.guard, group.lanes, "a branch");
  const Row& predicate = (*registers_)[group.place(*op.guard)];
  Cell any = 0;
  Cell all = 1;
  for (const Cell cell : predicate) {
    any |= cell;
    all &= cell;
  }
  Lanes holds = all != 0 ? sim::kAllLanes : 0;
  for (int lane = 0; (any & 1) != all && lane < kWarpSize; ++lane)
    holds |= static_cast<Lanes>(predicate[lane] & 1) << lane;
  return group.lanes & (op.is_guard_negated ? ~holds : holds);
}

bool Warp::step(const Compute& compute, const Op& op, Group& group, Lanes lanes) {
  Inputs in{.lanes = lanes};
  Lanes undefined_lanes = 0;
  for (size_t i = 0; const Ref source : op.sources) {
    in.rows[i++] = &(*registers_)[group.place(source)];
    undefined_lanes |= registers_->undefined_lanes(group.place(source));
  }
  if ((undefined_lanes & lanes) != 0) {
    compute_with_undefined(compute, group, in);
    return true;
  }
  assign(group.place(op.results[0]), compute.formula(in), lanes);
  return true;
}

void Warp::compute_with_undefined(const Compute& compute, const Group& group, const Inputs& in) {
  const Op& op = group.op();
  std::array<Row, 4> operands{};
  std::array<Taint, kWarpSize> taints{};
  for (size_t i = op.sources.size(); i-- > 0;) {
    for (const int lane :
         EachBit{in.lanes & registers_->undefined_lanes(group.place(op.sources[i]))}) {
      const Undefined found = undefined(group, op.sources[i], lane);
      operands[i][lane] = found.bits;
      taints[lane] = found.taint;
    }
  }
  const Row bits = spread_undefined(compute, in, std::span(operands).first(op.sources.size()));
  const Row values = compute.formula(in);
  const Ref result = group.place(op.results[0]);
  const Cell width = Type{.bits = group.frame->routine->registers[op.results[0]]}.mask();
  assign(result, values, in.lanes);
  for (const int lane : EachBit{in.lanes})
    registers_->set_undefined(result, lane, {bits[lane] & width, taints[lane]});
}

bool Warp::step(const ReadSpecial& special, const Op& op, Group& group, Lanes lanes) {
  Row& cells = registers_->define(group.place(op.results[0]), lanes);
  const bool varies = special.kind == ReadSpecial::thread || special.kind == ReadSpecial::lane;
  const Cell common = special_value(special, group, first_lane(lanes));
  for (const int lane : EachBit{lanes})
    cells[lane] = varies ? special_value(special, group, lane) : common;
  return true;
}

Cell Warp::special_value(const ReadSpecial& special, const Group& group, int lane) const {
  const auto dim = static_cast<Dim>(special.index);
  switch (special.kind) {
    case ReadSpecial::thread: return grid_.thread_position(thread_of(lane))[dim];
    case ReadSpecial::threads: return grid_.launch.block[dim];
    case ReadSpecial::block: return block_.position[dim];
    case ReadSpecial::blocks: return grid_.launch.grid[dim];
    case ReadSpecial::lane: return lane;
    case ReadSpecial::warp: return index_;
    case ReadSpecial::processor:
      return block_.order.block() % grid_.machine.architecture.processors;
    case ReadSpecial::clock: return grid_.steps;
    case ReadSpecial::dynamic_bytes: return grid_.launch.shared_bytes;
    case ReadSpecial::shared_bytes: return round_up(grid_.shared_bytes(), kSharedUnitBytes);
    case ReadSpecial::active_lanes: return group.lanes;
    default: return near_address(Space::local, group.frame->first_local + special.index);
  }
}

bool Warp::step(const Branch& branch, const Op& op, Group& group, Lanes lanes) {
  if (op.sources.empty() && lanes == group.lanes) {
    group.next = branch.targets[0] - 1;
    return true;
  }
  add({group.lanes & ~lanes, group.frame, group.next + 1});
  if (op.sources.empty()) {
    add({lanes, group.frame, branch.targets[0]});
    return false;
  }
  require_defined(group, op.sources[0], lanes, "a branch");
  for (Lanes taken = 0; lanes != 0; lanes &= ~taken) {
    const Cell choice = source(group, 0)[first_lane(lanes)];
    taken = lanes_with(source(group, 0), lanes, choice);
    if ((choice & UINT32_MAX) >= branch.targets.size())
      throw Fault(FindingKind::crash, "{} jumps past the end of a table{}",
                  describe(first_lane(lanes)), at(group));
    add({taken, group.frame, branch.targets[choice & UINT32_MAX]}, true);
  }
  return false;
}

bool Warp::step(const Call& /*call*/, const Op& op, Group& group, Lanes lanes) {
  require_defined(group, op.sources[0], lanes, "a call");
  for (Lanes taken = 0; lanes != 0; lanes &= ~taken) {
    const Cell address = source(group, 0)[first_lane(lanes)];
    taken = lanes_with(source(group, 0), lanes, address);
    const auto fail = [&](std::string_view how) {
      throw Fault(FindingKind::crash, "{} {}{}", describe(first_lane(taken)), how, at(group));
    };
    const auto found = grid_.code.callees.find(address);
    if (found == grid_.code.callees.end() || found->second == 0)
      fail("calls what is not a function");
    const Routine& callee = grid_.code.routines[found->second];
    if (callee.parameters.size() + 1 != op.sources.size() ||
        callee.results.size() != op.results.size())
      fail("calls a function of another type");
    if (group.frame->depth == kDeepestCall) fail("overflows its stack");
    const Group called{taken, grid_.frame_for(group.frame, group.next, callee)};
    enter(called.frame, taken);
    for (size_t i = 0; i < callee.parameters.size(); ++i)
      registers_->copy(group.place(op.sources[i + 1]), called.place(callee.parameters[i]), taken);
    add(called);
  }
  return false;
}

void Warp::enter(const Frame* frame, Lanes lanes) {
  registers_->forget(frame->first_register, frame->routine->registers.size(), lanes);
  for (const Ref ref : frame->routine->zeroed) assign(frame->first_register + ref, Row{}, lanes);
  for (size_t i = 0; i < frame->routine->locals.size(); ++i) {
    ShadowBuffer& buffer = *block_.memory.local(frame->first_local + i);
    for (const int lane : EachBit{lanes}) buffer.forget(thread_of(lane));
  }
}

bool Warp::step(const Return& /*ending*/, const Op& /*op*/, Group& group, Lanes lanes) {
  if (!group.frame->caller) {
    end_threads(lanes);
    return false;
  }
  Group caller{lanes, group.frame->caller, group.frame->call};
  for (size_t i = 0; const Ref result : group.frame->routine->results)
    registers_->copy(group.place(result), caller.place(caller.op().results[i++]), lanes);
  ++caller.next;
  add(caller);
  return false;
}

bool Warp::step(const Exit& /*ending*/, const Op& /*op*/, Group& /*group*/, Lanes lanes) {
  end_threads(lanes);
  return false;
}

}  // namespace assay::ptx
