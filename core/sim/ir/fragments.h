#pragma once

// What a warp's matrix operations give in the kernel IR.

#include <array>
#include <vector>

#include "core/base/dtype.h"
#include "core/kernel/fragments.h"
#include "core/sim/lanes.h"
#include "core/sim/taint.h"

namespace assay::sim {

/// A matrix as a warp holds it.
class Fragments {
 public:
  /// One element of each thread's.
  Words& elements(int lane) { return bits_[lane]; }
  const Words& elements(int lane) const { return bits_[lane]; }
  uint32_t& operator[](fragments::Place place) { return bits_[place.lane][place.thread]; }
  uint32_t operator[](fragments::Place place) const { return bits_[place.lane][place.thread]; }

  bool has_taints() const { return !taints_.empty(); }
  Taint taint(fragments::Place place) const {
    return has_taints() ? taints_[place.lane][place.thread] : Taint();
  }
  void set_taint(fragments::Place place, Taint taint) {
    if (!taint) return;
    taints_.resize(fragments::kLeftLanes);
    taints_[place.lane][place.thread] = taint;
  }

 private:
  alignas(32) std::array<Words, fragments::kLeftLanes> bits_{};
  std::vector<std::array<Taint, kWarpSize>> taints_;
};

/// As ir::Mma, with the bits that a GPU of that capability gives. `dtype` is that of the factors.
Fragments multiply_fragments(DType dtype, int capability, const Fragments& left,
                             const Fragments& right, const Fragments& sums);

/// As ir::LoadMatrices, from the row that each thread has read.
Fragments distribute_rows(const Fragments& rows, bool transposed);

}  // namespace assay::sim
