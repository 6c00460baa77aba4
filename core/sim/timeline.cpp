#include "core/sim/timeline.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/base/error.h"

namespace assay::sim {
namespace {

std::string coordinates(const Dim3& extent, int64_t linear) {
  const Dim3 at = extent.position(linear);
  if (extent.z != 1) return fmt::format("({}, {}, {})", at.x, at.y, at.z);
  if (extent.y != 1) return fmt::format("({}, {})", at.x, at.y);
  return fmt::to_string(at.x);
}

}  // namespace

std::string describe_block(const Launch& launch, int64_t block) {
  return "block " + coordinates(launch.grid, block);
}

std::string describe_thread(const Launch& launch, int thread, int64_t block) {
  return fmt::format("thread {} of {}", coordinates(launch.block, thread),
                     describe_block(launch, block));
}

void Timeline::begin_launch(const Launch& launch) {
  launch_ = launch;
  launch_start_ = tick();
  turns_.clear();
}

bool Timeline::rewind_if_late() {
  if (now_ <= std::numeric_limits<Epoch>::max() / 2) return false;
  now_ = 0;
  return true;
}

Site Timeline::number_sites(std::span<const SourcePlace> places, Site call) {
  if (const auto known = first_sites_.find({places.data(), call}); known != first_sites_.end())
    return known->second;
  const Site first = sites_.empty() ? 0 : sites_.back().first + sites_.back().places.size();
  // Deep recursion must leave room for later kernels.
  if (call != 0 && first + places.size() > kMostSites / 2) return number_sites(places);
  if (first + places.size() > kMostSites)
    throw Unavailable("sim does not support so many lines of kernels");
  sites_.push_back({first, places, call});
  return first_sites_[{places.data(), call}] = first;
}

Epoch Timeline::switch_to(int64_t block) {
  turns_.push_back({tick(), block});
  return now_;
}

Epoch Timeline::skip(Epoch epochs) {
  now_ += epochs;
  if (now_ < epochs) throw Unavailable("the case has more blocks and barriers than sim can count");
  return now_;
}

int64_t Timeline::block_of(Epoch epoch) const {
  if (epoch >= turns_.back().first) return turns_.back().block;
  // Lanes often read what neighbouring blocks wrote, so the last answer is a good place to start.
  constexpr size_t kNear = 4;
  std::span turns = turns_;
  if (last_found_ + kNear < turns.size() && turns[last_found_].first <= epoch &&
      epoch < turns[last_found_ + kNear].first)
    turns = turns.subspan(last_found_, kNear);
  const Turn& found = *(std::ranges::upper_bound(turns, epoch, {}, &Turn::first) - 1);
  last_found_ = &found - turns_.data();
  return found.block;
}

std::string Timeline::at(Site site) const {
  constexpr size_t kMostShown = 12;
  std::vector<std::string_view> chain;
  while (site != 0) {
    const auto& [first, places, call] =
        *(std::ranges::upper_bound(sites_, site, {}, &Sites::first) - 1);
    for (Site line = site - first; line != 0; line = places[line].caller)
      chain.emplace_back(places[line].text);
    site = call;
  }
  if (chain.size() < 2) return chain.empty() ? "" : fmt::format(" at {}", chain.front());
  if (chain.size() > kMostShown) {
    chain.erase(chain.begin() + kMostShown / 2, chain.end() - kMostShown / 2);
    chain[kMostShown / 2] = "...";
  }
  return fmt::format(" at {} (called from {})", chain.front(),
                     fmt::join(std::span(chain).subspan(1), ", from "));
}

}  // namespace assay::sim
