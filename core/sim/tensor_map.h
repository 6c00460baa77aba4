#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

namespace assay::sim {

/// What a CUtensorMap holds. Its layout is NVIDIA's secret, so this one is the simulator's own.
/// All zeros are a fair start for a kernel that sets each field itself.
struct TensorMap {
  static constexpr int kBytes = 128;
  static constexpr int kMostRank = 5;
  static constexpr int kAlignment = 64;
  static constexpr uint32_t kMark = 0x7fd4'6d70;
  /// A copy moves chunks of this size, and swizzles them whole.
  static constexpr int kChunkBytes = 16;

  /// As `tensormap.replace` numbers them. Those after these have under 8 bits.
  enum Type : uint8_t { u8, u16, u32, s32, u64, s64, f16, f32, f32_ftz, f64, bf16, tf32, tf32_ftz };

  uint64_t address = 0;
  /// CUTLASS clears a bit of this word.
  uint32_t unused = 0;
  /// kMark in one that the host has encoded, which tells it from other data that the host copies.
  uint32_t mark = 0;
  /// In bytes, for each dimension but the first.
  std::array<uint64_t, kMostRank> strides{};
  std::array<uint64_t, kMostRank> sizes{};
  std::array<uint32_t, kMostRank> box{};
  /// A copy takes every so many elements of its box, in each dimension but the first.
  std::array<uint8_t, kMostRank> steps{};
  uint8_t last_dimension = 0;
  uint8_t type = u8;
  uint8_t interleave = 0;
  /// 1 to 3 swizzle rows of 32, 64 and 128 bytes.
  uint8_t swizzle = 0;
  uint8_t fills_with_nan = 0;
  std::array<uint8_t, 2> padding{};

  bool operator==(const TensorMap&) const = default;
  int rank() const { return last_dimension + 1; }
  int element_bytes() const { return std::array{1, 2, 4, 4, 8, 8, 2, 4, 4, 8, 2, 4, 4}.at(type); }
  int row_bytes() const { return static_cast<int>(box[0]) * element_bytes(); }
  /// From one row to the next in shared memory.
  int pitch() const { return swizzle == 0 ? row_bytes() : kChunkBytes << swizzle; }
  int64_t rows_along(int dimension) const {
    return (box[dimension] + steps[dimension] - 1) / steps[dimension];
  }
  int64_t rows() const;

  /// What it has that the simulator lacks, if anything.
  std::optional<std::string> find_unsupported() const;
  /// The first rule of cuTensorMapEncodeTiled that it breaks, if any.
  std::optional<std::string> find_flaw() const;

  /// One row of a box, whose bytes from `begin` to `end` lie within the tensor.
  struct BoxRow {
    /// Of its first byte, whether or not that lies within the tensor.
    uint64_t address;
    int begin;
    int end;
  };
  using Corner = std::array<int64_t, kMostRank>;
  BoxRow row_of(const Corner& corner, int64_t index) const;
};

static_assert(sizeof(TensorMap) == TensorMap::kBytes);

/// Where a swizzle of 16 << `mode` bytes puts this address in shared memory. The pattern follows
/// the address itself, and starts `base` lines of 128 bytes past a multiple of 1,024.
constexpr uint64_t swizzled(uint64_t address, int mode, int base = 0) {
  return address ^ (((address >> 7) - base) & ((1U << mode) - 1)) << 4;
}

}  // namespace assay::sim
