#pragma once

#include "properties/subjects/manifest/manifest.h"
#include "properties/subjects/subject.h"

namespace assay {

/// The kernel that a manifest describes. Its target is the manifest's path.
std::shared_ptr<const Subject> manifest_subject(Manifest manifest);

}  // namespace assay
