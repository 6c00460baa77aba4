#pragma once

// The one judge, of ops and programs alike.

#include "core/base/buffer.h"
#include "core/base/finding.h"
#include "oracle/formula.h"

namespace assay {

/// A program on given inputs, and what a kernel promises. The program must outlive it.
struct Problem {
  const tensor::Program& program;
  /// For each parameter. Each may be stored in any dtype whose values the parameter's can hold.
  Results inputs;
  /// For each output: its name, dtype and role. Its shape may have other axes than the output's.
  std::vector<BufferDesc> results;
  Promises promises;
  /// As OpCall has it.
  bool has_random_values = false;

  /// The call must outlive the result. Throws InputError if its buffers are not the parameters'
  /// shapes.
  static Results inputs_of(const tensor::Program& program, const OpCall& call);
  /// The program's outputs, stored as it declares them.
  static std::vector<BufferDesc> declared_results(const tensor::Program& program);

  Formula formula() const { return formula_of(program); }
  /// For another program of the same function, which must outlive the result.
  Formula formula_of(const tensor::Program& equivalent) const;
  /// Rounded once.
  std::vector<HostTensor> true_results() const;
};

/// What one run of a kernel gave: a tensor for each result.
using Candidate = std::vector<const HostTensor*>;

/// One outcome for each candidate. Judging several at once shares the oracle's work. Each output
/// must be decided by itself, or a large gradient could cover for a loss that nothing checks.
std::vector<Outcome> judge(const Problem& problem, std::span<const Candidate> candidates);

/// The elements for which nearly any result would do.
int64_t count_vacuous(const BoundsTensor& bounds, const tensor::Type& type);

}  // namespace assay
