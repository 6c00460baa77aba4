#pragma once

#include "core/kernel/entry.h"

namespace assay {

enum class ArtifactFormat : uint8_t { cuda_ptx, cpu_object };
std::string_view name_of(ArtifactFormat format);

/// A compiled kernel with all that a caller needs to launch it.
struct Artifact {
  std::string target;
  int version = 1;
  ArtifactFormat format = ArtifactFormat::cuda_ptx;
  /// The kernel's symbol in the payload.
  std::string entry_name;
  /// The arguments that a launch must pass, with their dtypes.
  std::vector<ir::Parameter> parameters;
  std::string payload;
  LaunchRule launch;

  size_t argument_count() const { return parameters.size(); }
};

/// Compiles. Needs no device. Throws BuildError.
Artifact make_artifact(const Entry& entry, ArtifactFormat format);
/// For a program outside the catalog, whose target is its name.
Artifact make_artifact(const Program& program, ArtifactFormat format);

class Registry {
 public:
  /// Throws InputError if it already has one of that target, version and format.
  void add(Artifact artifact);
  const Artifact* find(std::string_view target, int version, ArtifactFormat format) const;

 private:
  std::map<std::tuple<std::string, int, ArtifactFormat>, Artifact> artifacts_;
};

}  // namespace assay
