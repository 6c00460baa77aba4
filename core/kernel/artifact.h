#pragma once

#include "core/kernel/entry.h"

namespace assay {

enum class ArtifactFormat : uint8_t {
  cuda_ptx,
  cpu_object,
  kernel_ir,  ///< The one that every back end runs, by compiling or interpreting it.
  // The rest are external code, which has no launch rule.
  cuda_module,   ///< PTX or a cubin.
  host_library,  ///< The path of a shared library, whose function takes host pointers.
  cuda_library,  ///< The same, with device pointers.
};
std::string_view name_of(ArtifactFormat format);

constexpr bool is_external(ArtifactFormat format) { return format >= ArtifactFormat::cuda_module; }

/// For compiled code.
constexpr Processor processor_of(ArtifactFormat format) {
  return format == ArtifactFormat::cpu_object || format == ArtifactFormat::host_library
             ? Processor::cpu
             : Processor::gpu;
}

/// A kernel with all that a caller needs to launch it.
struct Artifact {
  std::string target;
  int version = 1;
  ArtifactFormat format = ArtifactFormat::kernel_ir;
  /// The kernel's symbol in the payload.
  std::string entry_name;
  /// The arguments that a launch must pass, with their dtypes.
  std::vector<ir::Parameter> parameters;
  /// Compiled code, or for `kernel_ir` the program.
  std::string payload;
  std::optional<Program> program;
  LaunchRule launch;
  /// The op that it implements, if any, and the sizes that it was made for.
  std::string op;
  Sizes fixed_sizes;
  /// Differs wherever the code does. Set for external code, which has no program to give one.
  std::string fingerprint;
  /// For a `cuda_module`: the PTX that it is or was assembled from, if that is known.
  std::string ptx;

  /// In the format `kernel_ir`. A program outside the catalog has its name as its target.
  static Artifact of(const Entry& entry);
  static Artifact of(const Program& program);

  size_t argument_count() const { return parameters.size(); }
};

class Registry {
 public:
  /// Throws InputError if it already has one of that target, version and format.
  void add(Artifact artifact);
  const Artifact* find(std::string_view target, int version, ArtifactFormat format) const;
  /// Throws InputError, saying whether the target or the version is unknown.
  const Artifact& require(std::string_view target, int version, ArtifactFormat format) const;

 private:
  std::map<std::tuple<std::string, int, ArtifactFormat>, Artifact> artifacts_;
};

}  // namespace assay
