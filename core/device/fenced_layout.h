#pragma once

#include "core/device/task.h"

namespace assay {

/// What fills the memory that holds no data. NaN shows in any sum, but max and min pass over it.
enum class Garbage : uint8_t { poison, large, large_negative };

/// A byte that, when repeated, is NaN or a large number in every float format.
std::byte byte_of(Garbage garbage);

/// Buffers in one stretch of memory, each between guard bands of garbage. A stray write changes a
/// band, and a stray read spoils a result.
class FencedLayout {
 public:
  explicit FencedLayout(std::vector<BufferDesc> buffers);

  const std::vector<BufferDesc>& buffers() const { return buffers_; }
  /// The length of the stretch, which is a multiple of the device's alignment.
  int64_t bytes() const { return bytes_; }
  int64_t start_of(size_t slot) const { return places_[slot].start; }

  /// Sets `image` to what the memory must hold before a run.
  void draw_image(std::span<std::byte> image, Contents contents, Garbage garbage) const;
  std::vector<std::byte> initial_image(Contents contents) const;

  /// Reads the results out of what it holds afterwards, unless anything else has changed.
  Execution inspect(std::span<const std::byte> before, std::span<const std::byte> after) const;

  // These three are for buffers that are too large to pass through the host.

  /// Fills each buffer by repeating its tile, and the bands with poison.
  void fill_with_tiles(DeviceMemory& memory, Contents tiles) const;
  std::optional<Finding> find_damaged_band(const DeviceMemory& memory) const;
  HostTensor read_window(const DeviceMemory& memory, const BufferWindow& part) const;

 private:
  /// The offsets in bytes of a buffer, and of the far ends of its two bands.
  struct Place {
    int64_t first_band;
    int64_t start;
    int64_t end;
    int64_t last_band;
  };

  const HostTensor* contents_of(size_t slot, Contents contents) const;
  std::optional<Finding> find_damage(size_t slot, const std::byte* before,
                                     const std::byte* after) const;
  /// The finding for a change to the byte at `offset`, in one of the buffer's bands.
  Finding stray_write(size_t slot, int64_t offset) const;

  std::vector<BufferDesc> buffers_;
  std::vector<Place> places_;
  int64_t bytes_ = 0;
};

}  // namespace assay
