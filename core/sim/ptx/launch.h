#pragma once

#include <functional>

#include "core/sim/machine.h"
#include "core/sim/ptx/code.h"
#include "core/sim/ptx/launch_attributes.h"

namespace assay::ptx {

/// A step is one op, run by some lanes of one warp.
struct LaunchOptions {
  /// A block that takes more steps is taken to be endless.
  int64_t block_steps;
  /// A launch that would take more runs only a sample of its blocks.
  int64_t launch_steps;
  /// As Grid has it.
  bool reconverges = true;
  LaunchAttributes attributes;
  /// Called once 1, 4, 16, ... blocks have ended, unless others are waiting or run on other
  /// threads. It may throw.
  std::function<void()> checkpoint = [] {};
  /// Called with the number of blocks that have ended, as each does or some at a time.
  std::function<void(int64_t)> on_progress = [](int64_t /*blocks*/) {};
};

struct LaunchRecord {
  /// Fewer than the grid has, if they were a sample.
  int64_t blocks = 0;
  int64_t instructions = 0;
  int64_t most_block_steps = 0;
  /// Where each block of a sample last wrote the watched result.
  std::vector<int64_t> sampled_offsets;
  /// How a sample shows that part of that buffer is left unwritten, if it does.
  std::string gap;
};

/// The result whose writes a sample of blocks follows, which is the largest. Null if there is none.
sim::ShadowBuffer* watched_result(const sim::Machine& machine);

/// The launch is undone and run again for as long as that teaches more about its races. Throws
/// Fault, LaunchError, or Abandoned if the launch is too large and no sample will do.
LaunchRecord run_launch(const Code& code, const Launch& launch, std::span<const uint64_t> arguments,
                        sim::Machine& machine, const LaunchOptions& options);

/// Runs the start of a few blocks, among them the last, and undoes that. It is for a launch whose
/// memory is not all known, so it throws Fault only for an access at a bad address.
void probe_launch(const Code& code, const Launch& launch, std::span<const uint64_t> arguments,
                  sim::Machine& machine, const LaunchAttributes& attributes);

}  // namespace assay::ptx
