#include "core/kernel/artifact.h"

#include <fmt/ranges.h>

#include "core/base/error.h"
#include "core/base/util/enum_names.h"

namespace assay {

std::string_view name_of(ArtifactFormat format) {
  return enum_names<ArtifactFormat>("cuda_ptx", "cpu_object", "kernel_ir", "cuda_module",
                                    "host_library", "cuda_library")[format];
}

Artifact Artifact::of(const Program& program) {
  const ir::Kernel& kernel = program.kernel();
  return {.target = kernel.name,
          .entry_name = kernel.name,
          .parameters = kernel.parameters,
          .program = program,
          .launch = kernel.launch};
}

Artifact Artifact::of(const Entry& entry) {
  Artifact artifact = of(entry.program);
  artifact.target = entry.descriptor.target;
  artifact.version = entry.descriptor.version;
  artifact.op = entry.descriptor.op;
  artifact.fixed_sizes = entry.descriptor.specialization.sizes();
  return artifact;
}

void Registry::add(Artifact artifact) {
  if (find(artifact.target, artifact.version, artifact.format)) {
    throw InputError("{} version {} is already registered as {}", artifact.target, artifact.version,
                     name_of(artifact.format));
  }
  std::tuple key{artifact.target, artifact.version, artifact.format};
  artifacts_.emplace(std::move(key), std::move(artifact));
}

const Artifact* Registry::find(std::string_view target, int version, ArtifactFormat format) const {
  const auto found = artifacts_.find({std::string(target), version, format});
  return found == artifacts_.end() ? nullptr : &found->second;
}

const Artifact& Registry::require(std::string_view target, int version,
                                  ArtifactFormat format) const {
  if (const Artifact* artifact = find(target, version, format)) return *artifact;
  std::vector<int> versions;
  for (const auto& [key, artifact] : artifacts_) {
    if (artifact.target == target && artifact.format == format)
      versions.push_back(artifact.version);
  }
  if (versions.empty()) throw InputError("no kernel has the target {:?}", target);
  throw InputError("{} has no version {}; it has {}", target, version, fmt::join(versions, ", "));
}

}  // namespace assay
