#pragma once

#include "core/sim/ptx/code.h"

namespace assay::ptx {

using sim::Taint;
using sim::Undefined;

/// The registers of one warp's threads, for every function that they are in, and which of their
/// bits are undefined. A Ref here counts from the kernel's first register.
class WarpRegisters {
 public:
  explicit WarpRegisters(const std::vector<Row>& constants) : constants_(constants.data()) {}

  /// Makes these registers exist, and have no value in these lanes.
  void forget(Ref first, size_t count, Lanes lanes);

  const Row& operator[](Ref ref) const { return ref < 0 ? constants_[~ref] : rows_[ref]; }
  Lanes undefined_lanes(Ref ref) const { return ref < 0 ? 0 : states_[ref].undefined; }
  /// The thread and the site are the reader's, for a register that has had no value.
  Undefined undefined(Ref ref, int thread, Site site) const;

  /// Gives the cells of a register that is about to be defined in these lanes.
  Row& define(Ref ref, Lanes lanes) {
    states_[ref].undefined &= ~lanes;
    return rows_[ref];
  }
  void set_undefined(Ref ref, int lane, const Undefined& undefined);
  void copy(Ref from, Ref to, Lanes lanes);

 private:
  struct State {
    Lanes undefined;
    /// Those among them that have a trace. The rest have never been written.
    Lanes traced;
  };

  const Row* constants_;
  std::vector<Row> rows_;
  std::vector<State> states_;
  std::unordered_map<Ref, std::array<Undefined, kWarpSize>> traces_;
};

/// The undefined bits of each lane of an op's result, from those of its operands.
Row spread_undefined(const Compute& compute, const Inputs& in, std::span<const Row> undefined);

}  // namespace assay::ptx
