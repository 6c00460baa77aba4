#pragma once

// The host's reads of bytes that no kernel has written. Those hold kUnwrittenWord, wherever the
// host moves them, and a program that assay has built calls the stand-in before each load and
// store.

#include <cstddef>

namespace assay::cudart {

/// For bytes that a function of the C library is about to use all at once.
void check_block(const void* memory, size_t bytes);

}  // namespace assay::cudart
