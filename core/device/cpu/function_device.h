#pragma once

#include "core/device/hardware.h"

namespace assay {

/// The CPU, on which a `host_library` artifact stands for this function of the program itself.
/// What the function throws counts as a fault of the device.
std::unique_ptr<Hardware> open_function_device(std::function<void(Arguments)> function);

}  // namespace assay
