#pragma once

// The Eigen peer is built for one processor, so it lives in a module of its own: assay itself then
// runs anywhere, and the linker cannot mix Eigen code built with different flags.

#include <array>
#include <cstdint>

namespace assay {

/// A dense f32 problem. An elementwise op has one row.
struct PeerCall {
  float* dst;
  std::array<const float*, 3> inputs;
  float scalar;
  int64_t rows;
  int64_t cols;
};

using PeerKernel = void (*)(const PeerCall&);

}  // namespace assay

/// Null for an op that it lacks.
extern "C" assay::PeerKernel assay_find_eigen_kernel(const char* op);
