#pragma once

#include "core/device/compiler.h"
#include "core/kernel/entry.h"

namespace assay {

/// The compiler that is built on LLVM.
const KernelCompiler& llvm_compiler();

/// These compile a kernel for a registry or a device. They need no GPU, and throw BuildError.
Artifact make_artifact(const Program& program, ArtifactFormat format);
Artifact make_artifact(const Entry& entry, ArtifactFormat format);

}  // namespace assay
