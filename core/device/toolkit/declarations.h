#pragma once

// The kernels and launchers that a CUDA source defines, as far as its text tells. No macro is
// expanded, so this finds templates that nothing instantiates, and needs no compiler.

#include <string>
#include <vector>

namespace assay {

struct Declaration {
  struct Parameter {
    /// "const float*"
    std::string type;
    std::string name;
  };

  /// With its namespaces.
  std::string name;
  /// Otherwise it is a host function that launches kernels, itself or through another.
  bool is_kernel = false;
  std::vector<Parameter> template_parameters;
  std::vector<Parameter> parameters;

  /// "softmax<int THREADS>(float* dst, int cols)"
  std::string spelling() const;
};

/// In the order of the text, which has no comments.
std::vector<Declaration> find_declarations(std::string_view code);

/// Whether a name as a programmer spells it, such as "norm<half, 128>", means the one that the
/// demangler spells "ops::norm<__half, 128u, true>". Namespaces and the last arguments of a
/// template may be left out, unless the match is to be exact.
bool is_spelling_of(std::string_view written, std::string_view demangled, bool is_exact);

}  // namespace assay
