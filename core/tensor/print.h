#pragma once

#include "core/tensor/program.h"

namespace assay::tensor {

/// The text form, an operation a line. It parses back to an equal program.
std::string to_string(const Program& program);

/// With its attributes, and its operands by number. Equal text means an equal operation.
std::string to_string(const Operation& operation);

}  // namespace assay::tensor
