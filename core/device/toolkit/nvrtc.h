#pragma once

// CUDA C++ to PTX and a cubin, by NVRTC or else by nvcc. NVRTC is opened at run time, and needs no
// GPU.

#include <filesystem>

#include "core/device/toolkit/kernel_signature.h"

namespace assay {

struct CudaSource {
  std::filesystem::path file;
  /// Without a byte-order mark.
  std::string text;
  /// As C++ names it: "softmax<128>".
  std::string entry;
  /// Where that name was written, for an error in it.
  std::filesystem::path entry_file;
  int64_t entry_line = 1;
  /// As NVRTC takes them. Without an -arch, the code is for `capability`.
  std::vector<std::string> options;
  /// If it is unset, that of this machine's GPU, or else an H100's.
  std::optional<int> capability;
};

struct CompiledCuda {
  std::string cubin;
  /// With the source's lines.
  std::string ptx;
  ModuleKernel kernel;
};

/// Throws BuildError with the compiler's messages, InputError for a header that is missing, or
/// Unavailable if both compilers are missing, or the source needs nvcc and that is.
CompiledCuda compile_cuda(CudaSource source);

/// "NVRTC 13.0". Throws Unavailable, saying why.
std::string describe_nvrtc();

}  // namespace assay
