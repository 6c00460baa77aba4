#include "core/runtime/artifact.h"

#include "core/base/enum_names.h"
#include "core/base/error.h"
#include "core/codegen/compile.h"

namespace assay {

std::string_view name_of(ArtifactFormat format) {
  return enum_names<ArtifactFormat>("cuda_ptx", "cpu_object")[format];
}

Artifact make_artifact(const Program& program, ArtifactFormat format) {
  const ir::Kernel& kernel = program.kernel();
  return {.target = kernel.name,
          .format = format,
          .entry_name = kernel.name,
          .parameters = kernel.parameters,
          .payload = format == ArtifactFormat::cuda_ptx ? codegen::compile_to_ptx(kernel)
                                                        : codegen::compile_to_object(kernel),
          .launch = kernel.launch};
}

Artifact make_artifact(const Entry& entry, ArtifactFormat format) {
  Artifact artifact = make_artifact(entry.program, format);
  artifact.target = entry.descriptor.target;
  artifact.version = entry.descriptor.version;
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

}  // namespace assay
