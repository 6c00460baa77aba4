#pragma once

// A device in a process of its own, so that a kernel's crash or hang ends only that process.
// It contains faults, and not malice: the kernel can do whatever the user can.

#include "core/device/hardware.h"

namespace assay {

/// What a kernel prints goes to standard error, or nowhere.
enum class WorkerOutput : uint8_t { shown, dropped };

/// The words that start a worker: a program whose main begins with serve_if_worker(), and any
/// arguments that it needs to get there.
using WorkerCommand = std::vector<std::string>;

/// The command for a program that is its own worker.
inline WorkerCommand this_program() { return {"/proc/self/exe"}; }

/// As open_device. A fault, or a run that outlasts its limit, throws DeviceError. A fresh worker
/// then takes over, with the same kernels, and with memory whose contents are lost. Only the thread
/// that holds the reservation may launch or use memory. If a compiler is given here, the worker's
/// program needs one too.
std::unique_ptr<Hardware> open_in_worker(std::string_view name, const WorkerCommand& command,
                                         const KernelCompiler* compiler = nullptr,
                                         WorkerOutput output = WorkerOutput::shown);

/// Serves a device until the parent ends, if this process was started as a worker. Otherwise it
/// returns at once.
void serve_if_worker(int argc, char** argv, const KernelCompiler* compiler = nullptr);

}  // namespace assay
