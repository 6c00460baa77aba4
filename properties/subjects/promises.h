#pragma once

#include <functional>

#include "properties/subjects/reference.h"
#include "properties/subjects/usage.h"

namespace assay {

/// Gives the position of a key's value among its words, or 0 if the key is not set. Throws
/// InputError for any other value.
using WordReader = std::function<size_t(const char* key, const std::vector<std::string>& words)>;

/// Reads the keys that a manifest and `conforms` share, such as `values` and `accuracy`.
void read_promises(const WordReader& read, Usage& usage, Contract& contract);

/// Why a buffer cannot be promised this alignment in bytes, if it cannot.
std::optional<std::string> find_fault_in_alignment(int64_t bytes);

/// The contracts that differ from this one in a single key and allow something more, each with the
/// line of a manifest that would ask for it.
std::vector<std::pair<std::string, Contract>> looser_contracts(const Contract& own);

}  // namespace assay
