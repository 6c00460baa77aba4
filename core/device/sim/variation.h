#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/sim/write_races.h"

namespace assay {

namespace ptx {
struct Kernel;
}  // namespace ptx

/// One of the ways in which a GPU could run the same code.
struct Variation {
  enum Earlier : uint8_t { none, smallest, smaller, larger, halved_first, doubled_first };

  /// How it differs from the plain way, for a message.
  std::string circumstance;
  /// Whether the kernel IR runs as the PTX that it compiles to.
  bool compiles = false;
  /// Whether each mul and add that names no rounding is fused.
  bool fuses = false;
  /// Whether lanes that have parted join again as soon as they can, or only where they must.
  bool reconverges = true;
  sim::WriteRaces::Winner winner = sim::WriteRaces::last;
  size_t round = 0;
  /// Whether a launch of up to kMostStepsWhenWhole steps runs all its blocks, however small its
  /// task.
  bool runs_whole = false;
  /// The sizes at which host code that keeps state is called first.
  Earlier earlier = none;

  /// What one of a case's sizes is in that earlier call, if it is allowed to be.
  int64_t earlier_size(size_t index, int64_t size) const;
  /// A copy, with one more circumstance.
  Variation with(std::string_view another) const;
  /// What else ptxas and a GPU could make of these kernels.
  std::vector<Variation> others_for(std::span<const std::shared_ptr<const ptx::Kernel>> all) const;
};

inline constexpr int64_t kMostStepsWhenWhole = int64_t{1} << 28;

}  // namespace assay
