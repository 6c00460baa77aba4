#include "core/sim/ptx/warp_registers.h"

#include <ranges>

namespace assay::ptx {
namespace {

constexpr std::array kHalves{&Row::low, &Row::high};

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
      const uint32_t fill = sim::has_lane(ones, i) ? ~0U : 0;
      for (const auto half : kHalves) {
        for (int lane = 0; lane < kWarpSize; ++lane) {
          const uint32_t bits = (undefined[i].*half)[lane];
          (rows[i].*half)[lane] = ((in.rows[i]->*half)[lane] & ~bits) | (fill & bits);
        }
      }
      tried.rows[i] = &rows[i];
    }
    const Row other = formula(tried);
    for (const auto half : kHalves) {
      for (int lane = 0; lane < kWarpSize; ++lane)
        (varying.*half)[lane] |= (other.*half)[lane] ^ (first.*half)[lane];
    }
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
    traces_.resize(rows_.size());
    all_slots_.resize(constants + rows_.size());
    slots_ = &all_slots_[constants];
    for (size_t i = 0; i < rows_.size(); ++i) slots_[i].row = &rows_[i];
  }
  for (Slot& slot : std::span(slots_ + first, count)) {
    slot.undefined |= lanes;
    slot.traced &= ~lanes;
  }
  for (const Ref ref : held_) {
    if (ref >= first && std::cmp_less(ref - first, count)) holds_[ref].hold.lanes &= ~lanes;
  }
}

void WarpRegisters::hold(Ref ref, const Hold& hold) {
  if (hold.lanes == 0) return;
  holds_.resize(rows_.size());
  const Lanes lanes = hold.lanes | release(ref).lanes;
  if (!holds_[ref].is_listed) held_.push_back(ref);
  Slot& slot = slots_[ref];
  holds_[ref] = {{lanes, hold.group, hold.site}, slot.undefined, slot.traced, true};
  slot.undefined |= lanes;
  slot.traced &= ~lanes;
}

WarpRegisters::Hold WarpRegisters::release(Ref ref) {
  if (ref < 0 || ref >= std::ssize(holds_)) return {};
  Held& held = holds_[ref];
  Slot& slot = slots_[ref];
  // The lanes that have been written since are no longer held.
  const Lanes lanes = std::exchange(held.hold.lanes, 0) & slot.undefined & ~slot.traced;
  slot.undefined &= ~lanes | held.undefined;
  slot.traced |= lanes & held.traced;
  return {lanes, held.hold.group, held.hold.site};
}

void WarpRegisters::release_groups_before(int64_t group) {
  std::erase_if(held_, [&](Ref ref) {
    Held& held = holds_[ref];
    if (held.hold.group < group) release(ref);
    held.is_listed = held.hold.lanes != 0;
    return !held.is_listed;
  });
}

Taint WarpRegisters::taint_of_untraced(Ref ref, int thread, Site site) const {
  if (ref < std::ssize(holds_) && sim::has_lane(holds_[ref].hold.lanes, thread % kWarpSize))
    return Taint::of(Taint::unawaited_product, thread, site, holds_[ref].hold.site);
  return Taint::of(Taint::unwritten_register, thread, site);
}

Undefined WarpRegisters::undefined(Ref ref, int thread, Site site) const {
  const int lane = thread % kWarpSize;
  if (!sim::has_lane(undefined_lanes(ref), lane)) return {};
  if (sim::has_lane(slots_[ref].traced, lane))
    return {traces_[ref]->bits[lane], traces_[ref]->taints[lane]};
  return Undefined::wholly(taint_of_untraced(ref, thread, site));
}

void WarpRegisters::set_undefined(Ref ref, int lane, const Undefined& undefined) {
  if (!undefined) return;
  slots_[ref].undefined |= sim::lane_bit(lane);
  slots_[ref].traced |= sim::lane_bit(lane);
  Trace& trace = trace_of(ref);
  trace.bits.set(lane, undefined.bits);
  trace.taints[lane] = undefined.taint;
}

void WarpRegisters::read_undefined(Ref ref, Lanes lanes, int first_thread, Site site, Row& bits,
                                   Taints& taints) const {
  const Lanes traced = lanes & slots_[ref].traced;
  for (const int lane : EachBit{lanes & ~traced}) {
    bits.set(lane, ~Cell{0});
    taints[lane] = taint_of_untraced(ref, first_thread + lane, site);
  }
  if (traced == 0) return;
  const Trace& trace = *traces_[ref];
  sim::blend(bits.low, trace.bits.low, traced);
  sim::blend(bits.high, trace.bits.high, traced);
  for (const int lane : EachBit{traced}) taints[lane] = trace.taints[lane];
}

void WarpRegisters::set_undefined(Ref ref, Lanes lanes, const Row& bits, const Taints& taints) {
  Lanes lacking = 0;
  for (int lane = 0; lane < kWarpSize; ++lane)
    lacking |= (bits.low[lane] | bits.high[lane]) != 0 ? sim::kLaneBits[lane] : 0;
  lacking &= lanes;
  if (lacking == 0) return;
  slots_[ref].undefined |= lacking;
  slots_[ref].traced |= lacking;
  Trace& trace = trace_of(ref);
  sim::blend(trace.bits.low, bits.low, lacking);
  sim::blend(trace.bits.high, bits.high, lacking);
  for (const int lane : EachBit{lacking}) trace.taints[lane] = taints[lane];
}

WarpRegisters::Trace& WarpRegisters::trace_of(Ref ref) {
  if (!traces_[ref]) traces_[ref] = std::make_unique<Trace>();
  return *traces_[ref];
}

void WarpRegisters::copy(Ref from, Ref to, Lanes lanes) {
  // ptxas waits for a product before a call.
  release(from);
  forget(to, 1, lanes);
  Row& cells = define(to, lanes & ~undefined_lanes(from));
  for (const int lane : EachBit{lanes}) cells.set(lane, (*this)[from][lane]);
  for (const int lane : EachBit{lanes & slots_[from].undefined & slots_[from].traced})
    set_undefined(to, lane, {traces_[from]->bits[lane], traces_[from]->taints[lane]});
}

Row spread_undefined(const Compute& compute, const Inputs& in, std::span<const Row> undefined) {
  if (compute.spread == Spread::bitwise) return bits_that_vary(compute.formula, in, undefined);
  if (compute.spread == Spread::copy) return undefined[0];
  Row bits{};
  for (const int lane : EachBit{in.lanes}) {
    Cell any = 0;
    for (const Row& operand : undefined) any |= operand[lane];
    bits.set(lane, spread_bits(any, compute.spread));
  }
  return bits;
}

}  // namespace assay::ptx
