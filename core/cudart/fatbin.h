#pragma once

#include <string>
#include <string_view>

namespace assay::cudart {

/// The code that a GPU would take from a fatbin, which is how nvcc puts kernels in a program.
struct DeviceCode {
  std::string ptx;
  /// The architecture that the PTX was compiled for.
  int ptx_capability = 0;
  /// The machine code for this GPU. It is empty if there is none.
  std::string cubin;
};

/// The text of PTX is taken too. Throws InputError if it is damaged, and Unavailable if it has no
/// PTX that a GPU of this capability could run.
DeviceCode read_fatbin(std::string_view bytes, int capability);

}  // namespace assay::cudart
