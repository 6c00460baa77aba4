#include "core/device/cuda/cuda_kernel.h"

#include <elf.h>

#include <algorithm>
#include <bit>
#include <charconv>

#include "core/base/error.h"
#include "core/base/util/text.h"
#include "core/ptx/lexer.h"

namespace assay {
namespace {

/// PTX for sm_90 runs from there on, for sm_90f within that family, and for sm_90a only there.
bool targets_another_gpu(std::string_view text, int capability) {
  constexpr std::string_view kPrefix = "sm_";
  const std::vector<ptx::Token> tokens = ptx::tokenize(text);
  const auto directive = std::ranges::find(tokens, ".target", &ptx::Token::text);
  if (directive == tokens.end() || !directive[1].text.starts_with(kPrefix)) return false;
  const std::string_view target = directive[1].text.substr(kPrefix.size());
  int wanted = 0;
  std::from_chars(target.data(), target.data() + target.size(), wanted);
  if (target.ends_with('a')) return wanted != capability;
  return wanted > capability || (target.ends_with('f') && wanted / 10 != capability / 10);
}

/// Whether another GPU or driver might take the code that this one has refused.
bool might_load_elsewhere(const Artifact& artifact, CUresult result, const Gpu& gpu) {
  constexpr std::array kLacks{CUDA_ERROR_NO_BINARY_FOR_GPU, CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
                              CUDA_ERROR_JIT_COMPILER_NOT_FOUND,
                              CUDA_ERROR_JIT_COMPILATION_DISABLED, CUDA_ERROR_NOT_SUPPORTED};
  if (std::ranges::count(kLacks, result) > 0) return true;
  // A driver cannot tell a damaged cubin from one that a newer toolkit has made.
  if (artifact.payload.starts_with(ELFMAG))
    return result == CUDA_ERROR_INVALID_IMAGE || result == CUDA_ERROR_INVALID_SOURCE;
  return targets_another_gpu(artifact.payload, gpu.capability);
}

class CudaKernel final : public LoadedKernel {
 public:
  CudaKernel(CudaContext& context, const Artifact& artifact)
      : LoadedKernel(artifact), context_(context), library_(context) {
    const CudaDriver& driver = context.driver();
    // A library compiles on many threads at once. Loading a module takes a lock, and the linker
    // makes slower code.
    CUresult result =
        driver.cuLibraryLoadData(&library_.raw, artifact.payload.c_str(), options_.data(),
                                 values_.data(), options_.size(), nullptr, nullptr, 0);
    CUmodule module = nullptr;
    if (result == CUDA_SUCCESS) result = driver.cuLibraryGetModule(&module, library_.raw);
    if (result == CUDA_SUCCESS)
      result = driver.cuModuleGetFunction(&function_, module, artifact.entry_name.c_str());
    if (result != CUDA_SUCCESS) fail_to_load(artifact, result);
  }

 private:
  [[noreturn]] void fail_to_load(const Artifact& artifact, CUresult result) const {
    const CudaDriver& driver = context_.driver();
    // Another thread's kernel may have broken the context, which is no fault of this one.
    context_.note(driver.cuCtxSynchronize());
    context_.require_healthy();
    if (result == CUDA_ERROR_OUT_OF_MEMORY) context_.check(result, "loading a kernel");
    const std::string cause(trimmed(fmt::format("{} {}", driver.describe(result), log_.data())));
    if (const Gpu& gpu = context_.gpu(); might_load_elsewhere(artifact, result, gpu)) {
      throw Unavailable(
          "{} needs another GPU than sm_{}, or another driver than this one for CUDA {}.{}: {}",
          artifact.target, gpu.capability, gpu.cuda_major(), gpu.cuda_minor(), cause);
    }
    throw BuildError("the driver rejected {}: {}", artifact.target, cause);
  }

  void allow_shared_bytes(int64_t bytes) const {
    const std::scoped_lock lock(shared_bytes_mutex_);
    if (bytes <= allowed_shared_bytes_) return;
    if (bytes > context_.most_shared_bytes()) {
      throw Unavailable("the kernel needs {} bytes of shared memory; this GPU gives {}", bytes,
                        context_.most_shared_bytes());
    }
    const CUresult result = context_.driver().cuFuncSetAttribute(
        function_, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, static_cast<int>(bytes));
    if (result == CUDA_ERROR_INVALID_VALUE) {
      throw LaunchError("{} bytes of dynamic shared memory do not fit beside the kernel's static",
                        bytes);
    }
    context_.check(result, "reserving shared memory");
    allowed_shared_bytes_ = bytes;
  }

  void start(const Launch& launch, Arguments arguments) const {
    constexpr std::array kRefusals{CUDA_ERROR_INVALID_VALUE, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES,
                                   CUDA_ERROR_INVALID_CLUSTER_SIZE};
    const auto& [grid, block, shared_bytes] = launch;
    allow_shared_bytes(shared_bytes);
    std::vector<void*> pointers = addresses_of(arguments);
    const CudaDriver& driver = context_.driver();
    const CUresult result =
        driver.cuLaunchKernel(function_, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                              shared_bytes, nullptr, pointers.data(), nullptr);
    if (std::ranges::count(kRefusals, result) > 0)
      throw LaunchError("the GPU refused {}: {}", to_string(launch), driver.describe(result));
    context_.check(result, "a launch");
  }

  void run(const Launch& launch, Arguments arguments) const override {
    try {
      start(launch, arguments);
    } catch (const Error&) {
      // Or a fault in an earlier launch of this case would be blamed on the next case.
      context_.wait();
      throw;
    }
  }

  CudaContext& context_;
  /// These three outlive the library, which may compile lazily and then writes to them.
  std::array<char, 4096> log_{};
  std::array<CUjit_option, 2> options_{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  std::array<void*, 2> values_{log_.data(), std::bit_cast<void*>(log_.size() - 1)};
  CudaHandle<CUlibrary, &CudaDriver::cuLibraryUnload> library_;
  CUfunction function_ = nullptr;
  mutable std::mutex shared_bytes_mutex_;
  mutable int64_t allowed_shared_bytes_ = 0;
};

}  // namespace

std::unique_ptr<LoadedKernel> load_cuda_kernel(CudaContext& context, const Artifact& artifact) {
  return std::make_unique<CudaKernel>(context, artifact);
}

}  // namespace assay
