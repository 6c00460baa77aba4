#pragma once

#include "properties/cases/case.h"

namespace assay {

/// An op that a tensor program defines. Its inputs of rank 0 are the op's scalars.
class ProgramOp {
 public:
  /// Throws InputError if the program cannot be an op.
  explicit ProgramOp(std::string text);

  const OpSignature& signature() const { return op_; }
  /// As the program declares them.
  const Sizes& typical_sizes() const { return typical_sizes_; }

  /// To the table of ops. Throws InputError if its name is taken.
  void add() const;

 private:
  void check_signature() const;

  std::string text_;
  OpSignature op_;
  Sizes typical_sizes_;
};

}  // namespace assay
