#pragma once

#include "core/sim/ptx/code.h"

namespace assay::ptx {

using sim::Taint;
using sim::Undefined;
using Taints = std::array<Taint, kWarpSize>;

/// The registers of one warp's threads, for every function that they are in, and which of their
/// bits are undefined. A Ref here counts from the kernel's first register.
class WarpRegisters {
 public:
  struct Slot {
    Row* row;
    Lanes undefined;
    /// Those among them that have a trace. The rest have never been written.
    Lanes traced;
  };

  /// Nothing writes the constants.
  explicit WarpRegisters(std::vector<Row>& constants);
  WarpRegisters(const WarpRegisters&) = delete;
  WarpRegisters& operator=(const WarpRegisters&) = delete;

  /// Makes these registers exist, and have no value in these lanes.
  void forget(Ref first, size_t count, Lanes lanes);

  /// By Ref, so the constants come before what it points to. It holds until the next forget().
  Slot* slots() const { return slots_; }
  const Row& operator[](Ref ref) const { return *slots_[ref].row; }
  Lanes undefined_lanes(Ref ref) const { return slots_[ref].undefined; }
  /// The thread and the site are the reader's, for a register that has had no value.
  Undefined undefined(Ref ref, int thread, Site site) const;

  /// The same for some lanes of a warp, which must be undefined there.
  void read_undefined(Ref ref, Lanes lanes, int first_thread, Site site, Row& bits,
                      Taints& taints) const;

  /// Gives the cells of a register that is about to be defined in these lanes.
  Row& define(Ref ref, Lanes lanes) {
    slots_[ref].undefined &= ~lanes;
    return *slots_[ref].row;
  }
  void set_undefined(Ref ref, int lane, const Undefined& undefined);
  /// For a register that has just been defined in these lanes.
  void set_undefined(Ref ref, Lanes lanes, const Row& bits, const Taints& taints);
  void copy(Ref from, Ref to, Lanes lanes);

  // A register that a `wgmma` has yet to write already has its value here. It is held, and so seems
  // undefined, until the wait for that product.

  struct Hold {
    Lanes lanes = 0;
    /// The number of the product's group among those of its warp.
    int64_t group = 0;
    Site site = 0;
  };

  bool has_holds() const { return !held_.empty(); }
  void hold(Ref ref, const Hold& hold);
  /// Gives what held it, in no lanes if nothing did.
  Hold release(Ref ref);
  void release_groups_before(int64_t group);

 private:
  struct Trace {
    Row bits;
    Taints taints;
  };

  struct Held {
    Hold hold;
    /// As its Slot had them.
    Lanes undefined = 0;
    Lanes traced = 0;
    bool is_listed = false;
  };

  Trace& trace_of(Ref ref);
  /// For a lane that is undefined, and has no trace.
  Taint taint_of_untraced(Ref ref, int thread, Site site) const;

  std::vector<Row> rows_;
  std::vector<Slot> all_slots_;
  Slot* slots_;
  /// By Ref. A register has none until it needs one.
  std::vector<std::unique_ptr<Trace>> traces_;
  /// By Ref, once any is held, and a list that has all that are.
  std::vector<Held> holds_;
  std::vector<Ref> held_;
};

/// The undefined bits of each lane of an op's result, from those of its operands.
Row spread_undefined(const Compute& compute, const Inputs& in, std::span<const Row> undefined);

}  // namespace assay::ptx
