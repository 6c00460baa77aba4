#pragma once

#include "core/kernel/backend.h"

namespace assay {

/// What fills the memory that holds no data. NaN shows in any sum, but max and min pass over it.
enum class Garbage : uint8_t { poison, large, large_negative };

/// Repeated, it is NaN or a large number in every float format.
std::byte byte_of(Garbage garbage);

/// An input's differs from a result's, or a kernel that copies past both their ends would change
/// nothing.
Scalar poison_around(const PlanBuffer& buffer);

/// A plan's buffers in one stretch of memory, each between guard bands of garbage. A stray write
/// changes a band, and a stray read spoils a result.
class FencedLayout {
 public:
  /// Byte offsets of a buffer and of the ends of its two bands.
  struct Place {
    int64_t first_band;
    int64_t start;
    int64_t end;
    int64_t last_band;
  };

  explicit FencedLayout(const Plan& plan);

  /// A multiple of the device's alignment.
  int64_t bytes() const { return bytes_; }
  const Place& place_of(size_t slot) const { return places_[slot]; }
  int64_t start_of(size_t slot) const { return places_[slot].start; }

  /// The step's arguments when the stretch begins at `base`.
  std::vector<uint64_t> arguments(const Step& step, uint64_t base) const;

  /// What the memory holds before the plan runs.
  std::vector<std::byte> initial_image(Contents contents, Garbage garbage = Garbage::poison) const;
  /// Reads the results out of what it holds afterwards, unless anything else has changed.
  Execution inspect(std::span<const std::byte> before, std::span<const std::byte> after) const;

  /// For a change to the byte at `offset`, in one of the buffer's bands.
  Finding stray_write(size_t slot, int64_t offset) const;

 private:
  std::optional<Finding> find_damage(size_t slot, const std::byte* before,
                                     const std::byte* after) const;

  const Plan& plan_;
  std::vector<Place> places_;
  int64_t bytes_ = 0;
};

}  // namespace assay
