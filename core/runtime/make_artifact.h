#pragma once

#include "core/kernel/artifact.h"

namespace assay {

/// Compiles. Needs no device. Throws BuildError.
Artifact make_artifact(const Entry& entry, ArtifactFormat format);
Artifact make_artifact(const Program& program, ArtifactFormat format);

}  // namespace assay
