#include "core/sim/ptx/collectives.h"

namespace assay::ptx {
namespace {

Share shuffled(Collective::Kind kind, const Brought& brought, int lane) {
  const auto field = [](Cell bits) { return static_cast<int>(bits % kWarpSize); };
  const int distance = field(brought.operands[1][lane]);
  const int segment = field(brought.operands[2][lane] >> 8);
  const int first = lane & segment;
  const int bound = first | (field(brought.operands[2][lane]) & ~segment);
  const std::array wanted{lane - distance, lane + distance, lane ^ distance,
                          first | (distance & ~segment)};
  const int source = wanted[kind - Collective::shuffle_up];
  const bool is_within = kind == Collective::shuffle_up ? source >= bound : source <= bound;
  const int taken = is_within ? source : lane;
  const bool is_there = sim::has_lane(brought.lanes, taken);
  return {is_there ? brought.operands[0][taken] : 0, is_within, sim::lane_bit(taken)};
}

Lanes lanes_holding(const Brought& brought, Cell value, Type type) {
  Lanes found = 0;
  for (const int lane : EachBit{brought.lanes})
    found |= ((brought.operands[0][lane] ^ value) & type.mask()) == 0 ? sim::lane_bit(lane) : 0;
  return found;
}

Cell reduced(const Collective& collective, const Brought& brought) {
  Cell total = brought.operands[0][sim::first_lane(brought.lanes)];
  for (const int lane : EachBit{brought.lanes & (brought.lanes - 1)})
    total = collective.combine(total, brought.operands[0][lane]);
  return total;
}

}  // namespace

Share share_of(const Collective& collective, const Brought& brought, int lane) {
  if (collective.kind >= Collective::shuffle_up) return shuffled(collective.kind, brought, lane);
  const Lanes everyone = brought.lanes;
  const int leader = sim::first_lane(everyone);
  if (collective.kind == Collective::elect) return {static_cast<Cell>(leader), lane == leader};
  if (collective.kind == Collective::reduce) return {reduced(collective, brought), false, everyone};
  const bool is_vote = collective.kind <= Collective::any;
  const Lanes alike =
      lanes_holding(brought, is_vote ? 1 : brought.operands[0][lane], collective.type);
  switch (collective.kind) {
    case Collective::any: return {alike != 0 ? 1U : 0U, false, everyone};
    case Collective::all:
    case Collective::uniform: return {alike == everyone ? 1U : 0U, false, everyone};
    case Collective::match_all:
      return {alike == everyone ? everyone : 0, alike == everyone, everyone};
    default: return {alike, false, everyone};
  }
}

}  // namespace assay::ptx
