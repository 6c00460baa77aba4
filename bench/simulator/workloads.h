#pragma once

#include <array>
#include <functional>
#include <map>

#include "core/base/host_tensor.h"

namespace assay {

/// A launch of one of the kernels beside this file, and the same work in scalar C.
struct Workload {
  /// Along x and y.
  std::array<int64_t, 2> grid;
  std::array<int64_t, 2> block;
  /// The kernel's first parameters. It writes the first, and only reads the others.
  std::vector<HostTensor> buffers;
  /// Whether it reads what the first one starts with.
  bool updates = false;
  /// Its other parameters.
  std::vector<int> sizes;
  /// Computes the first buffer in place.
  std::function<void(std::vector<HostTensor>&)> compute;
  /// How far the kernel may be from that, in any element.
  double tolerance = 0;
  std::string file = "kernels.cu";
};

/// By kernel. Each makes a workload with `scale` times as many blocks as its smallest.
const std::map<std::string, Workload (*)(int scale)>& workloads();

/// A product of 1,024³ in bf16, by tensor copies and `wgmma`.
Workload wgmma_workload();

}  // namespace assay
