#pragma once

// nvcc takes what NVRTC does not: the C++ library, host code, and headers with a byte-order mark.
// It is several times slower, so it gets only the sources that NVRTC refuses or would misread.

#include "core/device/toolkit/nvrtc.h"

namespace assay {

/// What either compiler made of a source.
struct CompilerOutput {
  bool has_compiled = false;
  std::string log;
  std::string cubin;
  std::string ptx;
  /// The mangled names of the entry, and of the probe that tells its type.
  std::string entry;
  std::string probe;
};

/// A kernel whose mangled name holds the type of the entry, as an extern "C" symbol does not.
inline constexpr std::string_view kProbe = "assay_probe<assay_entry>";

/// Makes a compiler blame this line of a file for the next line of C++.
std::string line_directive(const std::filesystem::path& file, int64_t line);

/// The lines that declare that probe, for the end of the source.
std::string probe_declaration(const CudaSource& source);

/// It reads the source's file, and not its text. Gives nothing if there is no nvcc.
std::optional<CompilerOutput> run_nvcc(const CudaSource& source);

}  // namespace assay
