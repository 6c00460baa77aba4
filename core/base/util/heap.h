#pragma once

#include <malloc.h>

namespace assay {

/// For the start of a program. Each case frees about as much as the next one allocates, and handing
/// that back to the kernel in between costs a quarter of a check's time in page faults.
inline void keep_freed_memory() {
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 256 << 20);
}

}  // namespace assay
