#include "core/runtime/cuda_driver.h"

#include <dlfcn.h>

#include "core/base/error.h"

namespace assay {
namespace {

template <class Function>
void resolve(void* library, const char* symbol, Function& function) {
  function = reinterpret_cast<Function>(dlsym(library, symbol));
  if (!function) throw Unavailable("the NVIDIA driver is too old: it lacks {}", symbol);
}

CudaDriver open_driver() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW);
  if (!library) throw Unavailable("no NVIDIA driver: {}", dlerror());
  CudaDriver driver;
#define ASSAY_QUOTE(symbol) #symbol
#define ASSAY_RESOLVE(function) resolve(library, ASSAY_QUOTE(function), driver.function)
  ASSAY_CUDA_FUNCTIONS(ASSAY_RESOLVE);
  resolve(library, "cuEventElapsedTime", driver.event_elapsed_time);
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

}  // namespace assay
