#include "core/kernel/launch.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/util/integer.h"

namespace assay {
namespace {

void check_extents(std::string_view what, const Dim3& extents, const Dim3& limits) {
  for (const Dim dim : kDims) {
    if (extents[dim] < 1 || extents[dim] > limits[dim]) {
      throw LaunchError("{}.{} is {}; a GPU takes 1 to {}", what, name_of(dim), extents[dim],
                        limits[dim]);
    }
  }
}

}  // namespace

char name_of(Dim dim) { return "xyz"[static_cast<size_t>(dim)]; }

std::string to_string(const Dim3& extent) {
  if (extent.z != 1) return fmt::format("{}x{}x{}", extent.x, extent.y, extent.z);
  if (extent.y != 1) return fmt::format("{}x{}", extent.x, extent.y);
  return fmt::to_string(extent.x);
}

std::string to_string(const Launch& launch) {
  return fmt::format("grid {}, block {}", to_string(launch.grid), to_string(launch.block));
}

void check_launch(const Launch& launch) {
  check_extents("grid", launch.grid, device_limits::kGrid);
  check_extents("block", launch.block, device_limits::kBlock);
  if (launch.block.count() > device_limits::kThreads) {
    throw LaunchError("block {} has {} threads; a GPU takes at most {}", to_string(launch.block),
                      launch.block.count(), device_limits::kThreads);
  }
  if (launch.shared_bytes > device_limits::kSharedBytes) {
    throw LaunchError("a block needs {} bytes of shared memory; a GPU gives at most {}",
                      launch.shared_bytes, device_limits::kSharedBytes);
  }
}

int64_t GridRule::tiles(const Sizes& values) const {
  return std::max(ceil_div(extent ? *extent : values.at(axis), per_block), min_blocks);
}

int64_t LaunchRule::partial_count(const Sizes& values) const {
  int64_t count = partials;
  for (const GridRule& rule : grid) count *= rule.tiles(values);
  return count;
}

LaunchRule LaunchRule::fixed(Dim3 grid, Dim3 block) {
  return {.grid = {{{.extent = grid.x}, {.extent = grid.y}, {.extent = grid.z}}}, .block = block};
}

Launch LaunchRule::resolve(const Sizes& values) const {
  bool has_work = true;
  for (const SizeBound& bound : sizes) {
    const auto size = values.find(bound.name);
    if (size == values.end()) throw LaunchError("the launch needs a value for {}", bound.name);
    if (size->second < 0 || size->second > bound.max) {
      throw LaunchError("{} is {}; this kernel was compiled for 0 to {}", bound.name, size->second,
                        bound.max);
    }
    has_work = has_work && (size->second > 0 || !bound.empties_launch);
  }
  const auto blocks = [&](const GridRule& rule) {
    const int64_t count = rule.tiles(values);
    return std::min(count, rule.max_blocks.value_or(count));
  };
  return {{has_work ? blocks(grid[0]) : 0, blocks(grid[1]), blocks(grid[2])}, block, shared_bytes};
}

}  // namespace assay
