#pragma once

#include "core/tensor/program.h"
#include "properties/cases/case.h"

namespace assay {

/// A program with values for its parameters.
struct Specimen {
  tensor::Program program;
  Named<Literal> inputs;

  /// With these outputs, and without the operations and parameters that they do not need.
  Specimen pruned_to(const tensor::ValueIds& outputs) const;
};

}  // namespace assay
