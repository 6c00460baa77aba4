#pragma once

#include "core/sim/tensor_map.h"

namespace assay::ptx {

/// How a `wgmma` finds a factor in shared memory (PTX ISA, 9.7.15.5.1.2).
///
/// The factor is made of cores, each eight chunks of 16 bytes. A chunk lies along the depth, or, if
/// the factor is transposed, across eight of its lines.
class MatrixDescriptor {
 public:
  explicit MatrixDescriptor(uint64_t bits) : bits_(bits) {}

  /// Whether its address has spilled over, as one does that no mask has cut short.
  bool has_stray_bits() const { return (bits_ & 0x8000) != 0; }

  /// The address that a chunk has on a GPU. `tile` counts eight lines at a time, and `step` one
  /// core's depth.
  uint64_t address_of(bool is_transposed, uint64_t tile, uint64_t step, uint64_t chunk) const {
    constexpr uint64_t kChunk = sim::TensorMap::kChunkBytes;
    const int mode = static_cast<int>(-(bits_ >> 62) % 4);
    const uint64_t leading = field_at(16);
    const uint64_t stride = field_at(32);
    uint64_t offset = chunk * (kChunk << mode);
    if (mode == 0) {
      offset += tile * stride + step * leading;
    } else if (is_transposed) {
      offset += tile % (1U << mode) * kChunk + (tile >> mode) * leading + step * stride;
    } else {
      offset += tile * stride + step * kChunk;
    }
    return sim::swizzled(field_at(0) + offset, mode, static_cast<int>((bits_ >> 49) % 8));
  }

 private:
  uint64_t field_at(int first_bit) const { return ((bits_ >> first_bit) & 0x3fff) << 4; }

  uint64_t bits_;
};

}  // namespace assay::ptx
