#pragma once

#include "properties/cases/random.h"
#include "properties/tests/formulas/model_kernel.h"

namespace assay::trials {

/// Another way to compute a program, of the kinds that right kernels take.
struct Rewritten {
  tensor::Program program;
  /// For each of its values.
  std::vector<Habit> habits;
  /// The kinds of rewrite that went into it.
  std::set<std::string> kinds;
};

/// `stored` is the dtype of the inputs. If it is a half, steps may be rounded to it.
Rewritten rewrite_at_random(const tensor::Program& program, DType stored, Random& random);

}  // namespace assay::trials
