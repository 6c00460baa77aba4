#pragma once

#include "core/base/op.h"

namespace assay::oracle {

/// Makes a tensor program the oracle of a new op, whose inputs and scalars are the program's
/// parameters by name. Not while another thread uses the oracle.
void define_by_program(const OpSignature& op, const std::string& text);

}  // namespace assay::oracle
