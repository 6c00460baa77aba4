#pragma once

#include "core/base/op.h"
#include "core/device/toolkit/declarations.h"

namespace assay {

/// The op that a function's name suggests. Null if there is none.
const OpSignature* guess_op(const Declaration& function);

/// A manifest for a kernel or a launcher of the user's, as far as its declaration tells. What is
/// only a guess is marked so. `source` is the file's path from the manifest.
std::string draft_manifest(const Declaration& function, const OpSignature* op,
                           std::optional<DType> dtype, const std::string& source);

}  // namespace assay
