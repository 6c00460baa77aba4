#pragma once

#include "core/base/host_tensor.h"

namespace assay {

/// Instructions that run over the same operands.
///
/// A form reads a16, a32 and a64, which are the low bits of its first operand, and likewise b, c
/// and e; the predicate pc; its thread's own 16 bytes at [global], [shared] and [local]; and the
/// mask `half` of its half of the warp. It writes any of d16, d32, d64, p and q.
struct FormFamily {
  std::string name;
  /// What the operands look like. A half has one in each quarter of the word.
  DType operands;
  std::vector<std::string> forms;
};

/// Every instruction whose result the simulator gives exactly.
const std::vector<FormFamily>& exact_forms();

inline constexpr int64_t kOperandSets = 8192;

/// kOperandSets by 4 words: each pair of edge cases, and then values that lie close together.
HostTensor operands_like(DType dtype);

/// A kernel in which each thread takes one set of operands through each form. Its result is two
/// words for each form and thread.
std::string kernel_of_forms(const std::vector<std::string>& forms);

}  // namespace assay
