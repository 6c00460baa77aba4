#pragma once

// The oracle for tensor programs.

#include "core/base/finding.h"
#include "core/tensor/call_binding.h"
#include "oracle/bounds/bounds_tensor.h"
#include "oracle/oracle.h"

namespace assay {

/// What one operation gives: its value, and then a scan's other carries.
using Results = std::vector<BoundsTensor>;

/// What the oracle must be told of the kernels, since it never looks at them.
struct Promises {
  tensor::SignatureFinder signatures;
  /// The longest chain of additions in a value's sum. Where there is none, any order is allowed.
  std::function<std::optional<int64_t>(const tensor::Program&, tensor::ValueId)> sum_depth;
  /// For every operation. Its own depth holds where the function above is not set.
  Contract contract;
};

/// For an operation, other than a parameter, that is or could be in `program`. `values` holds the
/// results of those before it.
Results evaluate_operation(const tensor::Program& program, const tensor::Operation& operation,
                           const std::vector<Results>& values, const Promises& promises,
                           std::optional<int64_t> sum_depth = {});

/// The bounds of each output.
Results evaluate_program(const tensor::Program& program, const Results& inputs,
                         const Promises& promises);

/// The inputs must outlive the result. Throws InputError if they are not the parameters' types,
/// or halves in place of f32.
Results evaluate_program(const tensor::Program& program, std::span<const HostTensor> inputs,
                         const Promises& promises);

/// The elements for which nearly any result would do.
int64_t count_vacuous(const BoundsTensor& bounds, const tensor::Type& type);

/// One outcome for each candidate, which has a result for each output. Each output must be decided
/// by itself, or a large gradient could cover for a loss that nothing checks.
std::vector<Outcome> judge(std::span<const BufferDesc> buffers, const Results& outputs,
                           std::span<const std::vector<HostTensor>> candidates);

/// The same for outputs that are stored as the program declares them.
std::vector<Outcome> judge(const tensor::Program& program, const Results& outputs,
                           std::span<const std::vector<HostTensor>> candidates);

}  // namespace assay
