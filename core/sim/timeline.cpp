#include "core/sim/timeline.h"

#include <fmt/format.h>

#include <algorithm>

namespace assay::sim {
namespace {

std::string coordinates(const Dim3& extent, int64_t linear) {
  const Dim3 at = extent.position(linear);
  if (extent.z != 1) return fmt::format("({}, {}, {})", at.x, at.y, at.z);
  if (extent.y != 1) return fmt::format("({}, {})", at.x, at.y);
  return fmt::to_string(at.x);
}

}  // namespace

void Timeline::begin_launch(const Launch& launch) {
  launch_ = launch;
  block_starts_.clear();
}

std::string Timeline::describe(int thread, Phase phase) const {
  const int64_t block = std::ranges::upper_bound(block_starts_, phase) - block_starts_.begin() - 1;
  return fmt::format("thread {} of block {}", coordinates(launch_.block, thread),
                     coordinates(launch_.grid, block));
}

}  // namespace assay::sim
