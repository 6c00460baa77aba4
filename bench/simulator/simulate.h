#pragma once

#include <chrono>

#include "bench/simulator/workloads.h"

namespace assay {

struct Simulated {
  HostTensor result;
  /// An instruction counts once for each thread that reaches it.
  int64_t instructions;
  /// Without the copies before and after it.
  std::chrono::duration<double, std::milli> launch_time;
};

/// Compiles a kernel. Each call of what it gives makes a machine, runs one launch there with every
/// check on, and reads back the first buffer.
std::function<Simulated(const Workload&)> simulator_for(const std::string& source,
                                                        const std::string& kernel);

}  // namespace assay
