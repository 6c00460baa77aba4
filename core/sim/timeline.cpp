#include "core/sim/timeline.h"

#include <fmt/format.h>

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

void Timeline::begin_launch(const Launch& launch, std::span<const std::string> sites) {
  launch_ = launch;
  sites_ = sites;
  launch_start_ = tick();
  turns_.clear();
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
  return site == 0 || site >= sites_.size() ? "" : " at " + sites_[site];
}

}  // namespace assay::sim
