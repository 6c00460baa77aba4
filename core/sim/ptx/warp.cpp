#include "core/sim/ptx/warp.h"

#include <numeric>

#include "core/base/util/integer.h"
#include "core/sim/fault.h"
#include "core/sim/ptx/passes.h"
#include "core/sim/ptx/shortcomings.h"

namespace assay::ptx {
namespace {

using sim::count_lanes;
using sim::Fault;
using sim::first_lane;
using sim::lane_bit;

constexpr int64_t kStepsInTurn = int64_t{1} << 16;
constexpr int kDeepestCall = 256;
/// A block is given shared memory in multiples of this.
constexpr int64_t kSharedUnitBytes = 128;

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
  polled_ = listened_ = waiting_ = 0;
  has_fenced_products_ = false;
  unfenced_.clear();
  lent_.clear();
  register_count_ = grid_.code.most_registers.value_or(0);
}

void Warp::run() {
  is_polling_ = false;
  if (has(Group::yielded) || has(Group::stalled)) wake();
  if (!has(Group::ready)) return;
  if (!registers_) {
    registers_ = grid_.borrow_registers();
    enter(grid_.kernel_frame(), live_);
  }
  sim::vectorized([this] { run_groups(); });
  if (live_ == 0) grid_.return_registers(std::move(registers_));
}

void Warp::start_turn() { turn_end_ = grid_.steps + kStepsInTurn; }

inline void Warp::run_groups() {
  start_turn();
  while (std::optional<Group> group = take_next()) {
    const bool is_polling = group->op().is_loop_head && (polled_ & group->lanes) != 0;
    const bool is_waiting = group->op().is_loop_head && (waiting_ & group->lanes) != 0;
    if (!is_polling && !is_waiting && grid_.steps < turn_end_) {
      run(*group);
      continue;
    }
    is_polling_ = is_polling_ || is_polling;
    polled_ &= ~group->lanes;
    waiting_ &= ~group->lanes;
    start_turn();
    group->state = is_waiting && !is_polling ? Group::stalled : Group::yielded;
    add(*group);
  }
}

void Warp::wake() {
  for (Group group : std::exchange(groups_, {})) {
    if (group.state <= Group::stalled) group.state = Group::ready;
    add(group);
  }
}

int Warp::busiest_lane() const {
  return first_lane(std::ranges::min(groups_, {}, &Group::state).lanes);
}

void Warp::add(Group group, bool must_join) {
  if (group.lanes == 0) return;
  if (grid_.reconverges || must_join || group.state > Group::yielded) {
    for (Group& other : groups_) {
      if (other.next != group.next || other.frame != group.frame || other.state != group.state)
        continue;
      other.lanes |= group.lanes;
      return;
    }
  }
  groups_.push_back(group);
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
  return (op.is_loop_head && ((polled_ | waiting_) & lanes) != 0) || grid_.steps >= turn_end_ ||
         (!groups_.empty() && has(Group::ready));
}

inline void Warp::run(Group group) {
  const Op* ops = group.frame->routine->ops.data();
  const Arithmetic* arithmetic = group.frame->routine->arithmetic.data();
  while (true) {
    if (arithmetic[group.next].length > 0) {
      const bool is_plain = group.lanes == live_ && group.frame->first_register == 0;
      is_plain ? run_arithmetic<true>(group) : run_arithmetic<false>(group);
    } else if (!run_op(ops[group.next], group)) {
      return;
    }
    if (const Op& next = ops[group.next]; next.is_join && must_pause(next, group.lanes)) break;
  }
  add(group);
}

inline bool Warp::run_op(const Op& op, Group& group) {
  ++grid_.steps;
  if (op.guard && (registers_->undefined_lanes(group.place(*op.guard)) & group.lanes) != 0 &&
      try_skip_choice(group)) [[unlikely]]
    return false;
  if (op.is_counted) grid_.instructions += count_lanes(group.lanes);
  const Lanes lanes = op.guard ? guarded_lanes(op, group) : group.lanes;
  if (lanes == 0) {
    ++group.next;
    return true;
  }
  if (op.touches_product) [[unlikely]]
    note_touch(group);
  if (const auto* branch = std::get_if<Branch>(&op.operation); branch && op.sources.empty()) {
    if (lanes == group.lanes) {
      group.next = branch->targets[0];
      return true;
    }
    add({group.lanes & ~lanes, group.frame, group.next + 1});
    add({lanes, group.frame, branch->targets[0]});
    return false;
  }
  if (const auto* special = std::get_if<ReadSpecial>(&op.operation)) {
    step(*special, op, group, lanes);
  } else if (const auto* load = std::get_if<Load>(&op.operation)) {
    step(*load, op, group, lanes);
  } else if (!dispatch(op, group, lanes)) {
    return false;
  }
  ++group.next;
  return true;
}

bool Warp::dispatch(const Op& op, Group& group, Lanes lanes) {
  return std::visit([&](const auto& operation) { return this->step(operation, op, group, lanes); },
                    op.operation);
}

template <bool IsPlain>
void Warp::run_arithmetic(Group& group) {
  const Arithmetic* first = &group.frame->routine->arithmetic[group.next];
  const Lanes lanes = group.lanes;
  const bool is_masked = !IsPlain && lanes != live_;
  grid_.steps += first->length;
  grid_.instructions += int64_t{first->instructions} * count_lanes(lanes);
  WarpRegisters::Slot* constants = registers_->slots();
  WarpRegisters::Slot* own = constants + (IsPlain ? 0 : group.frame->first_register);
  Inputs in{.lanes = lanes};
  for (const Arithmetic& op : std::span(first, first->length)) {
    Lanes undefined_lanes = 0;
    for (size_t i = 0; i < op.sources.size(); ++i) {
      const WarpRegisters::Slot& source = (op.sources[i] < 0 ? constants : own)[op.sources[i]];
      in.rows[i] = source.row;
      undefined_lanes |= source.undefined;
    }
    if ((undefined_lanes & lanes) != 0) {
      compute_with_undefined({lanes, group.frame, group.next + static_cast<int>(&op - first)}, in);
      continue;
    }
    WarpRegisters::Slot& result = own[op.result];
    result.undefined &= ~lanes;
    if (!is_masked) {
      op.call(op.work, in, *result.row);
      continue;
    }
    Row values;
    op.call(op.work, in, values);
    sim::blend(result.row->low, values.low, lanes);
    if (op.is_wide) sim::blend(result.row->high, values.high, lanes);
  }
  group.next += first->length;
}

void Warp::assign(Ref place, const Words& values, Lanes lanes) {
  Row& cells = registers_->define(place, lanes);
  sim::vectorized([&] { sim::blend(cells.low, values, lanes); });
}

void Warp::assign(Ref place, const Row& values, Lanes lanes) {
  Row& cells = registers_->define(place, lanes);
  sim::vectorized([&] {
    if (lanes == live_) {
      cells = values;
    } else {
      sim::blend(cells.low, values.low, lanes);
      sim::blend(cells.high, values.high, lanes);
    }
  });
}

bool Warp::stall(Group group) {
  group.state = Group::stalled;
  add(group);
  return false;
}

void Warp::end_threads(const Group& group, Lanes lanes) {
  live_ &= ~lanes;
  block_.visitors.note_exit(group.site());
  if (grid_.has_cluster_barrier) block_.cluster.barrier.leave(block_.rank, index_, lanes);
  if (live_ == 0) block_.spare_registers += register_count_;
  meet_where_complete();
}

Undefined Warp::undefined(const Group& group, Ref ref, int lane) const {
  return registers_->undefined(group.place(ref), thread_of(lane), group.site());
}

void Warp::report_undefined(const Group& group, Ref ref, int lane, std::string_view use) const {
  grid_.machine.report_undefined(
      [&] { return fmt::format("{}{} in {}", use, at(group), describe(lane)); },
      undefined(group, ref, lane).taint);
}

// Functions such as log and tanh branch on their argument, which may be a value that nobody wants.
bool Warp::try_skip_choice(const Group& group) {
  const Routine& routine = *group.frame->routine;
  const std::optional<Choice> choice = choice_at(routine, group.next);
  if (!choice) return false;
  const Ref guard = *group.op().guard;
  const Lanes lanes = registers_->undefined_lanes(group.place(guard)) & group.lanes;
  Taints taints{};
  for (const int lane : EachBit{lanes}) taints[lane] = undefined(group, guard, lane).taint;
  for (const Ref result : choice->results) {
    const Row bits = Row::of(Type{.bits = routine.registers[result]}.mask());
    registers_->define(group.place(result), lanes);
    registers_->set_undefined(group.place(result), lanes, bits, taints);
  }
  add({group.lanes & ~lanes, group.frame, group.next});
  add({lanes, group.frame, choice->end});
  return true;
}

Lanes Warp::guarded_lanes(const Op& op, const Group& group) const {
  require_defined(group, *op.guard, group.lanes, "a branch");
  const Row& predicate = (*registers_)[group.place(*op.guard)];
  const Lanes holds = sim::lanes_where(predicate.low);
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
    compute_with_undefined(group, in);
    return true;
  }
  assign(group.place(op.results[0]), compute.formula(in), lanes);
  return true;
}

