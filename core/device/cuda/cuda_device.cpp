#include <fstream>

#include "core/base/error.h"
#include "core/base/util/integer.h"
#include "core/device/cpu/library_function.h"
#include "core/device/cuda/cuda_kernel.h"

namespace assay {
namespace {

/// Sets marks[y] for each stretch y of `words` words that differs from the first stretch.
constexpr const char* kComparingKernel = R"(
.version 6.3
.target sm_75
.address_size 64
.visible .entry compare(.param .u64 marks, .param .u64 all, .param .u64 words) {
  .reg .u32 %block, %threads, %thread, %copy, %first, %own;
  .reg .u64 %marks, %all, %words, %word, %at, %wide;
  .reg .pred %skip;
  ld.param.u64 %marks, [marks];
  ld.param.u64 %all, [all];
  ld.param.u64 %words, [words];
  mov.u32 %block, %ctaid.x;
  mov.u32 %threads, %ntid.x;
  mov.u32 %thread, %tid.x;
  mov.u32 %copy, %ctaid.y;
  cvt.u64.u32 %word, %thread;
  mad.wide.u32 %word, %block, %threads, %word;
  setp.ge.u64 %skip, %word, %words;
  @%skip ret;
  mad.lo.u64 %at, %word, 4, %all;
  ld.global.u32 %first, [%at];
  mul.wide.u32 %wide, %copy, 4;
  mad.lo.u64 %at, %wide, %words, %at;
  ld.global.u32 %own, [%at];
  setp.eq.u32 %skip, %first, %own;
  @%skip ret;
  add.u64 %at, %marks, %wide;
  st.volatile.global.u32 [%at], 1;
  ret;
})";

ExternalCode own_ptx(const char* entry, const char* ptx, size_t parameters) {
  return std::make_shared<const Artifact>(
      Artifact{.target = fmt::format("assay's kernel {}", entry),
               .format = ArtifactFormat::cuda_module,
               .entry_name = entry,
               .parameters = std::vector<ir::Parameter>(parameters),
               .payload = ptx,
               .fingerprint = ptx});
}

class CudaMemory final : public DeviceMemory {
 public:
  CudaMemory(Hardware& device, CudaContext& context, int64_t bytes)
      : device_(device), context_(context), pointer_(context), size_(bytes) {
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

  std::vector<int64_t> find_differing(int64_t bytes, int64_t copies) const override {
    constexpr int64_t kThreads = 256;
    static const ExternalCode compare = own_ptx("compare", kComparingKernel, 3);
    HostTensor marks(DType::i32, {copies});
    CudaMemory on_gpu(device_, context_, std::ssize(marks.bytes()));
    on_gpu.write(0, marks.bytes());
    const int64_t words = bytes / size_of(DType::i32);
    device_.launch(compare, {{ceil_div(words, kThreads), copies}, {kThreads}},
                   std::array{on_gpu.address(), address(), static_cast<uint64_t>(words)});
    on_gpu.read(0, marks.bytes());
    std::vector<int64_t> differing;
    for (int64_t copy = 0; copy < copies; ++copy) {
      if (marks.value(copy) != 0) differing.push_back(copy);
    }
    return differing;
  }

 private:
  Hardware& device_;
  CudaContext& context_;
  CudaHandle<CUdeviceptr, &CudaDriver::cuMemFree> pointer_;
  int64_t size_;
};

/// Fills the block's dynamic shared memory with a word. The stores are volatile, as nothing here
/// reads them.
constexpr const char* kPoisoningKernel = R"(
.version 6.3
.target sm_75
.address_size 64
.extern .shared .align 4 .b8 all[];
.visible .entry poison(.param .u32 word) {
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

class CudaDevice final : public Hardware {
 public:
  CudaDevice(const CudaDriver& driver, const KernelCompiler* compiler)
      : Hardware(compiler),
        context_(driver),
        cache_bytes_(driver.attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)),
        multiprocessors_(driver.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)) {
    for (Event& event : events_)
      driver.require(context_.driver().cuEventCreate(&event.raw, CU_EVENT_DEFAULT));
  }

  CudaDevice(const CudaDevice&) = delete;
  CudaDevice& operator=(const CudaDevice&) = delete;
  ~CudaDevice() override { release_all(); }

  std::string_view name() const override { return "cuda"; }
  std::string description() const override {
    const Gpu& gpu = context_.gpu();
    return fmt::format("{}, sm_{}, driver {}for CUDA {}.{}", gpu.model, gpu.capability,
                       driver_release(), gpu.cuda_major(), gpu.cuda_minor());
  }
  ArtifactFormat format() const override { return ArtifactFormat::cuda_ptx; }
  int64_t cache_bytes() const override { return cache_bytes_; }

  std::unique_ptr<LoadedKernel> load_artifact(const Artifact& artifact) override {
    check_format(artifact);
    if (artifact.format != ArtifactFormat::cuda_library)
      return load_cuda_kernel(context_, artifact);
    may_have_other_streams_ = true;
    return load_library_function(artifact);
  }
  std::unique_ptr<DeviceMemory> allocate_bytes(int64_t bytes) override {
    return std::make_unique<CudaMemory>(*this, context_, bytes);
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
  void poison_shared_memory(std::byte value) override {
    static const ExternalCode fill = own_ptx("poison", kPoisoningKernel, 1);
    const std::array word{std::to_integer<uint64_t>(value) * 0x01010101};
    const int64_t bytes = std::min(context_.most_shared_bytes(), device_limits::kSharedBytes);
    launch(fill, {{2 * multiprocessors_}, {1024}, bytes}, word);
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
};

}  // namespace

std::unique_ptr<Hardware> open_cuda_device(const CudaDriver& driver,
                                           const KernelCompiler* compiler) {
  return std::make_unique<CudaDevice>(driver, compiler);
}

std::unique_ptr<Hardware> open_cuda_device(const KernelCompiler* compiler) {
  return open_cuda_device(CudaDriver::get(), compiler);
}

}  // namespace assay
