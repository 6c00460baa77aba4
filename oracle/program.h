#pragma once

// The oracle for tensor programs.

#include "core/base/finding.h"
#include "core/tensor/call_binding.h"
#include "oracle/bounds/bounds_tensor.h"

namespace assay {

/// What one operation gives: its value, and then a scan's other carries.
using Results = std::vector<BoundsTensor>;

/// For an operation, other than a parameter, that is or could be in `program`. `values` holds the
/// results of those before it.
Results evaluate_operation(const tensor::Program& program, const tensor::Operation& operation,
                           const std::vector<Results>& values,
                           const tensor::SignatureFinder& signatures);

/// The bounds of each output.
Results evaluate_program(const tensor::Program& program, const Results& inputs,
                         const tensor::SignatureFinder& signatures);

/// The inputs must outlive the result. Throws InputError if they are not the parameters' types.
Results evaluate_program(const tensor::Program& program, std::span<const HostTensor> inputs,
                         const tensor::SignatureFinder& signatures);

/// The elements for which nearly any result would do.
int64_t count_vacuous(const BoundsTensor& bounds, const tensor::Type& type);

/// One outcome for each candidate, which has a result for each output.
std::vector<Outcome> judge(const tensor::Program& program, const Results& outputs,
                           std::span<const std::vector<HostTensor>> candidates);

}  // namespace assay
