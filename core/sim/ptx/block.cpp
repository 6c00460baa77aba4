#include "core/sim/ptx/block.h"

#include "core/base/util/integer.h"
#include "core/sim/fault.h"

namespace assay::ptx {

Block::Block(Grid& grid, ClusterState& cluster, size_t resident)
    : grid_(grid), shared_(grid, cluster, resident) {
  for (int warp = 0; warp < ceil_div(grid.launch.block.count(), kWarpSize); ++warp)
    warps_.emplace_back(grid, shared_, warp);
}

void Block::start(int64_t cluster_index) {
  shared_.start(grid_, cluster_index);
  for (Warp& warp : warps_) warp.start();
  live_ = sim::kAllLanes >> (sim::kMostWarps - warps_.size());
  barriers_ = {};
  steps_ = 0;
}

Block::Pause Block::run(int64_t most_steps) {
  // A thread that waits may also write, as one that counts its tries does.
  constexpr int kMostIdleRounds = 8;
  constexpr int kMostPollingRounds = 4096;
  int idle_rounds = 0;
  for (int polling_rounds = 0; polling_rounds < kMostPollingRounds;) {
    const int64_t signals = grid_.signals;
    run_round();
    if (live_ == 0) {
      shared_.visitors.close();
      return ended;
    }
    const auto any_has = [&](Group::State state) {
      return std::ranges::any_of(warps_, [&](const Warp& warp) { return warp.has(state); });
    };
    if (!any_has(Group::ready) && !any_has(Group::yielded)) {
      if (!any_has(Group::stalled)) fail_deadlock();
      if (grid_.signals == signals) return stalled;
    }
    if (steps_ > most_steps) fail_endless(fmt::format("after {} steps of its block", most_steps));
    if (std::exchange(shared_.gives_way, false)) return tired;
    const bool is_polling = std::ranges::any_of(warps_, &Warp::is_polling);
    polling_rounds += is_polling ? 1 : 0;
    idle_rounds = is_polling && grid_.signals == signals ? idle_rounds + 1 : 0;
    if (idle_rounds == kMostIdleRounds) return idle;
  }
  return tired;
}

std::vector<std::string> Block::describe_waits() const {
  std::vector<std::string> all;
  const auto wait_of = [&](int warp) {
    return warp < std::ssize(warps_) && sim::has_lane(live_, warp)
               ? warps_[warp].describe_wait(warps_[warp].busiest_lane())
               : "";
  };
  for (int first = 0, last = 0; first < std::ssize(warps_); first = ++last) {
    const std::string wait = wait_of(first);
    if (wait.empty()) continue;
    while (wait_of(last + 1) == wait) ++last;
    const std::string block = sim::describe_block(grid_.launch, shared_.order.block());
    all.push_back(first == last
                      ? fmt::format("warp {} of {} waits at {}", first, block, wait)
                      : fmt::format("warps {} to {} of {} wait at {}", first, last, block, wait));
  }
  return all;
}

void Block::run_round() {
  const int64_t before = grid_.steps;
  for (const int index : EachBit{live_}) {
    Warp& warp = warps_[index];
    warp.run();
    if (const std::optional<Arrival> arrival = warp.take_arrival()) arrive(index, *arrival);
    if (warp.live() != 0) continue;
    live_ &= ~sim::lane_bit(index);
    for (Gathering& barrier : barriers_) open_if_complete(barrier);
  }
  steps_ += grid_.steps - before;
}

void Block::arrive(int warp, const Arrival& arrival) {
  Gathering& barrier = barriers_[arrival.barrier];
  const int64_t threads = arrival.threads != 0 ? arrival.threads : std::ssize(warps_) * kWarpSize;
  const bool reduces = arrival.kind >= Barrier::count;
  const auto fail = [&](std::string_view how) {
    const int lane = sim::first_lane(warps_[warp].live());
    throw sim::Fault(FindingKind::divergence, "{} reaches barrier {}{} {}",
                     warps_[warp].describe(lane), arrival.barrier, warps_[warp].place_of(lane),
                     how);
  };
  if (barrier.arrived != 0) {
    if (sim::has_lane(barrier.arrived, warp)) fail("again, before it has opened");
    if (threads != barrier.threads)
      fail(fmt::format("for {} threads, while others are there for {}", threads, barrier.threads));
    if (reduces != barrier.reduces) fail("while others are there, and only some of them reduce");
  }
  barrier.arrived |= sim::lane_bit(warp);
  barrier.threads = threads;
  barrier.reduces = reduces;
  barrier.votes += arrival.votes;
  barrier.voters += sim::count_lanes(warps_[warp].live());
  if (arrival.kind != Barrier::arrive) {
    barrier.waiting |= sim::lane_bit(warp);
  } else {
    shared_.order.arrive(warp, sim::kAllLanes, barrier.view);
    warps_[warp].leave_barrier(0, 0);
  }
  open_if_complete(barrier);
}

void Block::open_if_complete(Gathering& barrier) {
  if (barrier.arrived == 0) return;
  const int64_t arrived = std::popcount(barrier.arrived);
  // Warps that have ended make up the number once no other could.
  const int64_t present = (live_ & ~barrier.arrived) == 0 ? std::ssize(warps_) : arrived;
  if (present * kWarpSize < barrier.threads) return;
  // Those that have ended are ordered by it only if it counted them.
  const bool counts_all = arrived == std::ssize(warps_) || arrived * kWarpSize < barrier.threads;
  if (counts_all && barrier.arrived == barrier.waiting && barrier.waiting == live_) {
    shared_.order.pass_barrier();
  } else {
    for (const int warp : EachBit{barrier.waiting})
      shared_.order.arrive(warp, sim::kAllLanes, barrier.view);
    for (const int warp : EachBit{barrier.waiting})
      shared_.order.depart(warp, sim::kAllLanes, barrier.view);
  }
  for (const int warp : EachBit{barrier.waiting})
    warps_[warp].leave_barrier(barrier.votes, barrier.voters);
  if (shared_.awaited && &barriers_[shared_.awaited->barrier] == &barrier) shared_.awaited.reset();
  barrier = {};
}

void Block::fail_deadlock() const {
  for (const Warp& warp : warps_) {
    if (const auto lanes = warp.find_deadlock()) {
      throw sim::Fault(FindingKind::divergence, "{} waits at {} for {}, which waits at {}",
                       warp.describe(lanes->first), warp.describe_wait(lanes->first),
                       warp.describe(lanes->second), warp.describe_wait(lanes->second));
    }
  }
  const Warp& warp = warps_[sim::first_lane(live_)];
  const int lane = sim::first_lane(warp.live());
  throw sim::Fault(FindingKind::divergence, "{} waits at {}, to which too few threads come",
                   warp.describe(lane), warp.describe_wait(lane));
}

void Block::fail_endless(std::string_view why) const {
  auto warp = std::ranges::find_if(warps_, [](const Warp& one) { return one.has(Group::yielded); });
  if (warp == warps_.end()) warp = warps_.begin() + sim::first_lane(live_);
  const int lane = warp->busiest_lane();
  throw sim::Fault(FindingKind::timeout, "{} is still running{}, {}", warp->describe(lane),
                   warp->place_of(lane), why);
}

}  // namespace assay::ptx
