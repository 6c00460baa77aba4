#pragma once

#include "properties/mutation/mutations.h"

namespace assay {

/// Why the mutation cannot change any result, if it is of a kind that cannot. Asked only of
/// mutants that have passed every case.
std::optional<std::string_view> find_excuse(const ir::Kernel& kernel, const Mutation& mutation);

}  // namespace assay
