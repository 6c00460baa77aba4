#include "core/device/hardware.h"

#include <atomic>

#include "core/base/error.h"
#include "core/device/cuda/gpu.h"
#include "core/device/guarded_device.h"
#include "core/device/loaded_plan.h"
#include "core/device/recording_device.h"

namespace assay {
namespace {

/// This holds nearly every generated case. Larger allocations are not kept.
constexpr int64_t kSpareBytes = int64_t{4} << 20;

constexpr std::array<std::pair<Garbage, const char*>, kRunsWithEachGarbage - 1> kOtherGarbage{
    {{Garbage::large, "when unwritten memory holds large numbers"},
     {Garbage::large_negative, "when unwritten memory holds large negative numbers"}}};

size_t thread_number() {
  static std::atomic<size_t> count = 0;
  thread_local const size_t own = count++;
  return own;
}

Execution run_guarded(Hardware& device, const Task& task, Garbage garbage) {
  const auto reservation = device.reserve(task.time_limit);
  return GuardedDevice(device, garbage).execute(task);
}

/// Replays the launches over many copies of the buffers, with no pause between them.
void run_back_to_back(Hardware& device, const Task& task, const LoadedPlan& loaded, int64_t runs,
                      Execution& first) {
  // Atomics can make every run differ, and judging costs far more than running.
  constexpr size_t kMostRead = 6;
  const std::vector<std::byte> before = loaded.layout.initial_image(task.contents);
  const int64_t bytes = loaded.layout.bytes();

  const auto reservation =
      device.reserve(task.time_limit + 2 * first.seconds * static_cast<double>(runs));
  const std::unique_ptr<DeviceMemory> memory = device.allocate_bytes(runs * bytes);
  memory->write(0, before);
  replicate(*memory, bytes, runs * bytes);
  for (int64_t run = 0; run < runs; ++run) loaded.launch(memory->address() + run * bytes);

  std::vector<int64_t> distinct = memory->find_differing(bytes, runs);
  distinct.insert(distinct.begin(), 0);
  distinct.resize(std::min(distinct.size(), kMostRead));
  std::vector<std::byte> after(before.size());
  for (const int64_t run : distinct) {
    memory->read(run * bytes, after);
    first.take_in(loaded.layout.inspect(before, after),
                  fmt::format("in run {} of {} back to back", run + 1, runs));
  }
}

/// For host code that waits for the device, whose launches therefore cannot be replayed.
void run_one_by_one(Hardware& device, const Task& task, int64_t runs, Execution& first) {
  constexpr size_t kMostDeviations = 8;
  for (int64_t run = 0; run < runs && first.deviations.size() < kMostDeviations; ++run) {
    first.take_in(run_guarded(device, task, Garbage::poison),
                  fmt::format("in run {} of {}", run + 1, runs));
  }
}

}  // namespace

std::unique_ptr<DeviceMemory> Hardware::allocate(const BufferDesc& buffer) {
  std::unique_ptr<DeviceMemory> memory = allocate_bytes(buffer.storage_bytes());
  if (buffer.constant || buffer.preset) {
    const FencedLayout layout({buffer});
    memory->write(0, std::span<const std::byte>(layout.initial_image({}))
                         .subspan(layout.start_of(0), buffer.storage_bytes()));
  }
  return memory;
}

std::shared_ptr<const LoadedKernel> Hardware::load(const KernelCode& code) {
  return kernels_.get(fingerprint_of(code), [&] {
    if (const auto* external = std::get_if<ExternalCode>(&code)) return load_artifact(**external);
    if (compiler_ == nullptr) throw Unavailable("{} was opened with no compiler", name());
    return load_artifact(compiler_->compile(std::get<Program>(code), format()));
  });
}

Execution Hardware::execute(const Task& task) {
  try {
    // The kernels that are known in advance are compiled before the device is reserved.
    const Recording recording = record(task);
    const LoadedPlan loaded(*this, recording.plan);
    Execution first = run_guarded(*this, task, Garbage::poison);
    int64_t left = task.windows ? 0 : task.runs - 1;
    for (const auto& [garbage, circumstance] : kOtherGarbage) {
      if (left-- > 0 && !first.finding)
        first.take_in(run_guarded(*this, task, garbage), circumstance);
    }
    if (left <= 0 || first.finding) return first;

    // More runs than the usual number may take about a second.
    if (static_cast<double>(left) * first.seconds > 1)
      left = std::min(left, std::max(kRunsToShowRaces - kRunsWithEachGarbage,
                                     static_cast<int64_t>(1 / first.seconds)));
    if (recording.is_complete) {
      run_back_to_back(*this, task, loaded, left, first);
    } else {
      run_one_by_one(*this, task, left, first);
    }
    return first;
  } catch (const Error& error) {
    return {.finding = finding_from(error)};
  }
}

std::unique_ptr<DeviceMemory> Hardware::borrow_memory(int64_t bytes) {
  Spare& spare = spares_[thread_number() % spares_.size()];
  const std::scoped_lock lock(spare.mutex);
  if (bytes > kSpareBytes || !spare.memory) return allocate_bytes(std::max(bytes, kSpareBytes));
  return std::move(spare.memory);
}

void Hardware::return_memory(std::unique_ptr<DeviceMemory> memory) {
  Spare& spare = spares_[thread_number() % spares_.size()];
  const std::scoped_lock lock(spare.mutex);
  if (memory->size() == kSpareBytes) spare.memory = std::move(memory);
}

void Hardware::check_format(const Artifact& artifact) const {
  if (is_external(artifact.format) ? processor_of(artifact.format) != processor()
                                   : artifact.format != format()) {
    throw BuildError("{} cannot load {}, which is {}", name(), artifact.target,
                     name_of(artifact.format));
  }
}

void Hardware::release_all() {
  kernels_.clear();
  for (Spare& spare : spares_) spare.memory.reset();
}

std::string gpu_model() { return first_gpu().model; }
int cuda_capability() { return first_gpu().capability; }

}  // namespace assay
