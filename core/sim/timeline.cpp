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

void Timeline::begin_launch(const Launch& launch, std::span<const SourcePlace> places) {
  launch_ = launch;
  places_ = places;
  calls_.clear();
  launch_start_ = tick();
  turns_.clear();
}

Site Timeline::sites_called_from(Site call) {
  if ((calls_.size() + 2) * places_.size() > kMostSites) return 0;
  calls_.push_back(call);
  return calls_.size() * places_.size();
}

Epoch Timeline::switch_to(int64_t block) {
  turns_.push_back({tick(), block});
  return now_;
}

Epoch Timeline::tick() {
  now_ += kMostWarps;
  if (now_ == 0) throw Unavailable("the case has more blocks and barriers than sim can count");
  return now_;
}

int64_t Timeline::block_of(Epoch epoch) const {
  if (epoch >= turns_.back().first) return turns_.back().block;
  return (std::ranges::upper_bound(turns_, epoch, {}, &Turn::first) - 1)->block;
}

std::string Timeline::describe(int thread, int64_t block) const {
  return fmt::format("thread {} of block {}", coordinates(launch_.block, thread),
                     coordinates(launch_.grid, block));
}

std::string Timeline::at(Site site) const {
  constexpr size_t kMostShown = 12;
  if (places_.empty() || site / places_.size() > calls_.size()) return "";
  std::vector<std::string_view> chain;
  while (site != 0) {
    for (Site line = site % places_.size(); line != 0; line = places_[line].caller)
      chain.emplace_back(places_[line].text);
    site = site < places_.size() ? 0 : calls_[site / places_.size() - 1];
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
