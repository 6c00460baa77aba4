#include "core/sim/ptx/warp_registers.h"

#include <ranges>

namespace assay::ptx {
namespace {

/// Tries each operand's undefined bits as all zeros and as all ones.
Row bits_that_vary(const Formula& formula, const Inputs& in, std::span<const Row> undefined) {
  uint32_t doubtful = 0;
  for (size_t i = 0; i < undefined.size(); ++i) doubtful |= undefined[i] != Row{} ? 1U << i : 0;
  const Row first = formula(in);
  Row varying{};
  for (uint32_t ones = 0; ones <= doubtful; ++ones) {
    if ((ones & ~doubtful) != 0) continue;
    std::array<Row, 4> rows;
    Inputs tried = in;
    for (const int i : EachBit{doubtful}) {
      const Cell fill = sim::has_lane(ones, i) ? ~Cell{0} : 0;
      for (int lane = 0; lane < kWarpSize; ++lane)
        rows[i].set(lane,
                    ((*in.rows[i])[lane] & ~undefined[i][lane]) | (fill & undefined[i][lane]));
      tried.rows[i] = &rows[i];
    }
    const Row other = formula(tried);
    for (const int lane : EachBit{in.lanes})
      varying.set(lane, varying[lane] | (other[lane] ^ first[lane]));
  }
  return varying;
}

Cell spread_bits(Cell bits, Spread spread) {
  const auto all_of = [=](Cell part) { return (bits & part) != 0 ? part : 0; };
  switch (spread) {
    case Spread::whole: return all_of(~Cell{0});
    case Spread::halves: return all_of(0xffff) | all_of(0xffff0000);
    case Spread::upward: return bits | -bits;
    default: return bits;
  }
}

}  // namespace

WarpRegisters::WarpRegisters(std::vector<Row>& constants) {
  for (Row& constant : std::views::reverse(constants)) all_slots_.push_back({&constant});
  slots_ = all_slots_.data() + constants.size();
}

void WarpRegisters::forget(Ref first, size_t count, Lanes lanes) {
  if (rows_.size() < first + count) {
    const size_t constants = all_slots_.size() - rows_.size();
    rows_.resize(first + count);
    all_slots_.resize(constants + rows_.size());
    slots_ = &all_slots_[constants];
    for (size_t i = 0; i < rows_.size(); ++i) slots_[i].row = &rows_[i];
  }
  for (Slot& slot : std::span(slots_ + first, count)) {
    slot.undefined |= lanes;
    slot.traced &= ~lanes;
  }
}

Undefined WarpRegisters::undefined(Ref ref, int thread, Site site) const {
  const int lane = thread % kWarpSize;
  if (!sim::has_lane(undefined_lanes(ref), lane)) return {};
  if (sim::has_lane(slots_[ref].traced, lane)) return traces_.at(ref)[lane];
  return Undefined::wholly(Taint::of(Taint::unwritten_register, thread, site));
}

void WarpRegisters::set_undefined(Ref ref, int lane, const Undefined& undefined) {
  if (!undefined) return;
  slots_[ref].undefined |= sim::lane_bit(lane);
  slots_[ref].traced |= sim::lane_bit(lane);
  traces_[ref][lane] = undefined;
}

void WarpRegisters::copy(Ref from, Ref to, Lanes lanes) {
  forget(to, 1, lanes);
  Row& cells = define(to, lanes & ~undefined_lanes(from));
  for (const int lane : EachBit{lanes}) cells.set(lane, (*this)[from][lane]);
  for (const int lane : EachBit{lanes & slots_[from].undefined & slots_[from].traced})
    set_undefined(to, lane, Undefined(traces_.at(from)[lane]));
}

Row spread_undefined(const Compute& compute, const Inputs& in, std::span<const Row> undefined) {
  if (compute.spread == Spread::bitwise) return bits_that_vary(compute.formula, in, undefined);
  Row bits{};
  for (const int lane : EachBit{in.lanes}) {
    Cell any = 0;
    for (const Row& operand : undefined) any |= operand[lane];
    bits.set(lane, spread_bits(any, compute.spread));
  }
  return bits;
}

}  // namespace assay::ptx
