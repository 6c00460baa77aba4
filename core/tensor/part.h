#pragma once

#include "core/base/buffer.h"
#include "core/tensor/program.h"

namespace assay::tensor {

/// A program that computes one window of another program's output, and no more than that needs.
struct Part {
  /// A window of the other program's parameter that has this index.
  struct Source {
    size_t parameter;
    Window window;
  };

  Program program;
  /// What each of its parameters holds. One of the other's may be read in several windows.
  std::vector<Source> sources;
};

/// Where an operation cannot give just a window, as a scan cannot, the part computes more of it.
Part part_of(const Program& program, size_t output, const Window& window);

}  // namespace assay::tensor
