#pragma once

#include "core/kernel/ir.h"
#include "core/sim/ir/fragments.h"
#include "core/sim/taint.h"

namespace assay::sim {

/// Every thread's copy of every live value of one block. A value's cells run thread by thread, and
/// lane by lane within a thread. Values whose lives do not overlap share cells, to stay in cache.
class Registers {
 public:
  Registers(const ir::Kernel& kernel, int threads);

  int lanes(ir::ValueId value) const { return slots_[value].lanes; }
  uint64_t* cells(ir::ValueId value, int thread = 0) { return &cells_[position(value, thread)]; }

  /// False promises that no cell is tainted, which spares nearly all runs the bookkeeping.
  bool may_be_tainted(ir::ValueId value) const { return slots_[value].may_be_tainted; }
  Taint taint(ir::ValueId value, int thread, int lane = 0) const {
    return may_be_tainted(value) ? taints_[position(value, thread) + lane] : Taint();
  }
  void clear_taints(ir::ValueId value) { slots_[value].may_be_tainted = false; }
  void set_taint(ir::ValueId value, int thread, int lane, Taint taint) {
    if (taint && !may_be_tainted(value)) start_tracking(value);
    if (may_be_tainted(value)) taints_[position(value, thread) + lane] = taint;
  }

  /// Copies these threads' cells and taints, and leaves the other threads' alone. There is at
  /// least one, and they are in rising order.
  void copy(ir::ValueId from, ir::ValueId to, std::span<const int> threads);

  /// The value as the warp that starts at thread `first` holds it.
  Fragments fragments(ir::ValueId value, int first) const;
  void set_fragments(ir::ValueId value, int first, const Fragments& matrix);

 private:
  struct Slot {
    size_t first = 0;
    int lanes = 1;
    bool may_be_tainted = false;
  };
  class Allocator;

  size_t position(ir::ValueId value, int thread) const {
    return slots_[value].first + static_cast<size_t>(thread) * slots_[value].lanes;
  }
  void start_tracking(ir::ValueId value);

  int threads_;
  std::vector<Slot> slots_;
  std::vector<uint64_t> cells_;
  std::vector<Taint> taints_;
};

}  // namespace assay::sim
