#include "core/codegen/compiler.h"

#include "core/codegen/compile.h"
#include "core/codegen/loaded_object.h"

namespace assay {
namespace {

Artifact compiled(Artifact artifact, ArtifactFormat format) {
  const ir::Kernel& kernel = artifact.program->kernel();
  if (format == ArtifactFormat::cuda_ptx) artifact.payload = codegen::compile_to_ptx(kernel);
  if (format == ArtifactFormat::cpu_object) artifact.payload = codegen::compile_to_object(kernel);
  artifact.format = format;
  return artifact;
}

class LlvmCompiler final : public KernelCompiler {
 public:
  Artifact compile(const Program& program, ArtifactFormat format) const override {
    return make_artifact(program, format);
  }
  std::unique_ptr<LinkedObject> link(std::string_view object) const override {
    return std::make_unique<codegen::LoadedObject>(object);
  }
  std::string host_processor() const override { return codegen::host_processor(); }
};

}  // namespace

const KernelCompiler& llvm_compiler() {
  static const LlvmCompiler compiler;
  return compiler;
}

Artifact make_artifact(const Program& program, ArtifactFormat format) {
  return compiled(Artifact::of(program), format);
}

Artifact make_artifact(const Entry& entry, ArtifactFormat format) {
  return compiled(Artifact::of(entry), format);
}

}  // namespace assay
