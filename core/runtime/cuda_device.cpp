#include <fstream>

#include "core/base/error.h"
#include "core/runtime/cuda_kernel.h"
#include "core/runtime/library_function.h"

namespace assay {
namespace {

class CudaMemory final : public DeviceMemory {
 public:
  CudaMemory(CudaContext& context, int64_t bytes)
      : context_(context), pointer_(context), size_(bytes) {
    const CUresult result = context.driver().cuMemAlloc(&pointer_.raw, std::max<int64_t>(bytes, 1));
    if (result == CUDA_ERROR_OUT_OF_MEMORY)
      throw Unavailable("the GPU has no {} bytes free", bytes);
    context.check(result, "allocating");
  }

  uint64_t address() const override { return pointer_.raw; }
  int64_t size() const override { return size_; }
  void write(int64_t offset, std::span<const std::byte> bytes) override {
    context_.check(context_.driver().cuMemcpyHtoD(address() + offset, bytes.data(), bytes.size()),
                   "an upload");
  }
  void read(int64_t offset, std::span<std::byte> bytes) const override {
    context_.wait();
    context_.check(context_.driver().cuMemcpyDtoH(bytes.data(), address() + offset, bytes.size()),
                   "a download");
  }
  void copy(int64_t to, int64_t from, int64_t bytes) override {
    context_.check(
        context_.driver().cuMemcpyDtoDAsync(address() + to, address() + from, bytes, nullptr),
        "a copy");
  }

 private:
  CudaContext& context_;
  CudaHandle<CUdeviceptr, &CudaDriver::cuMemFree> pointer_;
  int64_t size_;
};

/// Fills the block's dynamic shared memory with a word. The stores are volatile, as nothing here
/// reads them.
constexpr const char* kSoilingKernel = R"(
.version 6.3
.target sm_75
.address_size 64
.extern .shared .align 4 .b8 all[];
.visible .entry soil(.param .u32 word) {
  .reg .u32 %word, %at, %end, %step;
  .reg .pred %more;
  ld.param.u32 %word, [word];
  mov.u32 %at, all;
  mov.u32 %end, %dynamic_smem_size;
  add.u32 %end, %end, %at;
  mov.u32 %step, %tid.x;
  mad.lo.u32 %at, %step, 4, %at;
  mov.u32 %step, %ntid.x;
next:
  st.volatile.shared.u32 [%at], %word;
  mad.lo.u32 %at, %step, 4, %at;
  setp.lt.u32 %more, %at, %end;
  @%more bra next;
  ret;
})";

/// "580.95.05 ", where the kernel's module tells it. The driver's API does not.
std::string driver_release() {
  std::string release;
  std::ifstream("/sys/module/nvidia/version") >> release;
  return release.empty() ? "" : release + " ";
}

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(const CudaDriver& driver)
      : context_(driver),
        cache_bytes_(driver.attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)),
        multiprocessors_(driver.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)) {
    for (Event& event : events_)
      driver.require(context_.driver().cuEventCreate(&event.raw, CU_EVENT_DEFAULT));
  }

  std::string_view name() const override { return "cuda"; }
  std::string description() const override {
    const Gpu& gpu = context_.gpu();
    return fmt::format("{}, sm_{}, driver {}for CUDA {}.{}", gpu.model, gpu.capability,
                       driver_release(), gpu.cuda_major(), gpu.cuda_minor());
  }
  ArtifactFormat format() const override { return ArtifactFormat::cuda_ptx; }
  int64_t cache_bytes() const override { return cache_bytes_; }

  std::unique_ptr<LoadedKernel> load(const Artifact& artifact) override {
    check_format(artifact);
    if (artifact.format != ArtifactFormat::cuda_library)
      return load_cuda_kernel(context_, artifact);
    may_have_other_streams_ = true;
    return load_library_function(artifact);
  }
  std::unique_ptr<DeviceMemory> allocate(int64_t bytes) override {
    return std::make_unique<CudaMemory>(context_, bytes);
  }

  double time(const std::function<void()>& enqueue) override {
    const std::scoped_lock lock(timer_mutex_);
    const auto& [start, stop] = events_;
    record(start);
    enqueue();
    record(stop);
    context_.wait();
    float milliseconds = 0;
    context_.check(context_.driver().cuEventElapsedTime(&milliseconds, start.raw, stop.raw),
                   "reading a timer");
    return milliseconds * 1e-3;
  }

  // A block takes all of a multiprocessor's shared memory, so the blocks spread over them all.
  void soil_shared_memory(std::byte value) override {
    const std::scoped_lock lock(soiler_mutex_);
    if (!soiler_) {
      soiler_ = load({.target = "the kernel that soils shared memory",
                      .format = ArtifactFormat::cuda_module,
                      .entry_name = "soil",
                      .parameters = {{"word", DType::i32, false}},
                      .payload = kSoilingKernel});
    }
    const std::array word{std::to_integer<uint64_t>(value) * 0x01010101};
    const int64_t bytes = std::min(context_.most_shared_bytes(), device_limits::kSharedBytes);
    soiler_->launch({{2 * multiprocessors_}, {1024}, bytes}, word);
  }

  std::unique_lock<std::mutex> reserve(double /*time_limit*/) override {
    std::unique_lock lock(mutex_);
    context_.require_healthy();
    return lock;
  }

 private:
  using Event = CudaHandle<CUevent, &CudaDriver::cuEventDestroy>;

  // An event in the default stream does not wait for non-blocking streams, so a library's work
  // there would seem to take no time.
  void record(const Event& event) {
    if (may_have_other_streams_) context_.wait();
    context_.check(context_.driver().cuEventRecord(event.raw, nullptr), "a kernel");
  }

  CudaContext context_;
  int64_t cache_bytes_;
  int64_t multiprocessors_;
  std::atomic<bool> may_have_other_streams_ = false;
  std::mutex mutex_;
  std::mutex timer_mutex_;
  std::array<Event, 2> events_{Event(context_), Event(context_)};
  std::mutex soiler_mutex_;
  std::unique_ptr<LoadedKernel> soiler_;
};

}  // namespace

std::unique_ptr<Device> open_cuda_device(const CudaDriver& driver) {
  return std::make_unique<CudaDevice>(driver);
}

std::unique_ptr<Device> open_cuda_device() { return open_cuda_device(CudaDriver::get()); }

}  // namespace assay
