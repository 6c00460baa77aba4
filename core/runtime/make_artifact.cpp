#include "core/runtime/make_artifact.h"

#include "core/codegen/compile.h"

namespace assay {
namespace {

Artifact compiled(Artifact artifact, ArtifactFormat format) {
  const ir::Kernel& kernel = artifact.program->kernel();
  if (format == ArtifactFormat::cuda_ptx) artifact.payload = codegen::compile_to_ptx(kernel);
  if (format == ArtifactFormat::cpu_object) artifact.payload = codegen::compile_to_object(kernel);
  artifact.format = format;
  return artifact;
}

}  // namespace

Artifact make_artifact(const Program& program, ArtifactFormat format) {
  return compiled(Artifact::of(program), format);
}

Artifact make_artifact(const Entry& entry, ArtifactFormat format) {
  return compiled(Artifact::of(entry), format);
}

}  // namespace assay
