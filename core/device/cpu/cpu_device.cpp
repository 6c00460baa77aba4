#include <fmt/format.h>
#include <unistd.h>

#include <sys/utsname.h>
#include <atomic>
#include <charconv>
#include <chrono>
#include <cstdlib>

#include "core/base/error.h"
#include "core/base/util/integer.h"
#include "core/base/util/parallel.h"
#include "core/base/util/text.h"
#include "core/device/cpu/host_memory.h"
#include "core/device/cpu/library_function.h"
#include "core/device/hardware.h"
#include "core/kernel/block_abi.h"

namespace assay {
namespace {

using codegen::BlockContext;

/// What a thread needs to run blocks. It is kept, since a launch may take only a microsecond.
struct Scratch {
  struct alignas(64) Line {
    std::array<std::byte, 64> bytes;
  };

  std::vector<Line> shared;
  std::vector<std::byte> frames;
  alignas(64) std::array<std::array<uint32_t, size_t{kWarpSize} * codegen::kBoxWords>, 2> boxes{};

  static Scratch& of_this_thread(int64_t shared_bytes, int64_t frame_bytes) {
    thread_local Scratch own;
    own.shared.resize(std::max<size_t>(own.shared.size(), ceil_div(shared_bytes, sizeof(Line))));
    own.frames.resize(std::max<size_t>(own.frames.size(), frame_bytes));
    return own;
  }
};

/// What each block is to find in shared memory, for launches that this thread makes.
thread_local std::optional<std::byte> pending_poison;

/// They are not ordered before the release that ends a task.
void finish_streaming_stores() {
#ifdef __x86_64__
  __builtin_ia32_sfence();
#else
  std::atomic_thread_fence(std::memory_order_seq_cst);
#endif
}

class CpuKernel final : public LoadedKernel {
 public:
  CpuKernel(const Artifact& artifact, const KernelCompiler& compiler)
      : LoadedKernel(artifact),
        object_(compiler.link(artifact.payload)),
        run_threads_(reinterpret_cast<codegen::RunThreads>(object_->symbol(artifact.entry_name))),
        frame_bytes_(*static_cast<const int64_t*>(
            object_->symbol(codegen::frame_bytes_symbol(artifact.entry_name)))) {}

 private:
  void run(const Launch& launch, Arguments arguments) const override {
    const std::optional<std::byte> poison = launch.shared_bytes > 0 ? pending_poison : std::nullopt;
    parallel_shares(launch.grid.count(), [&](int64_t first, int64_t end) {
      run_blocks(launch, arguments, poison, first, end);
    });
  }

  void run_blocks(const Launch& launch, Arguments arguments, std::optional<std::byte> poison,
                  int64_t first, int64_t end) const {
    const auto narrow = [](const Dim3& d) {
      return std::array{static_cast<int32_t>(d.x), static_cast<int32_t>(d.y),
                        static_cast<int32_t>(d.z)};
    };
    const auto threads = static_cast<int32_t>(launch.block.count());
    Scratch& scratch = Scratch::of_this_thread(launch.shared_bytes, frame_bytes_ * threads);
    BlockContext context{
        arguments.data(),        reinterpret_cast<std::byte*>(scratch.shared.data()),
        scratch.frames.data(),   scratch.boxes[0].data(),
        scratch.boxes[1].data(), narrow(launch.grid.position(first)),
        narrow(launch.grid)};
    for (int64_t block = first; block < end; ++block) {
      if (poison) std::fill_n(context.shared, launch.shared_bytes, *poison);
      if (frame_bytes_ == 0) {
        run_threads_(&context, 0, threads);
      } else {
        run_in_phases(context, threads);
      }
      for (size_t dim = 0; dim < kDims.size() && ++context.block[dim] == context.grid[dim]; ++dim)
        context.block[dim] = 0;
    }
    finish_streaming_stores();
  }

  /// Takes each warp through its shuffles to the next barrier, and repeats until all have finished.
  void run_in_phases(BlockContext& context, int32_t threads) const {
    for (int32_t thread = 0; thread < threads; ++thread) {
      std::memset(context.frames + thread * frame_bytes_, 0, sizeof(int32_t));
    }
    for (bool at_barrier = true; at_barrier;) {
      at_barrier = false;
      for (int32_t first = 0; first < threads; first += kWarpSize) {
        uint32_t stops = codegen::kAtShuffle;
        while ((stops & codegen::kAtShuffle) != 0) {
          std::swap(context.inbox, context.outbox);
          stops = run_threads_(&context, first, std::min(first + kWarpSize, threads));
        }
        at_barrier = at_barrier || stops != 0;
      }
    }
  }

  std::unique_ptr<LinkedObject> object_;
  codegen::RunThreads run_threads_;
  int64_t frame_bytes_;
};

int64_t stated_cache_bytes(std::string_view mebibytes) {
  int16_t count = 0;
  const auto [rest, error] = std::from_chars(mebibytes.begin(), mebibytes.end(), count);
  if (error != std::errc() || rest != mebibytes.end() || count < 1)
    throw InputError("ASSAY_CPU_CACHE_MIB must be from 1 to 32767, not {:?}", mebibytes);
  return int64_t{count} << 20;
}

std::string architecture() {
  utsname system{};
  uname(&system);
  return system.machine;
}

class CpuDevice final : public Hardware {
 public:
  using Hardware::Hardware;

  std::string_view name() const override { return "cpu"; }
  std::string description() const override {
    return fmt::format("{}, {}", compiler() ? compiler()->host_processor() : architecture(),
                       count_of(thread_count(), "thread"));
  }
  ArtifactFormat format() const override { return ArtifactFormat::cpu_object; }

  int64_t cache_bytes() const override {
    if (const char* stated = std::getenv("ASSAY_CPU_CACHE_MIB")) return stated_cache_bytes(stated);
    // Some virtual machines hide it; few caches are larger than this.
    constexpr int64_t kGuess = int64_t{128} << 20;
    const int64_t reported = sysconf(_SC_LEVEL3_CACHE_SIZE);
    return reported > 0 ? reported : kGuess;
  }

  std::unique_ptr<LoadedKernel> load_artifact(const Artifact& artifact) override {
    check_format(artifact);
    if (artifact.format == ArtifactFormat::host_library) return load_library_function(artifact);
    if (compiler() == nullptr) throw Unavailable("cpu was opened with no compiler");
    return std::make_unique<CpuKernel>(artifact, *compiler());
  }
  std::unique_ptr<DeviceMemory> allocate_bytes(int64_t bytes) override {
    return allocate_on_host(bytes);
  }

  void poison_shared_memory(std::byte value) override { pending_poison = value; }

  double time(const std::function<void()>& enqueue) override {
    struct Reset {
      ~Reset() { pending_poison.reset(); }
    };
    const Reset afterwards;
    const auto start = std::chrono::steady_clock::now();
    enqueue();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
};

}  // namespace

std::unique_ptr<Hardware> open_cpu_device(const KernelCompiler* compiler) {
  return std::make_unique<CpuDevice>(compiler);
}

}  // namespace assay
