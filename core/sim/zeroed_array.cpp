#include "core/sim/zeroed_array.h"

#include <sys/mman.h>

#include <cstdlib>

#include "core/base/error.h"

namespace assay::sim {
namespace {

constexpr size_t kMappedFrom = size_t{1} << 25;

}  // namespace

void* allocate_zeroed(size_t bytes) {
  if (bytes < kMappedFrom) {
    if (void* memory = std::calloc(bytes + 1, 1)) return memory;
  } else if (void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
             memory != MAP_FAILED) {
    // A huge page would make each scattered access cost megabytes.
    madvise(memory, bytes, MADV_NOHUGEPAGE);
    return memory;
  }
  throw Unavailable("sim could not reserve {} bytes", bytes);
}

void ReleaseZeroed::operator()(void* memory) const {
  if (!bytes) return;
  if (*bytes < kMappedFrom) {
    std::free(memory);
  } else {
    munmap(memory, *bytes);
  }
}

}  // namespace assay::sim
