#pragma once

#include <string>
#include <string_view>

#include "core/base/host_tensor.h"

namespace assay {

struct NpyHeader {
  std::string descr;
  bool fortran_order = false;
  Shape shape;
};

/// Parses the Python dict literal that heads a .npy file. Throws InputError.
NpyHeader parse_npy_header(std::string_view text);

}  // namespace assay
