#pragma once

#include <span>

#include "core/cudart/library/modules.h"

namespace assay::cudart {

/// cudaLaunchAttribute, and the driver's CUlaunchAttribute.
struct LaunchAttribute {
  // NOLINTNEXTLINE(performance-enum-size): C code passes it as an int.
  enum Id : int {
    cooperative = 2,
    cluster_shape = 4,
    starts_early = 6,
    early_event = 7,
    event_at_start = 12,
  };

  Id id;
  alignas(8) std::array<unsigned, 16> value;
};

/// cudaLaunchConfig_t.
struct LaunchConfiguration {
  Dim grid;
  Dim block;
  size_t shared_bytes;
  Handle stream;
  const LaunchAttribute* attributes;
  unsigned attribute_count;

  /// `kernel` may be null.
  LaunchKernel::Shape shape_for(const KernelInfo* kernel) const {
    LaunchKernel::Shape shape{{grid.wide(), block.wide(), static_cast<int64_t>(shared_bytes)}};
    ptx::LaunchAttributes& own = shape.attributes;
    if (kernel != nullptr)
      own = {kernel->resources.required_cluster, kernel->resources.allows_large_clusters};
    for (const auto& [id, value] : std::span(attributes, attribute_count)) {
      if (id == LaunchAttribute::cooperative) own.is_cooperative = value[0] != 0;
      if (id == LaunchAttribute::starts_early) own.starts_early = value[0] != 0;
      if (id == LaunchAttribute::cluster_shape && (value[0] | value[1] | value[2]) != 0)
        own.cluster = {value[0], value[1], value[2]};
      if (id == LaunchAttribute::early_event || id == LaunchAttribute::event_at_start)
        lack("an event that a launch records before its end");
    }
    return shape;
  }
};

/// CUlaunchConfig.
struct DriverConfiguration {
  Dim grid;
  Dim block;
  unsigned shared_bytes;
  Handle stream;
  const LaunchAttribute* attributes;
  unsigned attribute_count;

  LaunchConfiguration widened() const {
    return {grid, block, shared_bytes, stream, attributes, attribute_count};
  }
};

}  // namespace assay::cudart
