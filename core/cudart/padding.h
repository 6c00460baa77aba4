#pragma once

// A copy may take the padding of structures to the host, though nothing has written it. Only the
// program's types tell that from elements that a kernel has skipped.

#include "core/cudart/protocol.h"

namespace assay::cudart {

enum class IsPadding : uint8_t { no, yes, unknown };

/// Whether the unwritten bytes of a copy all lie in the padding of an array of some structure of
/// the callers'. That is unknown if their types are not described, and the gaps are short enough.
IsPadding judge_gaps(const std::vector<bool>& is_gap, const std::vector<CodeAddress>& callers);

}  // namespace assay::cudart
