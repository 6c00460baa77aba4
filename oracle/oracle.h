#pragma once

#include "core/base/finding.h"
#include "core/base/op.h"
#include "core/base/util/enum_names.h"
#include "oracle/allowed.h"

namespace assay {

enum class Accuracy : uint8_t {
  standard,  ///< Maths functions and division within 2 ULP.
  fast,      ///< CUDA's intrinsics as documented, and subnormals may be flushed.
  tf32,      ///< As `fast`, and a matrix product may run on tensor cores, with 11-bit operands.
};

inline constexpr auto kAccuracyNames = enum_names<Accuracy>("standard", "fast", "tf32");

/// What a kernel promises about its arithmetic. Radii follow from this and from the inputs alone.
struct Contract {
  Accuracy accuracy = Accuracy::standard;
  /// Its longest chain of additions or rescalings. Unset allows any order of summation.
  std::optional<int64_t> sum_depth;
  /// Whether a variance is a sum of squared differences from a mean that was summed first.
  /// Otherwise Welford's updates are allowed too, whose bound is much looser in a long chain.
  bool has_two_pass_variance = false;
  /// Whether max, min and relu give NaN for a NaN operand, as PyTorch's do, or ignore it.
  bool propagates_nan = false;
};

/// For each element of the call's result.
std::vector<Allowed> allowed_results(const OpCall& call, const Contract& contract = {});

/// The true result, rounded to its dtype.
HostTensor true_result(const OpCall& call, const Contract& contract = {});

/// One outcome for each candidate result. Judging several at once shares the oracle's work.
std::vector<Outcome> judge(const OpCall& call, const Contract& contract,
                           const std::vector<const HostTensor*>& results);

inline Outcome judge(const OpCall& call, const Contract& contract, const HostTensor& result) {
  return judge(call, contract, std::vector{&result}).front();
}

}  // namespace assay
