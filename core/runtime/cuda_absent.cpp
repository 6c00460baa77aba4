#include "core/base/error.h"
#include "core/runtime/device.h"
#include "core/runtime/gpu.h"

namespace assay {
namespace {

constexpr std::string_view kAbsence =
    "assay was built without the CUDA toolkit (cuda.h and libdevice)";

}  // namespace

std::unique_ptr<Device> open_cuda_device() { throw Unavailable("{}", kAbsence); }

Gpu first_gpu() { throw Unavailable("{}", kAbsence); }

int count_gpus() { return 0; }

}  // namespace assay
