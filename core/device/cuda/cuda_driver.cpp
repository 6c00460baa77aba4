#include "core/device/cuda/cuda_driver.h"

#include <dlfcn.h>

#include "core/base/error.h"

namespace assay {
namespace {

template <class Function>
void resolve(void* library, const char* symbol, Function& function) {
  function = reinterpret_cast<Function>(dlsym(library, symbol));
  if (!function) throw Unavailable("the NVIDIA driver is older than CUDA 12: it lacks {}", symbol);
}

CudaDriver open_driver() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW);
  if (!library) throw Unavailable("no NVIDIA driver: {}", dlerror());
  CudaDriver driver;
#define ASSAY_RESOLVE(function, version, suffix) resolve(library, #function suffix, driver.function)
  ASSAY_CUDA_FUNCTIONS(ASSAY_RESOLVE);
#undef ASSAY_RESOLVE
  if (const CUresult result = driver.cuInit(0); result != CUDA_SUCCESS) {
    throw Unavailable("the NVIDIA driver did not start: {}", driver.describe(result));
  }
  return driver;
}

}  // namespace

const CudaDriver& CudaDriver::get() {
  static const CudaDriver driver = open_driver();
  return driver;
}

std::string CudaDriver::describe(CUresult result) const {
  const char* name = nullptr;
  const char* meaning = nullptr;
  if (cuGetErrorName(result, &name) != CUDA_SUCCESS ||
      cuGetErrorString(result, &meaning) != CUDA_SUCCESS) {
    return fmt::format("CUDA error {}", static_cast<int>(result));
  }
  return fmt::format("{} ({})", name, meaning);
}

void CudaDriver::require(CUresult result) const {
  if (result != CUDA_SUCCESS) throw Unavailable("cannot open the GPU: {}", describe(result));
}

CUdevice CudaDriver::device() const {
  CUdevice first = 0;
  require(cuDeviceGet(&first, 0));
  return first;
}

int CudaDriver::attribute(CUdevice_attribute which) const {
  int value = 0;
  require(cuDeviceGetAttribute(&value, which, device()));
  return value;
}

Gpu CudaDriver::gpu() const {
  std::array<char, 256> model{};
  require(cuDeviceGetName(model.data(), model.size(), device()));
  int version = 0;
  require(cuDriverGetVersion(&version));
  return {model.data(),
          10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
              attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
          version};
}

Gpu first_gpu() { return CudaDriver::get().gpu(); }

int count_gpus() {
  try {
    int count = 0;
    return CudaDriver::get().cuDeviceGetCount(&count) == CUDA_SUCCESS ? count : 0;
  } catch (const Unavailable&) {
    return 0;
  }
}

}  // namespace assay
