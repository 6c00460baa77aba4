#pragma once

#include "core/base/buffer.h"
#include "core/tensor/program.h"

namespace assay::tensor {

/// A program that computes one window of another program's output, and no more than that needs.
struct Slice {
  /// A window of the other program's parameter that has this index.
  struct Source {
    size_t parameter;
    Window window;
  };

  Program program;
  /// What each of its parameters holds. One of the other's may be read in several windows.
  std::vector<Source> sources;
};

/// Nothing if the window cannot be traced back through some operation: a scan, a custom call, a
/// scatter along an axis that is cut, or a reshape before which those elements are no window.
std::optional<Slice> slice(const Program& program, size_t output, const Window& window);

}  // namespace assay::tensor
