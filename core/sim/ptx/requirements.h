#pragma once

#include <optional>

#include "core/ptx/syntax.h"
#include "core/sim/architecture.h"

namespace assay::ptx {

/// An instruction that only some GPUs have.
struct Requirement {
  /// The least and the greatest compute capability.
  std::pair<int, int> gpus;
  std::string spelling;
  std::string place;

  /// Unset if every GPU has it. It has no place yet.
  static std::optional<Requirement> of(const Instruction& instruction);
  /// Throws Unavailable, as a driver refuses such code whether or not it would run.
  void check(const sim::Architecture& gpu) const;
};

}  // namespace assay::ptx
