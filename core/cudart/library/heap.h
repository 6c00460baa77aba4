#pragma once

// The blocks that a program which assay has linked takes from malloc and new.

#include "core/cudart/protocol.h"

namespace assay::cudart {

/// Sets their room, if they start in such a block.
Rows bounded(Rows rows);

}  // namespace assay::cudart
