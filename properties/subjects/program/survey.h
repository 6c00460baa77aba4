#pragma once

// What checking needs to know of a program before it runs.

#include <set>

#include "core/tensor/parse.h"
#include "reports/records/coverage.h"

namespace assay {

/// The size that an axis seems to follow, or else its extent's digits.
std::string size_behind(const tensor::ParsedProgram& parsed, const tensor::Axis& axis);

/// Its parameters as input buffers, and its declared sizes.
OpSignature signature_of(const tensor::ParsedProgram& parsed);

/// Marks each input that a histogram takes as it is, so that its values can aim at the bins' edges.
/// The origin and the width must be constants or scalars of `op`, and the scalars get their roles.
void mark_binned_inputs(const tensor::ParsedProgram& parsed, OpSignature& op);

/// Roughly the elements that its operations step over, with every trip of every scan.
double estimate_steps(const tensor::Program& program);

/// Of the operations that an output depends on, that run, and that have elements. A comparison
/// counts under the dtype that it compares.
std::set<Cell> cells_run_by(const tensor::Program& program);

/// Every cell that a program can have.
std::vector<Cell> valid_cells();

}  // namespace assay
