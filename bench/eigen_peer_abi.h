#pragma once

// The Eigen peer is built for one processor, so it lives in a module of its own: assay itself then
// runs anywhere, and the linker cannot mix Eigen code built with different flags.

#include <array>
#include <cstdint>

namespace assay {

/// One thread's share of a dense f32 problem.
struct PeerCall {
  float* dst;
  std::array<const void*, 3> inputs;
  float scalar;
  /// In the order of the op's signature.
  std::array<int64_t, 4> sizes;
  /// The rows of dst to write; if it is a vector, the elements.
  int64_t first;
  int64_t end;
};

using PeerKernel = void (*)(const PeerCall&);

}  // namespace assay

/// Null for an op that it lacks.
extern "C" assay::PeerKernel assay_find_eigen_kernel(const char* op);
