#pragma once

#include "core/catalog/reduce.h"
#include "core/lower/fusion.h"
#include "core/lower/site.h"

namespace assay::lower {

/// What a kernel that computes some values must know before it is built.
struct Footprint {
  Footprint(const Fusion& fusion, ValueId root, const ValueIds& wanted);

  /// The values that it loads.
  ValueIds inputs;
  /// Whether it does anything but go through all its buffers in step.
  bool needs_coordinates = false;
  /// Whether a thread loops by itself for each element.
  bool has_loops = false;
};

/// A row that the threads along x share.
struct SharedRow {
  RowSplit split;
  /// Threads past the last row are given that row again, but no columns.
  Int index;
  Int length;
  Bool aligned;
};

/// Emits the code for a stored value and all that is inlined into it. Halves are computed as f32,
/// and i1 as i32.
class Expression {
 public:
  /// Declares a buffer for each input.
  Expression(Builder& k, const Fusion& fusion, ValueId root, const ValueIds& inputs);

  Value at(ValueId value, Site& site);

  /// Computes the root's per-row values, which everything emitted afterwards can use.
  void enter_row(const SharedRow& row);
  /// One pass along that row.
  Builder::Values pass(
      const Builder::Values& initial,
      const std::function<Builder::Values(Site&, const Index&, const Builder::Values&)>& body);

 private:
  class Emission;

  Value load(ValueId value, const Site& site) const;

  Builder& k_;
  const Fusion& fusion_;
  ValueId root_;
  std::map<ValueId, Buffer<Value>> buffers_;
  std::optional<SharedRow> row_;
  std::map<ValueId, Value> per_row_;
  int passes_ = 0;
  bool is_in_pass_ = false;
};

}  // namespace assay::lower
