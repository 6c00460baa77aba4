#include "core/runtime/device_backend.h"

#include <atomic>

#include "core/base/error.h"

namespace assay {
namespace {

/// Holds nearly every generated case. Larger allocations are not kept.
constexpr int64_t kSpareBytes = int64_t{4} << 20;

constexpr std::array<std::pair<Garbage, const char*>, kRunsWithEachGarbage - 1> kOtherGarbage{
    {{Garbage::large, "when unwritten memory holds large numbers"},
     {Garbage::large_negative, "when unwritten memory holds large negative numbers"}}};

size_t thread_number() {
  static std::atomic<size_t> count = 0;
  thread_local const size_t own = count++;
  return own;
}

/// What outside code declares for itself is not known here.
bool may_use_shared_memory(const Plan& plan) {
  return plan.is_outside() || std::ranges::any_of(plan.steps, [](const Step& step) {
           return step.launch.shared_bytes > 0;
         });
}

/// Marks which copies of a stretch of memory differ from the first, to spare reading them all.
const Program& comparison_program(Processor processor) {
  const auto body = [](Builder& k) {
    const auto marks = k.buffer<Int>("marks", DType::i32);
    const auto all = k.buffer<Int>("all", DType::i32);
    const Axis copies = k.size("copies");
    const Axis words = k.size("words");
    k.for_each(copies, words, [&](const Int& copy, const Index& word) {
      k.guard(all.load(word) != all.load(copy * words.extent + word),
              [&] { marks.atomic(ir::Atomic::max, copy, k.i32(1)); });
    });
  };
  static const Program gpu = LogicalProgram{"compare", body}.apply({.threads = {256}, .items = 4});
  static const Program cpu = LogicalProgram{"compare", body}.apply({.items = 4096});
  return processor == Processor::gpu ? gpu : cpu;
}

}  // namespace

void LoadedPlan::launch(uint64_t base) const {
  for (size_t i = 0; i < kernels.size(); ++i)
    kernels[i]->launch(plan.steps[i].launch, layout.arguments(plan.steps[i], base));
}

Execution DeviceBackend::execute(const Plan& plan, Contents contents) {
  try {
    const LoadedPlan loaded = load(plan);
    Execution first = run_once(loaded, contents, Garbage::poison);
    int64_t left = plan.runs - 1;
    for (const auto& [garbage, circumstance] : kOtherGarbage) {
      if (left-- > 0 && !first.finding)
        first.take_in(run_once(loaded, contents, garbage), circumstance);
    }
    if (left <= 0 || first.finding) return first;
    // More than the usual number may take about a second.
    if (static_cast<double>(left) * first.seconds > 1)
      left = std::min(left, std::max(kRunsToShowRaces - kRunsWithEachGarbage,
                                     static_cast<int64_t>(1 / first.seconds)));
    for (auto& [run, other] : run_back_to_back(loaded, contents, left, first.seconds))
      first.take_in(std::move(other), fmt::format("in run {} of {} back to back", run + 1, left));
    return first;
  } catch (const Error& error) {
    return {.finding = finding_from(error)};
  }
}

Execution DeviceBackend::run_once(const LoadedPlan& loaded, Contents contents, Garbage garbage) {
  const std::vector<std::byte> before = loaded.layout.initial_image(contents, garbage);
  std::vector<std::byte> after(before.size());
  double seconds = 0;
  {
    const auto reservation = device_->reserve(loaded.plan.time_limit);
    std::unique_ptr<DeviceMemory> memory = borrow_memory(loaded.layout.bytes());
    memory->write(0, before);
    if (may_use_shared_memory(loaded.plan)) device_->soil_shared_memory(byte_of(garbage));
    seconds = device_->time([&] { loaded.launch(memory->address()); });
    memory->read(0, after);
    return_memory(std::move(memory));
  }
  Execution execution = loaded.layout.inspect(before, after);
  execution.seconds = seconds;
  return execution;
}

std::map<int64_t, Execution> DeviceBackend::run_back_to_back(const LoadedPlan& loaded,
                                                             Contents contents, int64_t runs,
                                                             double usual_seconds) {
  // Atomics can make every run differ, and judging costs far more than running.
  constexpr size_t kMostRead = 6;
  const Program& comparison = comparison_program(device_->processor());
  const std::shared_ptr<const LoadedKernel> compare = kernel_for(comparison);
  const std::vector<std::byte> before = loaded.layout.initial_image(contents);
  const int64_t bytes = loaded.layout.bytes();
  const int64_t words = bytes / size_of(DType::i32);
  HostTensor marks(DType::i32, {runs});

  const auto reservation =
      device_->reserve(loaded.plan.time_limit + 2 * usual_seconds * static_cast<double>(runs));
  const std::unique_ptr<DeviceMemory> memory =
      device_->allocate(runs * bytes + std::ssize(marks.bytes()));
  memory->write(0, before);
  replicate(*memory, bytes, runs * bytes);
  memory->write(runs * bytes, marks.bytes());
  const uint64_t base = memory->address();
  for (int64_t run = 0; run < runs; ++run) loaded.launch(base + run * bytes);
  compare->launch(comparison.kernel().launch.resolve({{"copies", runs}, {"words", words}}),
                  std::array<uint64_t, 4>{base + runs * bytes, base, static_cast<uint64_t>(runs),
                                          static_cast<uint64_t>(words)});
  memory->read(runs * bytes, marks.bytes());

  std::map<int64_t, Execution> executions;
  std::vector<std::byte> after(before.size());
  for (int64_t run = 0; run < runs && executions.size() < kMostRead; ++run) {
    if (run > 0 && marks.value(run) == 0) continue;
    memory->read(run * bytes, after);
    executions.emplace(run, loaded.layout.inspect(before, after));
  }
  return executions;
}

std::shared_ptr<const LoadedKernel> DeviceBackend::kernel_for(const Program& program) {
  return kernels_.get(program.fingerprint(),
                      [&] { return device_->load(make_artifact(program, device_->format())); });
}

LoadedPlan DeviceBackend::load(const Plan& plan) {
  LoadedPlan loaded{plan, FencedLayout(plan)};
  for (const Step& step : plan.steps) {
    const auto* outside = std::get_if<OutsideCode>(&step.code);
    loaded.kernels.push_back(
        outside ? kernels_.get((*outside)->fingerprint, [&] { return device_->load(**outside); })
                : kernel_for(step.program()));
  }
  return loaded;
}

std::unique_ptr<DeviceMemory> DeviceBackend::borrow_memory(int64_t bytes) {
  Spare& spare = spares_[thread_number() % spares_.size()];
  const std::scoped_lock lock(spare.mutex);
  if (bytes > kSpareBytes || !spare.memory) return device_->allocate(std::max(bytes, kSpareBytes));
  return std::move(spare.memory);
}

void DeviceBackend::return_memory(std::unique_ptr<DeviceMemory> memory) {
  Spare& spare = spares_[thread_number() % spares_.size()];
  const std::scoped_lock lock(spare.mutex);
  if (memory->size() == kSpareBytes) spare.memory = std::move(memory);
}

}  // namespace assay
