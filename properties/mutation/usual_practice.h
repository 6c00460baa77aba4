#pragma once

#include "core/device/worker/worker.h"
#include "properties/subjects/subject.h"

namespace assay {

/// The test that kernels commonly get: one round shape, normal data, a zeroed output, and allclose
/// at 1e-4. It runs on the CPU, and fails too if the kernel crashes or hangs.
bool passes_usual_test(const Subject& subject, const WorkerCommand& worker);

}  // namespace assay
