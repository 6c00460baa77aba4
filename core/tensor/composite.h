#pragma once

// Composites are operations that are defined by others. A new one is an entry in one of the files
// in composites/, and nothing else needs to know of it.

#include <functional>

#include "core/tensor/program.h"

namespace assay::tensor {

class Tensor;

struct Definition {
  using Operands = std::vector<Tensor>;
  using Words = std::vector<std::string_view>;

  std::string_view name;
  size_t fewest_operands;
  size_t most_operands;
  /// Of its first operand.
  Takes dtypes;
  /// Keywords from CompositeOptions.
  Words required;
  Words optional;
  /// Emits what it stands for. Throws InputError.
  Tensor (*expand)(const Operands&, const CompositeOptions&);
  /// Whether the oracle may have a sharper rule for it than for its expansion. It then mixes
  /// elements only along the axes that `over` or `axis` names.
  bool has_rule = false;

  bool needs(std::string_view keyword) const { return std::ranges::count(required, keyword) > 0; }
  bool takes(std::string_view keyword) const {
    return needs(keyword) || std::ranges::count(optional, keyword) > 0;
  }
};

const std::vector<Definition>& all_definitions();

/// The composite of that name, which must exist.
Composite composite_named(std::string_view name, CompositeOptions options = {});

/// What the composite stands for, on these values of the program. Throws TypeError.
Program expansion_of(const Composite& composite, const Program& program, const ValueIds& operands);

/// Says whether a composite is to stay whole. Its operands are values of the program given.
using KeepsWhole = std::function<bool(const Program&, const Operation&)>;

/// The program with its composites replaced by what they stand for. Those in the bodies of scans
/// are replaced too.
Program expand_composites(const Program& program, const KeepsWhole& keeps_whole = {});

}  // namespace assay::tensor
