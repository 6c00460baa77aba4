#pragma once

#include <optional>

#include "core/kernel/launch.h"

namespace assay::ptx {

/// What host code may say of a launch, besides its shape.
struct LaunchAttributes {
  /// In blocks. If it is unset, the kernel's own directive holds.
  std::optional<Dim3> cluster;
  bool allows_large_clusters = false;
  bool is_cooperative = false;
  /// Whether it may start before the launch ahead of it has ended.
  bool starts_early = false;
};

}  // namespace assay::ptx
