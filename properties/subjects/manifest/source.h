#pragma once

#include "core/cudart/stand_in.h"
#include "core/device/toolkit/kernel_signature.h"
#include "core/kernel/artifact.h"
#include "properties/subjects/manifest/expression.h"

namespace assay {

/// Text in which each {expression} stands for its value.
class TextPattern {
 public:
  TextPattern() = default;
  /// Throws InputError.
  TextPattern(std::string_view text, const Origin& origin, const std::vector<std::string>& names);

  std::string fill(const Bindings& bindings) const;
  const std::vector<Expression>& holes() const { return holes_; }

 private:
  /// One more than the holes between them.
  std::vector<std::string> pieces_;
  std::vector<Expression> holes_;
};

/// The code that a manifest names, and how it is built.
struct ManifestSource {
  enum Kind : uint8_t { cuda, ptx, cubin, library };

  struct Build {
    /// Without parameters, which follow from the arguments.
    Artifact artifact;
    /// Unknown for a library.
    std::optional<ModuleKernel> kernel;
    /// For a launcher: what the simulator runs.
    std::optional<cudart::Program> program;
  };

  Kind kind = cuda;
  /// Whether the entry is a host function in CUDA C++, which launches its own kernels.
  bool is_launcher = false;
  /// The namespaces that the entry has left out: "ops::".
  std::string scope;
  std::filesystem::path file;
  /// For a library, which is loaded by its path, only their digest.
  std::string contents;
  TextPattern entry;
  Origin entry_origin;
  Named<TextPattern> defines;
  /// For NVRTC, with the include folders.
  std::vector<std::string> options;
  /// The GPU that the simulator stands for, unless that is an H100 as usual.
  std::optional<int> capability;
  /// The numbers in CUDA C++ and its headers, or those that PTX compares with. Its tiles' sizes are
  /// among them.
  std::set<int64_t> numbers;

  /// Throws InputError.
  static ManifestSource read(const Setting& manifest, const std::vector<std::string>& names);

  /// The same wherever build() gives the same.
  std::string build_key(const Bindings& bindings) const;
  /// Throws BuildError, InputError for a header that is missing, or Unavailable if a compiler is.
  Build build(const Bindings& bindings, Processor processor) const;
  /// Of CUDA C++ and the user's headers, without comments or layout. Empty for compiled code.
  std::string digest_of_text() const;
};

/// The file that a setting names, relative to its manifest. Throws InputError if there is none.
std::filesystem::path path_in(const Setting& setting);

}  // namespace assay
