#pragma once

#include <functional>
#include <set>

#include "core/sim/ptx/grid.h"
#include "core/sim/ptx/launch.h"

namespace assay::ptx {

/// Picks the blocks that stand for a launch too large to run, and reads from what they write to the
/// result whether the others would fill it. A cluster counts as one block here.
class BlockSample {
 public:
  /// `run` takes a block from its start to its end.
  BlockSample(const Grid& grid, ShadowBuffer& result, LaunchRecord& record,
              std::function<void(int64_t)> run);

  /// For every block that ends, in the sample or before it.
  void note_end();
  /// Runs the last block, and others spread evenly over those from `first`.
  void take(int64_t first, int64_t most_steps);

 private:
  /// What one block wrote to the result.
  struct Writes {
    int64_t bytes = 0;
    /// The latest offset, or -1.
    int64_t last = -1;
  };

  /// False if there is no such block, or it has run already.
  bool run(int64_t index);
  void check_for_wrap(int64_t index, int64_t stride);
  std::string find_gap();
  bool stops_at(int64_t offset);

  const Grid& grid_;
  ShadowBuffer& result_;
  LaunchRecord& record_;
  std::function<void(int64_t)> run_;
  int64_t count_;
  int64_t first_sampled_ = 0;
  std::set<int64_t> sampled_;
  int64_t bytes_so_far_;
  std::optional<Writes> first_;
  Writes latest_;
  /// The greatest of each field over all blocks.
  Writes most_;
};

}  // namespace assay::ptx
