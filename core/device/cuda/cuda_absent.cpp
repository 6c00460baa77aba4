#include "core/base/error.h"
#include "core/device/cuda/gpu.h"
#include "core/device/hardware.h"

namespace assay {
namespace {

constexpr std::string_view kAbsence =
    "assay was built without the CUDA toolkit (cuda.h and libdevice)";

}  // namespace

std::unique_ptr<Hardware> open_cuda_device(const KernelCompiler* /*compiler*/) {
  throw Unavailable("{}", kAbsence);
}

Gpu first_gpu() { throw Unavailable("{}", kAbsence); }

int count_gpus() { return 0; }

}  // namespace assay
