// What the cuda device makes of a driver's answers, which a stand-in gives here without a GPU.

#include "core/base/tests/support.h"
#include "core/device/cuda/cuda_driver.h"

namespace assay {
namespace {

struct Script {
  int capability = 90;
  int shared_bytes = 227 * 1024;
  CUresult create_event = CUDA_SUCCESS;
  CUresult load = CUDA_SUCCESS;
  CUresult launch = CUDA_SUCCESS;
  CUresult wait = CUDA_SUCCESS;
  /// The calls whose order matters.
  std::string calls;
};

Script script;

CUresult logged(const char* call, CUresult result = CUDA_SUCCESS) {
  script.calls += fmt::format("{} ", call);
  return result;
}

int scripted_attribute(CUdevice_attribute which) {
  switch (which) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return script.capability / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return script.capability % 10;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return script.shared_bytes;
    default: return 1;
  }
}

CudaDriver scripted_driver() {
  CudaDriver driver;
#define ASSAY_SUCCEED(function, version, suffix) \
  driver.function = [](auto...) { return CUDA_SUCCESS; }
  ASSAY_CUDA_FUNCTIONS(ASSAY_SUCCEED);
#undef ASSAY_SUCCEED
  driver.cuGetErrorName = [](auto...) { return CUDA_ERROR_INVALID_VALUE; };
  driver.cuDriverGetVersion = [](int* version) {
    *version = 12040;
    return CUDA_SUCCESS;
  };
  driver.cuDeviceGetAttribute = [](int* value, CUdevice_attribute which, CUdevice) {
    *value = scripted_attribute(which);
    return CUDA_SUCCESS;
  };
  driver.cuMemAlloc = [](CUdeviceptr* pointer, size_t) {
    *pointer = kDeviceAlignment;
    return CUDA_SUCCESS;
  };
  driver.cuEventCreate = [](auto...) { return script.create_event; };
  driver.cuLibraryLoadData = [](auto...) { return script.load; };
  driver.cuLaunchKernel = [](auto...) { return logged("launch", script.launch); };
  driver.cuCtxSynchronize = [] { return logged("wait", script.wait); };
  driver.cuEventRecord = [](auto...) { return logged("record"); };
  driver.cuMemFree = [](auto...) { return logged("free"); };
  return driver;
}

class ScriptedGpu : public testing::Test {
 protected:
  ScriptedGpu() { script = {}; }

  Hardware& device() {
    if (!device_) device_ = open_cuda_device(driver_);
    return *device_;
  }
  std::unique_ptr<LoadedKernel> load(const std::string& payload = "") {
    return device().load_artifact(
        {.target = "k", .format = ArtifactFormat::cuda_module, .payload = payload});
  }
  void launch(CUresult result) {
    script.launch = result;
    load()->launch({{1}, {1}}, {});
  }

 private:
  CudaDriver driver_ = scripted_driver();
  std::unique_ptr<Hardware> device_;
};

TEST_F(ScriptedGpu, IsAbsentIfItIsTooOldOrCannotBeOpened) {
  script.capability = 70;
  EXPECT_THAT([&] { device(); }, throws<Unavailable>("is sm_70; assay needs sm_75"));
  script = {.create_event = CUDA_ERROR_ILLEGAL_ADDRESS};
  EXPECT_THAT([&] { device(); }, throws<Unavailable>("cannot open the GPU"));
}

TEST_F(ScriptedGpu, DoesNotBlameAKernelForWhatTheDriverLacks) {
  for (const CUresult result : {CUDA_ERROR_UNSUPPORTED_PTX_VERSION, CUDA_ERROR_NO_BINARY_FOR_GPU,
                                CUDA_ERROR_JIT_COMPILER_NOT_FOUND, CUDA_ERROR_INVALID_IMAGE}) {
    script.load = result;
    EXPECT_THAT([&] { load("\177ELF"); },
                throws<Unavailable>("than sm_90, or another driver than this one for CUDA 12.4"));
  }
  EXPECT_THAT([&] { load("not code"); }, throws<BuildError>("the driver rejected k"));
}

TEST_F(ScriptedGpu, BlamesPtxOnlyIfItIsForThisGpu) {
  script = {.capability = 103, .load = CUDA_ERROR_INVALID_PTX};
  const auto loading = [&](const char* target) {
    return
        [=, this] { load(fmt::format("// .target sm_999\n.version 8.8\n.target {}\n", target)); };
  };
  for (const char* target : {"sm_80", "sm_100f", "sm_103", "sm_103a"})
    EXPECT_THAT(loading(target), throws<BuildError>("rejected")) << target;
  for (const char* target : {"sm_90a", "sm_100a", "sm_120", "sm_120f"})
    EXPECT_THAT(loading(target), throws<Unavailable>("another GPU")) << target;
}

TEST_F(ScriptedGpu, StaysUsableAfterARefusalOrALackOfMemory) {
  EXPECT_THROW(launch(CUDA_ERROR_INVALID_CLUSTER_SIZE), LaunchError);
  EXPECT_THROW(launch(CUDA_ERROR_OUT_OF_MEMORY), Unavailable);
  script.load = CUDA_ERROR_OUT_OF_MEMORY;
  EXPECT_THROW(load(), Unavailable);
  EXPECT_NO_THROW(device().reserve(1));
}

TEST_F(ScriptedGpu, DoesNotBlameAKernelForAWatchdogOrAContainedError) {
  for (const CUresult result : {CUDA_ERROR_LAUNCH_TIMEOUT, static_cast<CUresult>(226)}) {
    script.wait = result;
    EXPECT_THROW(device().time([] {}), DeviceLost) << result;
  }
}

TEST_F(ScriptedGpu, DoesNotCallAFailureOfItsMemoryACrash) {
  EXPECT_THROW(launch(CUDA_ERROR_ECC_UNCORRECTABLE), Unavailable);
  EXPECT_THAT([&] { device().reserve(1); }, throws<Unavailable>("unusable"));
}

TEST_F(ScriptedGpu, ReportsAnEarlierLaunchsFaultBeforeARefusal) {
  script.wait = CUDA_ERROR_MISALIGNED_ADDRESS;
  EXPECT_THROW(launch(CUDA_ERROR_INVALID_VALUE), AlignmentError);
}

TEST_F(ScriptedGpu, WaitsBeforeItFreesMemory) {
  device().allocate_bytes(4);
  EXPECT_EQ(script.calls, "wait free ");
}

TEST_F(ScriptedGpu, TimesEveryStreamOnceALibraryIsLoaded) {
  const auto calls_to_time = [&] {
    device().time([&] { script.calls += "work "; });
    return std::exchange(script.calls, {});
  };
  EXPECT_EQ(calls_to_time(), "record work record wait ");
  device().load_artifact(
      {.format = ArtifactFormat::cuda_library, .entry_name = "getpid", .payload = "libc.so.6"});
  EXPECT_EQ(calls_to_time(), "wait record work wait record wait ");
}

TEST_F(ScriptedGpu, IsPoisonedEvenIfItHasMoreSharedMemoryThanALaunchMayAsk) {
  script.shared_bytes = 320 * 1024;
  device().poison_shared_memory(std::byte{1});
  EXPECT_EQ(script.calls, "launch ");
}

}  // namespace
}  // namespace assay
