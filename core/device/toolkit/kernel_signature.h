#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/base/dtype.h"

namespace assay {

/// One parameter of a compiled kernel, as far as its code tells.
struct KernelParameter {
  /// What it may be. PTX and cubins do not always say, and a structure is none of them.
  enum Kind : uint8_t { pointer = 1, integer = 2, real = 4 };

  /// As the code spells its type.
  std::string type;
  uint8_t kinds = 0;
  int64_t bytes = 0;
  bool may_be_unsigned = true;
  /// For a C++ pointer: the dtype that it points to, if it is one, and whether that is const.
  std::optional<DType> pointee;
  bool is_const = false;
  /// Whether it points to numbers that are wider than a byte, and so not to raw memory.
  bool points_to_numbers = false;

  bool may_be(Kind kind) const { return (kinds & kind) != 0; }
};

using KernelSignature = std::vector<KernelParameter>;

/// From the text between a C++ declaration's parentheses, as the demangler writes it.
KernelSignature parse_cpp_parameters(std::string_view list);

/// A kernel in PTX or a cubin.
struct ModuleKernel {
  std::string symbol;
  /// Without mangling: "softmax<128>".
  std::string name;
  KernelSignature signature;
};

/// These throw InputError for a file that is not of their kind.
std::vector<ModuleKernel> kernels_in_ptx(std::string_view text);
std::vector<ModuleKernel> kernels_in_cubin(std::string_view bytes);
/// By symbol, the registers that each thread of a kernel needs.
std::map<std::string, int> registers_in_cubin(std::string_view bytes);

}  // namespace assay
