#pragma once

// The C++ that is linked with a user's host code.

#include "core/cudart/host_functions.h"

namespace assay::cudart {

/// The function that calls kEntryPointer's, with the same parameters.
inline constexpr const char* kEntryFunction = "assay_launcher";

/// A Thunk for each function that can be called, and kEntryFunction if it has a place.
std::string thunks_for(const std::vector<HostFunction>& functions);

/// Defines those of the symbols that NVIDIA's libraries or its linker would, and that the stand-in
/// does not.
std::string stand_ins_for(std::set<std::string> undefined);

}  // namespace assay::cudart
