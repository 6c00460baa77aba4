#pragma once

#include "core/kernel/program.h"

namespace assay {

enum class MutationKind : uint8_t {
  comparison,
  constant,
  guard,
  barrier,
  index,
  op,
  atomic,
  accumulator,
  reciprocal
};

/// "comparison changed"
std::string_view name_of(MutationKind kind);

/// One small fault that can be put into a kernel.
struct Mutation {
  MutationKind kind;
  /// The instruction, counting as ir::walk does.
  size_t place = 0;
  /// Where one operand is changed: which, and if it is an integer by how much.
  std::optional<size_t> operand;
  int step = 0;
  /// What the instruction becomes, if that is what changes.
  std::optional<ir::Operation> replacement;
  /// In the terms of the printed IR: "%12: lt made le".
  std::string description;
  /// Edits the instruction at `position` in `block`, or puts others in its place.
  std::function<void(ir::Kernel&, std::vector<ir::Instruction>& block, size_t position)> edit;

  /// Throws BuildError if the result is ill typed.
  Program apply(const ir::Kernel& kernel) const;
};

/// All but those that are allowed rewrites: changes to a hint, to the sign of a zero or to the
/// order of a sum, and a reciprocal where the quotient need not be exact.
std::vector<Mutation> mutations_of(const ir::Kernel& kernel);

}  // namespace assay
