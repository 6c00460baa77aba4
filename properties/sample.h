#pragma once

#include "core/kernel/backend.h"
#include "properties/case.h"

namespace assay {

/// A case too large for the host. Each input repeats a tile whose length is prime, so an index that
/// wraps at a power of two reads other values. Windows of the result are judged: its corners and a
/// few at random.
class Sample {
 public:
  /// Whether the result has a part that is small enough to judge by itself.
  static bool is_possible(const OpSignature& op, const Sizes& sizes);

  /// Throws Unavailable if it has not.
  Sample(const OpSignature& op, DType dtype, const Case& test);

  Contents tiles() const { return whole_.buffers; }
  const std::vector<Window>& windows() const { return windows_; }
  /// The smaller call whose result is this window.
  OpCall call_for(const Window& window) const;

 private:
  /// With tiles for buffers.
  OpCall whole_;
  std::vector<Window> windows_;
};

/// The shape in which a buffer's recipe is cooked: its own, or in a sampled case that of its tile.
Shape cooked_shape(const BufferSpec& spec, const Case& test);

}  // namespace assay
