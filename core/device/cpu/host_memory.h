#pragma once

#include "core/device/device.h"

namespace assay {

/// Memory of this process. Throws Unavailable if there is not that much.
std::unique_ptr<DeviceMemory> allocate_on_host(int64_t bytes);

}  // namespace assay
