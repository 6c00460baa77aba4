#pragma once

#include <cstddef>
#include <cstdint>

namespace assay::cudart {

/// cudaExtent, whose width is in bytes. cudaPos has the same fields.
struct Extent {
  size_t width;
  size_t height;
  size_t depth;
};

/// cudaPitchedPtr.
struct PitchedPointer {
  uint64_t address;
  size_t pitch;
  size_t width;
  size_t height;
};

}  // namespace assay::cudart
