#pragma once

#include "properties/subjects/program/draft.h"

namespace assay {

/// Emits one random operation, well typed, with what operands it needs, and offers it for adoption.
/// False if nothing came of it.
bool propose_operation(Draft& draft);

}  // namespace assay
