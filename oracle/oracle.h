#pragma once

// The oracle for a catalog op, which is that for the program that defines it.

#include "core/base/finding.h"
#include "core/base/op.h"
#include "oracle/bounds/bounds_tensor.h"
#include "oracle/contract.h"

namespace assay {

/// For each element of the call's result, before it is stored. The call must outlive them.
BoundsTensor allowed_results(const OpCall& call, const Contract& contract = {});

/// The true result, rounded to its dtype.
HostTensor true_result(const OpCall& call, const Contract& contract = {});

/// One outcome for each candidate result. Judging several at once shares the oracle's work.
std::vector<Outcome> judge(const OpCall& call, const Contract& contract,
                           const std::vector<const HostTensor*>& results);

inline Outcome judge(const OpCall& call, const Contract& contract, const HostTensor& result) {
  return judge(call, contract, std::vector{&result}).front();
}

}  // namespace assay
