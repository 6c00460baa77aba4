#pragma once

#include "core/cudart/protocol.h"

namespace assay::cudart {

/// The innermost line of the user's own among these callers, as " at main.cu:12". It is empty if
/// their files have no debug information. Several threads may ask at once.
std::string place_of(const std::vector<CodeAddress>& callers);

}  // namespace assay::cudart
