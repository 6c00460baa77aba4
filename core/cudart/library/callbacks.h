#pragma once

// Host functions on streams.

#include <functional>

#include "core/cudart/protocol.h"

namespace assay::cudart {

/// The stream's earlier work has been done by now, so the function runs at once. `caller` is the
/// function of NVIDIA's interface.
Status call_in_turn(const char* caller, Handle stream, const std::function<void()>& function);

}  // namespace assay::cudart
