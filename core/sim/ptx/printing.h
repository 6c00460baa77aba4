#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace assay::ptx {

/// Where a kernel's `printf` gets what it prints.
struct PrintArguments {
  /// Gives the next argument, which has 4 or 8 bytes.
  std::function<uint64_t(int bytes)> next;
  /// Gives the text at a generic address, up to a NUL or `most` bytes.
  std::function<std::string(uint64_t address, size_t most)> text_at;
};

/// As CUDA's `printf` writes it. A conversion that CUDA lacks is left as it stands.
std::string format_as_printf(std::string_view format, const PrintArguments& arguments);

}  // namespace assay::ptx
