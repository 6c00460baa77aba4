#include "core/sim/ir/interpreter.h"

#include <algorithm>
#include <numeric>

#include "core/base/util/integer.h"
#include "core/sim/attempts.h"
#include "core/sim/fault.h"

namespace assay::sim {
namespace {

constexpr int64_t kTripsForAnyLoop = int64_t{1} << 24;
constexpr int64_t kTripsPerElement = 16;

/// Before any room is made for its threads.
int begin_launch(const Launch& launch, Machine& machine) {
  machine.begin_launch(launch);
  return static_cast<int>(launch.block.count());
}

Pointer resolve_buffer(const ir::Parameter& parameter, uint64_t address, const Machine& machine) {
  const Pointer pointer = machine.resolve(address);
  const int64_t width = size_of(parameter.dtype);
  if (pointer.buffer == nullptr)
    throw Fault(FindingKind::out_of_bounds, "{} points to no buffer", parameter.name);
  if (address % width != 0)
    throw Fault(FindingKind::misaligned, "{} is not aligned to its elements", parameter.name);
  pointer.buffer->refine(static_cast<int>(width));
  return pointer;
}

}  // namespace

Interpreter::Interpreter(const ir::Kernel& kernel, const Launch& launch,
                         std::span<const uint64_t> arguments, Machine& machine)
    : launch_(launch),
      arguments_(arguments),
      kernel_(kernel),
      machine_(machine),
      order_(machine.timeline, machine.graph),
      threads_(begin_launch(launch, machine)),
      registers_(kernel_, threads_),
      everyone_(threads_),
      most_trips_(kTripsForAnyLoop + kTripsPerElement * machine.elements()) {
  std::iota(everyone_.begin(), everyone_.end(), 0);
  for (const ir::Parameter& parameter : kernel_.parameters) {
    const uint64_t word = arguments[globals_.size()];
    globals_.push_back(parameter.is_buffer ? resolve_buffer(parameter, word, machine) : Pointer{});
  }
  // Two parameters may share a buffer, whose cells must suit both before it joins the launch.
  for (Pointer& start : globals_) {
    if (start.buffer != nullptr) start.buffer = &machine.reach(*start.buffer, sizeof(uint64_t));
  }
  for (const ir::SharedBuffer& buffer : kernel_.shared) {
    const BufferLayout layout{{buffer.name, buffer.dtype, {buffer.elements}, BufferRole::scratch},
                              Space::shared};
    shared_.push_back(&machine.reach(machine.variable(layout), layout.grain));
  }
}

void run_launch(const ir::Kernel& kernel, const Launch& launch, std::span<const uint64_t> arguments,
                Machine& machine) {
  const auto make_fork = [&](Machine& fork) {
    return std::make_unique<Interpreter>(kernel, launch, arguments, fork);
  };
  const auto count_steps = [&](std::span<const int64_t> blocks) {
    machine.steps += std::reduce(blocks.begin(), blocks.end());
  };
  attempt_launch(machine, launch, [&](bool keeps_order) {
    Interpreter interpreter(kernel, launch, arguments, machine);
    for (Headway headway{0, 0, launch.grid.count()}; headway.blocks < headway.all_blocks;
         ++headway.blocks) {
      if (headway.is_past_trial() && !std::exchange(keeps_order, true) &&
          may_run_in_parallel(machine, headway)) {
        run_in_parallel(machine, headway, make_fork, count_steps);
        return;
      }
      take_turn(machine, interpreter.shared(),
                [&] { headway.steps += interpreter.run(headway.blocks); });
    }
  });
}

int64_t Interpreter::run(int64_t block) {
  const int64_t before = machine_.steps;
  block_ = launch_.grid.position(block);
  order_.begin(block);
  copies_.clear();
  for (ShadowBuffer* buffer : shared_) buffer->forget();
  run(kernel_.body, everyone_);
  return machine_.steps - before;
}

void Interpreter::run(const ir::Region& region, Active active) {
  machine_.steps += std::ssize(region.instructions) * ceil_div(std::ssize(active), kWarpSize);
  for (const Instruction& instruction : region.instructions) {
    for (const ValueId result : instruction.results) registers_.clear_taints(result);
    std::visit([&](const auto& op) { run(op, instruction, active); }, instruction.operation);
  }
}

void Interpreter::copy_all(std::span<const ValueId> from, std::span<const ValueId> to,
                           Active active) {
  for (size_t i = 0; i < from.size(); ++i) registers_.copy(from[i], to[i], active);
}

void Interpreter::run(const ir::Guard& /*op*/, const Instruction& in, Active active) {
  require_defined(in.operands[0], active, "a branch");
  const auto run_side = [&](size_t side, Active takers) {
    if (takers.empty()) return;
    run(in.regions[side], takers);
    copy_all(in.regions[side].yields, in.results, takers);
  };
  const uint64_t* conditions = registers_.cells(in.operands[0]);
  const auto holds = [&](int thread) { return conditions[thread] != 0; };
  // Most guards cut the threads in two at one place, which needs no new lists.
  if (std::ranges::is_partitioned(active, holds)) {
    const size_t count = std::ranges::partition_point(active, holds) - active.begin();
    run_side(0, active.first(count));
    run_side(1, active.subspan(count));
    return;
  }
  std::array<std::vector<int>, 2> sides;
  for (const int thread : active) sides[holds(thread) ? 0 : 1].push_back(thread);
  run_side(0, sides[0]);
  run_side(1, sides[1]);
}

// Bounds are fixed on entry, so a loop that would not end is known before its first trip.
void Interpreter::require_finite(const Instruction& in, int thread) {
  const int64_t begin = integer(in.operands[0], thread);
  const int64_t end = integer(in.operands[1], thread);
  const int64_t step = integer(in.operands[2], thread);
  if (begin >= end) return;
  const auto fail = [&](std::string_view why) {
    throw Fault(FindingKind::timeout, "{} loops from {} to {} in steps of {}, {}",
                order_.describe(thread), begin, end, step, why);
  };
  if (step <= 0) fail("and never arrives");
  const uint64_t later_trips = (static_cast<uint64_t>(end) - begin - 1) / step;
  if (std::cmp_greater_equal(later_trips, most_trips_)) {
    fail(fmt::format("over the budget of {} trips", most_trips_));
  }
  const auto last = static_cast<int64_t>(begin + later_trips * step);
  if (last > SizeSpec{.dtype = dtype_of(in.operands[0])}.max() - step)
    fail("and its counter overflows");
}

void Interpreter::run(const ir::Fold& /*op*/, const Instruction& in, Active active) {
  for (const ValueId bound : std::span(in.operands).first(3)) {
    require_defined(bound, active, "a loop's range");
  }
  for (const int thread : active) require_finite(in, thread);

  const ir::Region& body = in.regions[0];
  const ValueId counter = body.parameters[0];
  for (const ValueId parameter : body.parameters) registers_.clear_taints(parameter);
  registers_.copy(in.operands[0], counter, active);
  // The results hold the carries between trips, as a body may yield its parameters reordered.
  copy_all(std::span(in.operands).subspan(3), in.results, active);
  std::vector<int> looping(active.begin(), active.end());
  while (true) {
    std::erase_if(looping,
                  [&](int t) { return integer(counter, t) >= integer(in.operands[1], t); });
    if (looping.empty()) return;
    copy_all(in.results, std::span(body.parameters).subspan(1), looping);
    run(body, looping);
    copy_all(body.yields, in.results, looping);
    const uint64_t width_mask = dtype_of(counter) == DType::i32 ? UINT32_MAX : UINT64_MAX;
    for (const int thread : looping) {
      uint64_t& i = *registers_.cells(counter, thread);
      i = (i + *registers_.cells(in.operands[2], thread)) & width_mask;
    }
  }
}

}  // namespace assay::sim
