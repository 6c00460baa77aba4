#pragma once

#include <functional>
#include <span>

#include "core/sim/ptx/grid.h"

namespace assay::ptx {

/// Whether the rest of the launch's blocks are worth trying on several threads.
bool may_run_in_parallel(const Grid& grid, int64_t blocks_done);

/// Runs the blocks from `first` on, on every thread of the pool, and leaves the machine as it would
/// be if they had run in order. `on_end` is given the steps of some blocks, in order, and the grid
/// has yet to count them.
///
/// It throws NeedsOrder at anything unusual: a fault, a suspected race, an undefined value in
/// global memory, or a block that waits for another or uses what an atomic gave. So it never makes
/// a finding, and the launch has to be undone.
void run_in_parallel(Grid& grid, int64_t first, int64_t block_steps,
                     const std::function<void(std::span<const int64_t>)>& on_end);

}  // namespace assay::ptx
