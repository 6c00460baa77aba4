#pragma once

#include "core/lower/layouts.h"
#include "core/lower/lower.h"

namespace assay::lower {

/// Where a value is when its consumers want it.
enum class Placement : uint8_t {
  unused,
  inlined,  ///< Computed inside the kernels that need it.
  stored,   ///< Written to a buffer by kernels of its own, or by a scan.
  given,    ///< In a buffer already: a parameter, a constant, a scan's further carry.
};

/// A kernel's elements as rows, each of which a group of threads shares.
struct RowSplit {
  int64_t rows;
  int64_t cols;

  bool operator==(const RowSplit&) const = default;
};

struct Node {
  Placement placement = Placement::unused;
  /// Whether the threads of a row fold it together. Otherwise each loops by itself.
  bool is_cooperative = false;
  /// For a stored value: its kernel's rows, if it has any, and the inlined values that have one
  /// element for each, in program order. Those are computed first, so that a normalization's
  /// statistics and its result come from one kernel.
  std::optional<RowSplit> split;
  ValueIds per_row;
};

/// Decides which values go through memory. Takes time in proportion to the program.
class Fusion {
 public:
  Fusion(const tensor::Program& program, const Options& options);

  const tensor::Program& program() const { return program_; }
  const Node& operator[](ValueId value) const { return nodes_[value]; }

  /// The value whose buffer holds this one's elements in their order, if any buffer does.
  std::optional<ValueId> home_of(ValueId value) const;

 private:
  const tensor::Program& program_;
  std::vector<Node> nodes_;
};

}  // namespace assay::lower
