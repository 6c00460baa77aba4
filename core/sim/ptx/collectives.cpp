#include "core/sim/ptx/collectives.h"

namespace assay::ptx {
namespace {

template <class Pick>
Shares shuffled(const Brought& brought, bool is_upward, Pick pick) {
  const auto field = [](uint32_t bits) { return static_cast<int>(bits % kWarpSize); };
  const Words& picks = brought.operands[1]->low;
  const Words& bounds = brought.operands[2]->low;
  Shares shares;
  std::array<int, kWarpSize> taken;
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const int segment = field(bounds[lane] >> 8);
    const int bound = (lane & segment) | (field(bounds[lane]) & ~segment);
    const int source = pick(lane, field(picks[lane]), segment);
    const bool is_within = is_upward ? source >= bound : source <= bound;
    taken[lane] = is_within ? source : lane;
    shares.results[1][lane] = is_within ? 1 : 0;
    shares.sources[lane] = sim::lane_bit(taken[lane]);
  }
  for (int lane = 0; lane < kWarpSize; ++lane)
    shares.results[0][lane] = brought.operands[0]->low[taken[lane]];
  return shares;
}

/// The same for every lane.
Shares common(Cell value, bool predicate, Lanes sources) {
  Shares shares;
  shares.results[0].fill(static_cast<uint32_t>(value));
  shares.results[1].fill(predicate ? 1 : 0);
  shares.sources.fill(sources);
  return shares;
}

Lanes lanes_holding(const Brought& brought, Cell value, Type type) {
  Lanes found = 0;
  for (int lane = 0; lane < kWarpSize; ++lane)
    found |= (((*brought.operands[0])[lane] ^ value) & type.mask()) == 0 ? sim::kLaneBits[lane] : 0;
  return found & brought.lanes;
}

Cell reduced(const Collective& collective, const Brought& brought) {
  Cell total = (*brought.operands[0])[sim::first_lane(brought.lanes)];
  for (const int lane : EachBit{brought.lanes & (brought.lanes - 1)})
    total = collective.combine(total, (*brought.operands[0])[lane]);
  return total;
}

Shares share(const Collective& collective, const Brought& brought) {
  const Lanes everyone = brought.lanes;
  const int leader = sim::first_lane(everyone);
  const auto like = [&](int lane) {
    return lanes_holding(brought, (*brought.operands[0])[lane], collective.type);
  };
  const auto truth = [&](bool holds) { return common(holds ? 1 : 0, false, everyone); };
  switch (collective.kind) {
    case Collective::shuffle_up:
      return shuffled(brought, true, [](int lane, int n, int) { return lane - n; });
    case Collective::shuffle_down:
      return shuffled(brought, false, [](int lane, int n, int) { return lane + n; });
    case Collective::shuffle_butterfly:
      return shuffled(brought, false, [](int lane, int n, int) { return lane ^ n; });
    case Collective::shuffle_index:
      return shuffled(brought, false, [](int lane, int n, int segment) {
        return (lane & segment) | (n & ~segment);
      });
    case Collective::reduce: return common(reduced(collective, brought), false, everyone);
    case Collective::ballot: return common(lanes_holding(brought, 1, kPredicate), false, everyone);
    case Collective::any: return truth(lanes_holding(brought, 1, kPredicate) != 0);
    case Collective::all: return truth(lanes_holding(brought, 0, kPredicate) == 0);
    case Collective::uniform: return truth(like(leader) == everyone);
    case Collective::match_all:
      return common(like(leader) == everyone ? everyone : 0, like(leader) == everyone, everyone);
    case Collective::match_any: {
      Shares shares = common(0, false, everyone);
      for (const int lane : EachBit{everyone}) shares.results[0][lane] = like(lane);
      return shares;
    }
    default: {
      Shares shares = common(leader, false, 0);
      shares.results[1][leader] = 1;
      return shares;
    }
  }
}

}  // namespace

Shares shares_of(const Collective& collective, const Brought& brought) {
  return sim::vectorized([&] { return share(collective, brought); });
}

}  // namespace assay::ptx
