#pragma once

#include "core/sim/ptx/grid.h"

namespace assay::ptx {

struct BlockState;

/// A buffer, and the generic address of its start.
struct Region {
  ShadowBuffer* buffer = nullptr;
  uint64_t start = 0;
  /// Where the place that ptxas gives it is not known: all that is sure of its alignment.
  int64_t alignment = INT64_MAX;
  /// Null unless it is in the shared memory of another block.
  BlockState* peer = nullptr;
};

/// The memory that one block sees.
class BlockMemory {
 public:
  BlockMemory(const Grid& grid, size_t resident)
      : grid_(grid), resident_(resident), shared_(grid.make_shared(resident)) {}

  std::span<ShadowBuffer* const> shared() const { return shared_; }
  /// For the next block.
  void forget_shared();
  /// For a block of a cluster: lets findings say whose its shared memory is.
  void set_owner(int64_t block);
  /// Null if there is no such slot.
  ShadowBuffer* local(size_t slot);
  /// The one in or around which a generic address lies, if any.
  Region region_at(uint64_t address);
  /// The shared variable that has this address on a GPU, if any. Its start is such an address too.
  Region region_at_true_address(uint64_t address) const;

 private:
  const Grid& grid_;
  size_t resident_;
  std::vector<ShadowBuffer*> shared_;
  std::vector<ShadowBuffer*> locals_;
};

}  // namespace assay::ptx