void Warp::compute_with_undefined(const Group& group, const Inputs& in) {
  const Op& op = group.op();
  const auto& compute = std::get<Compute>(op.operation);
  if (compute.moves && registers_->has_holds() && try_move_held(group, in)) return;
  std::array<Row, 4> all;
  const std::span operands = std::span(all).first(op.sources.size());
  Taints taints{};
  for (size_t i = operands.size(); i-- > 0;) {
    const Ref place = group.place(op.sources[i]);
    operands[i] = {};
    registers_->read_undefined(place, in.lanes & registers_->undefined_lanes(place), thread_of(0),
                               group.site(), operands[i], taints);
  }
  Row bits = spread_undefined(compute, in, operands);
  const Row width = Row::of(Type{.bits = group.frame->routine->registers[op.results[0]]}.mask());
  for (int lane = 0; lane < kWarpSize; ++lane) {
    bits.low[lane] &= width.low[lane];
    bits.high[lane] &= width.high[lane];
  }
  const Ref result = group.place(op.results[0]);
  assign(result, compute.formula(in), in.lanes);
  registers_->set_undefined(result, in.lanes, bits, taints);
}

// A compiler copies accumulators from one register to another, as at the end of a loop.
bool Warp::try_move_held(const Group& group, const Inputs& in) {
  const Op& op = group.op();
  std::array<WarpRegisters::Hold, 4> holds;
  WarpRegisters::Hold moved;
  for (size_t i = 0; i < op.sources.size(); ++i) {
    holds[i] = registers_->release(group.place(op.sources[i]));
    if (const Lanes lanes = holds[i].lanes & in.lanes; lanes != 0 && holds[i].group >= moved.group)
      moved = {moved.lanes | lanes, holds[i].group, holds[i].site};
  }
  if (Group own = group; moved.lanes != 0) step(std::get<Compute>(op.operation), op, own, in.lanes);
  for (size_t i = 0; i < op.sources.size(); ++i)
    registers_->hold(group.place(op.sources[i]), holds[i]);
  registers_->hold(group.place(op.results[0]), moved);
  return moved.lanes != 0;
}

