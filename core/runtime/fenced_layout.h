#pragma once

#include "core/kernel/backend.h"

namespace assay {

/// A plan's buffers in one stretch of memory, each between guard bands of poison. A stray write
/// changes a band, and a stray read of floats gives NaN.
class FencedLayout {
 public:
  explicit FencedLayout(const Plan& plan);

  /// A multiple of the device's alignment.
  int64_t bytes() const { return bytes_; }
  int64_t start_of(size_t slot) const { return places_[slot].start; }

  /// The step's arguments when the stretch begins at `base`.
  std::vector<uint64_t> arguments(const Step& step, uint64_t base) const;

  /// What the memory holds before the plan runs.
  std::vector<std::byte> initial_image(Contents contents) const;
  /// Reads the results out of what it holds afterwards, unless a band or an input has changed.
  Execution inspect(std::span<const std::byte> before, std::span<const std::byte> after) const;

 private:
  /// Byte offsets of a buffer and of the ends of its two bands.
  struct Place {
    int64_t first_band;
    int64_t start;
    int64_t end;
    int64_t last_band;
  };

  std::optional<Finding> find_damage(size_t slot, const std::byte* before,
                                     const std::byte* after) const;

  const Plan& plan_;
  std::vector<Place> places_;
  int64_t bytes_ = 0;
};

}  // namespace assay
