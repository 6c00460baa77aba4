#pragma once

#include <string>

namespace assay {

/// What the driver tells of a GPU without opening it.
struct Gpu {
  std::string model;
  /// 90 for sm_90.
  int capability = 0;
  /// The newest CUDA that the driver serves: 12040 for 12.4.
  int cuda_version = 0;

  int cuda_major() const { return cuda_version / 1000; }
  int cuda_minor() const { return cuda_version % 1000 / 10; }
};

/// Throws Unavailable, saying what is missing.
Gpu first_gpu();

}  // namespace assay