bool Warp::step(const Lack& lack, const Op& /*op*/, Group& /*group*/, Lanes /*lanes*/) const {
  throw lacking_all(grid_.code.lacking, lack.feature, lack.place);
}

bool Warp::step(const ReadSpecial& special, const Op& op, Group& group, Lanes lanes) {
  static constexpr Words kLaneNumbers = [] {
    Words numbers{};
    std::iota(numbers.begin(), numbers.end(), 0);
    return numbers;
  }();
  const Words* own = special.kind == ReadSpecial::lane ? &kLaneNumbers : nullptr;
  if (special.kind == ReadSpecial::thread) own = &grid_.thread_positions(index_, special.index);
  const Cell common = own != nullptr ? 0 : special_value(special, group);
  Row values = Row::of(common);
  if (own != nullptr) values.low = *own;
  Row& cells = registers_->define(group.place(op.results[0]), lanes);
  sim::blend(cells.low, values.low, lanes);
  sim::blend(cells.high, values.high, lanes);
  return true;
}

Cell Warp::special_value(const ReadSpecial& special, const Group& group) const {
  const auto dim = static_cast<Dim>(special.index);
  switch (special.kind) {
    case ReadSpecial::threads: return grid_.launch.block[dim];
    case ReadSpecial::block: return block_.position[dim];
    case ReadSpecial::blocks: return grid_.launch.grid[dim];
    case ReadSpecial::cluster: return block_.position[dim] / grid_.cluster[dim];
    case ReadSpecial::clusters: return grid_.launch.grid[dim] / grid_.cluster[dim];
    case ReadSpecial::block_in_cluster: return block_.position[dim] % grid_.cluster[dim];
    case ReadSpecial::blocks_in_cluster: return grid_.cluster[dim];
    case ReadSpecial::rank_in_cluster: return block_.rank;
    case ReadSpecial::cluster_size: return grid_.cluster.count();
    case ReadSpecial::is_explicit_cluster:
      return grid_.attributes.cluster || grid_.code.required_cluster ? 1 : 0;
    case ReadSpecial::grid_barrier:
      return static_cast<uint32_t>(grid_.barrier_address >> (special.index == 1 ? 32 : 0));
    case ReadSpecial::warp: return index_;
    case ReadSpecial::processors: return grid_.machine.architecture.processors;
    case ReadSpecial::warps_per_processor:
      return grid_.machine.architecture.threads_per_processor / kWarpSize;
    case ReadSpecial::processor:
      return block_.order.block() % grid_.machine.architecture.processors;
    case ReadSpecial::clock: return grid_.steps;
    case ReadSpecial::dynamic_bytes: return grid_.launch.shared_bytes;
    case ReadSpecial::shared_bytes: return round_up(grid_.shared_bytes(), kSharedUnitBytes);
    case ReadSpecial::active_lanes: return group.lanes;
    default: return near_address(Space::local, group.frame->first_local + special.index);
  }
}

// Only a branch through a table comes here.
bool Warp::step(const Branch& branch, const Op& op, Group& group, Lanes lanes) {
  add({group.lanes & ~lanes, group.frame, group.next + 1});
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
    end_threads(group, lanes);
    return false;
  }
  Group caller{lanes, group.frame->caller, group.frame->call};
  for (size_t i = 0; const Ref result : group.frame->routine->results)
    registers_->copy(group.place(result), caller.place(caller.op().results[i++]), lanes);
  ++caller.next;
  add(caller);
  return false;
}

bool Warp::step(const Exit& /*ending*/, const Op& /*op*/, Group& group, Lanes lanes) {
  end_threads(group, lanes);
  return false;
}

}  // namespace assay::ptx
