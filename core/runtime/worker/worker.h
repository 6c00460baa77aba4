#pragma once

// A device in a process of its own, so that a kernel's crash or hang ends only that process.
// It contains faults, and not malice: the kernel can do whatever the user can.

#include "core/runtime/device.h"

namespace assay {

/// What a kernel prints goes to standard error, or nowhere.
enum class WorkerOutput : uint8_t { shown, dropped };

/// As open_device. A fault, or a run that outlasts its limit, throws DeviceError; a fresh worker
/// then takes over, with the same kernels, and with memory whose contents are lost. Launches and
/// memory are for the thread that holds the reservation.
std::unique_ptr<Device> open_in_worker(std::string_view name,
                                       WorkerOutput output = WorkerOutput::shown);

/// A worker is this same program, so its main must begin with this. Returns in any other process.
void serve_if_worker(int argc, char** argv);

}  // namespace assay
