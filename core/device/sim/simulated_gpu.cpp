#include "core/device/sim/simulated_gpu.h"

#include <algorithm>

#include "core/device/recording_device.h"
#include "core/sim/fault.h"
#include "core/sim/ir/interpreter.h"
#include "core/sim/ptx/decode.h"
#include "core/sim/ptx/grid.h"
#include "core/sim/ptx/launch.h"

namespace assay {
namespace {

/// The steps that a block may take for each second of a task's time limit. Counting them makes a
/// verdict the same on every machine.
constexpr double kStepsPerSecond = 0x1p22;
constexpr int64_t kStepsPerElement = 16;
/// A launch over tiled buffers runs only a sample of its blocks if it would take more steps.
constexpr int64_t kStepsForTiledLaunch = int64_t{1} << 22;

constexpr const char* kOnlySampled = "only a sample of its blocks runs";

/// Whether what a block leaves in memory may be only a step towards a result.
bool do_blocks_cooperate(const ptx::Code& code) {
  const auto listens = [](const ptx::Reach& reach) {
    return reach.acquires && reach.space != sim::Space::shared;
  };
  return code.has<ptx::Load>(listens) || code.has<ptx::Atomic>(listens);
}

/// The window that holds this byte, if the buffer is tiled with windows of this shape.
Window window_around(const BufferDesc& buffer, int64_t offset, const Shape& shape) {
  Window window{buffer.position_of(offset / size_of(buffer.dtype)), shape};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    window.first[axis] =
        std::min(window.first[axis] / shape[axis] * shape[axis], buffer.shape[axis] - shape[axis]);
  }
  return window;
}

/// An element that still has its first value may be waiting for a block that did not run.
void forget_unchanged(HostTensor& values, const Task& task, const BufferWindow& part) {
  const BufferDesc& buffer = task.buffers[part.buffer];
  const HostTensor* contents = task.contents_of(buffer.overwrites.value_or(part.buffer));
  if (contents == nullptr && !buffer.preset) return;
  HostTensor before(buffer.dtype, values.shape());
  if (contents == nullptr) {
    fill_elements(before.bytes(), *buffer.preset);
  } else {
    before = task.windows ? window_of_tiled(buffer, *contents, part.window) : *contents;
  }
  for (int64_t i = 0, size = values.size(); i < size; ++i) {
    if (values.at(i) == before.at(i)) values.put(i, poison(buffer.dtype));
  }
}

}  // namespace

std::shared_ptr<const ptx::Kernel> PtxCache::get(const KernelCode& code) {
  const Decoded decoded = kernels_.get(fingerprint_of(code), [&]() -> Decoded {
    try {
      return std::make_shared<const ptx::Kernel>(decode(code));
    } catch (const Error&) {
      return std::current_exception();
    }
  });
  if (const auto* error = std::get_if<std::exception_ptr>(&decoded)) std::rethrow_exception(*error);
  return std::get<0>(decoded);
}

ptx::Kernel PtxCache::decode(const KernelCode& code) const {
  if (const auto* program = std::get_if<Program>(&code)) {
    const ir::Kernel& kernel = program->kernel();
    return ptx::Kernel::from(ptx::parse(compile_(kernel), kernel.name + ".ptx"), kernel.name);
  }
  const Artifact& artifact = *std::get<ExternalCode>(code);
  if (artifact.ptx.empty()) throw Unavailable("sim has no PTX of {}", artifact.target);
  if (artifact.ptx == artifact.payload)
    return ptx::Kernel::from(ptx::parse(artifact.ptx, artifact.target), artifact.entry_name);
  try {
    return ptx::Kernel::from(ptx::parse(artifact.ptx, artifact.target + ".ptx"),
                             artifact.entry_name);
  } catch (const BuildError& error) {
    // The payload is the cubin that ptxas has made of this very PTX.
    throw ptx::Unsupported(artifact.target, fmt::format("some of its PTX ({})", error.what()));
  }
}

class SimulatedGpu::Memory final : public DeviceMemory {
 public:
  Memory(SimulatedGpu& gpu, BufferDesc buffer)
      : gpu_(gpu),
        address_(gpu.machine_.allocate({std::move(buffer)})),
        shadow_(*gpu.machine_.resolve(address_).buffer) {}
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  ~Memory() override { gpu_.machine_.free(address_); }

  sim::ShadowBuffer& shadow() const { return shadow_; }
  uint64_t address() const override { return address_; }
  int64_t size() const override { return shadow_.size(); }

  void write(int64_t offset, std::span<const std::byte> bytes) override {
    gpu_.require_whole_launches();
    shadow_.write_from_host(offset, bytes);
  }

  void read(int64_t offset, std::span<std::byte> bytes) const override {
    gpu_.require_whole_launches();
    for (const auto& [begin, end, undefined] : shadow_.read_from_host(offset, bytes)) {
      if (undefined) {
        gpu_.machine_.fail_undefined("the host's copy of " + shadow_.describe(offset + begin),
                                     undefined.taint);
      }
      for (int64_t at = offset + begin; at < offset + end; ++at) {
        if (shadow_.spec().is_padding(at / size_of(shadow_.spec().dtype))) continue;
        throw sim::Fault(FindingKind::uninitialized_read,
                         "the host reads {} before anything wrote it", shadow_.describe(at));
      }
    }
  }

 private:
  SimulatedGpu& gpu_;
  uint64_t address_;
  sim::ShadowBuffer& shadow_;
};

SimulatedGpu::SimulatedGpu(std::shared_ptr<PtxCache> cache, const sim::Architecture& architecture,
                           FindingListener listener)
    : on_finding(std::move(listener)), cache_(std::move(cache)), machine_(architecture) {}

std::string SimulatedGpu::description() const {
  return cache_->can_compile() ? "the checking interpreter, of the kernel IR and of PTX"
                               : "the checking interpreter";
}

std::unique_ptr<DeviceMemory> SimulatedGpu::allocate(const BufferDesc& buffer) {
  return allocate_with(buffer, buffer.constant.get(), false);
}

std::unique_ptr<SimulatedGpu::Memory> SimulatedGpu::allocate_with(const BufferDesc& buffer,
                                                                  const HostTensor* contents,
                                                                  bool is_tile) {
  auto memory = std::make_unique<Memory>(*this, buffer);
  sim::ShadowBuffer& shadow = memory->shadow();
  if (contents != nullptr) {
    is_tile ? shadow.fill_by_repeating(contents->bytes()) : shadow.fill(contents->bytes());
  } else if (buffer.preset) {
    HostTensor tile(buffer.dtype, {1024});
    fill_elements(tile.bytes(), *buffer.preset);
    shadow.fill_by_repeating(tile.bytes());
  } else {
    shadow.make_writable();
  }
  return memory;
}

std::shared_ptr<const LoadedKernel> SimulatedGpu::load(const KernelCode& code) {
  const auto* program = std::get_if<Program>(&code);
  if (program != nullptr && !variation_.compiles) {
    return kernel_that_calls(code, [this, own = *program](const Launch& launch, Arguments words) {
      run_ir(own, launch, words);
    });
  }
  const bool is_external = program == nullptr;
  launched_.has_external_code = launched_.has_external_code || is_external;
  const std::shared_ptr<const ptx::Kernel> kernel = cache_->get(code);
  note_loaded(kernel);
  return kernel_that_calls(code, [=, this](const Launch& launch, Arguments words) {
    run_ptx(*kernel, launch, words, options_for(kernel->plain, is_external));
  });
}

void SimulatedGpu::note_loaded(const std::shared_ptr<const ptx::Kernel>& kernel) {
  loaded_.insert(kernel);
  if (std::ranges::count(launched_.ptx, kernel) == 0) launched_.ptx.push_back(kernel);
}

void SimulatedGpu::launch_ptx(const std::shared_ptr<const ptx::Kernel>& kernel,
                              const Launch& launch, Arguments words,
                              const ptx::LaunchAttributes& attributes,
                              std::function<void(int64_t)> on_progress) {
  launched_.has_external_code = true;
  note_loaded(kernel);
  ptx::LaunchOptions options = options_for(kernel->plain, true);
  options.attributes = attributes;
  options.on_progress = std::move(on_progress);
  if (task_ != nullptr) {
    run_ptx(*kernel, launch, words, options);
  } else {
    // In a whole program any buffer may be a result, and nothing is run a second time.
    options.checkpoint = [this] { machine_.report_stored_undefined(); };
    const std::vector<sim::Fault> rare = rehearse(kernel, launch, words, options);
    run_ptx(*kernel, launch, words, options);
    machine_.report_stored_undefined();
    for (const sim::Fault& fault : rare) machine_.review.faults.add(fault);
  }
  // With no reference to judge each outcome by, values that are far apart are a fault.
  if (const std::optional<WriteRace> race = machine_.review.writes.worst;
      race && (on_finding || task_ == nullptr)) {
    machine_.review.writes.worst.reset();
    if (race->is_gross)
      machine_.review.faults.add({FindingKind::race, "{}; their values differ", race->message});
  }
}

std::vector<sim::Fault> SimulatedGpu::rehearse(const std::shared_ptr<const ptx::Kernel>& kernel,
                                               const Launch& launch, Arguments words,
                                               ptx::LaunchOptions options) {
  std::vector<sim::Fault> faults;
  const sim::WriteRaces writes = machine_.review.writes;
  for (const Variation& other : variation_.others_for({&kernel, 1})) {
    options.reconverges = other.reconverges;
    try {
      ptx::run_launch(other.fuses && kernel->fused ? *kernel->fused : kernel->plain, launch, words,
                      machine_, options);
      machine_.report_stored_undefined();
    } catch (const sim::Fault& fault) {
      machine_.review.faults.add(fault);
    }
    for (const sim::Fault& fault : machine_.review.faults.pending()) {
      const sim::Fault own(fault.kind(), sim::Halt::none, "{}; that is {}", fault.what(),
                           other.circumstance);
      faults.push_back(own);
    }
    machine_.roll_back();
    machine_.review.writes = writes;
  }
  return faults;
}

bool SimulatedGpu::begin_work(bool may_change_results) {
  launched_.count += may_change_results || sample_ ? 1 : 0;
  return !sample_;
}

void SimulatedGpu::give_up_values() {
  if (!sample_) sample_ = BlockSample{};
  sample_->do_blocks_cooperate = true;
}

void SimulatedGpu::probe_ptx(const std::shared_ptr<const ptx::Kernel>& kernel, const Launch& launch,
                             Arguments words, const ptx::LaunchAttributes& attributes) {
  note_loaded(kernel);
  ptx::probe_launch(kernel->plain, launch, words, machine_, attributes);
}

void SimulatedGpu::require_whole_launches() const {
  if (sample_) throw sim::Abandoned(kOnlySampled);
}

const SimulatedGpu::BlockSample* SimulatedGpu::judgeable_sample() const {
  if (sample_ && (launched_.count > 1 || sample_->do_blocks_cooperate))
    throw sim::Abandoned("{}, and its results depend on the others", kOnlySampled);
  return sample_ ? &*sample_ : nullptr;
}

void SimulatedGpu::run_ir(const Program& program, const Launch& launch, Arguments arguments) {
  require_whole_launches();
  if (task_ != nullptr && task_->windows)
    throw Unavailable("a case of this size is too large for sim");
  launched_.has_ir = true;
  ++launched_.count;
  machine_.review.is_strict = true;
  sim::run_launch(program.kernel(), launch, arguments, machine_);
}

void SimulatedGpu::run_ptx(const ptx::Kernel& kernel, const Launch& launch, Arguments arguments,
                           const ptx::LaunchOptions& options) {
  require_whole_launches();
  ++launched_.count;
  // A caller that merely launches kernels looks at no results afterwards.
  machine_.review.is_strict = task_ == nullptr && !guest;
  const ptx::Code& code = variation_.fuses && kernel.fused ? *kernel.fused : kernel.plain;
  const int64_t steps_before = machine_.steps;
  ptx::LaunchRecord record = ptx::run_launch(code, launch, arguments, machine_, options);
  if (launched_.has_external_code)
    launched_.most_block_steps = std::max(launched_.most_block_steps, record.most_block_steps);
  launched_.most_launch_steps =
      std::max(launched_.most_launch_steps, record.blocks * record.most_block_steps);
  if (record.blocks == launch.grid.count()) return;
  sample_ = {std::move(record.sampled_offsets), record.gap, do_blocks_cooperate(code)};
  launched_.steps_if_whole = static_cast<double>(machine_.steps - steps_before) /
                             static_cast<double>(record.blocks) *
                             static_cast<double>(launch.grid.count());
}

ptx::LaunchOptions SimulatedGpu::options_for(const ptx::Code& code, bool is_external) {
  // A program has just run to its end as kernel IR, so only a fault in its PTX could be endless.
  if (!is_external) return {(int64_t{1} << 28) + 1024 * machine_.elements(), INT64_MAX / 2};

  const auto steps = static_cast<int64_t>(std::min(time_limit() * kStepsPerSecond, 0x1p60));
  ptx::LaunchOptions options{steps, usual_launch_steps, variation_.reconverges};
  if (task_ == nullptr) return options;
  options.launch_steps =
      task_->windows ? kStepsForTiledLaunch : steps + kStepsPerElement * machine_.elements();
  if (variation_.runs_whole)
    options.launch_steps = std::max(options.launch_steps, 2 * kMostStepsWhenWhole);
  if (guest) {
    // Its later launches cannot be foreseen, but this one cannot go on once it has too many races.
    options.checkpoint = [this] {
      if (machine_.review.notes.has_dropped_reads())
        machine_.check_results(sim::Taint::racing_read);
    };
    return options;
  }
  // Following racing reads is slow, so a race that matters should not wait for the last block.
  options.checkpoint = [this, &code] {
    if (!machine_.review.notes.has_racing_reads()) return;
    const Recording all = record(*task_);
    const bool is_last = all.is_complete && std::ssize(all.plan.steps) == launched_.count;
    // Another block could overwrite these results only in a race of its own.
    if (is_last && !do_blocks_cooperate(code)) machine_.check_results(sim::Taint::racing_read);
  };
  return options;
}

Execution SimulatedGpu::execute(const Task& task) {
  task_ = &task;
  launched_ = {};
  sample_.reset();
  machine_.review.writes = {variation_.winner, variation_.round};
  const int64_t steps_before = machine_.steps;

  std::vector<std::unique_ptr<Memory>> memories(task.buffers.size());
  for (size_t slot = 0; slot < memories.size(); ++slot) {
    BufferDesc buffer = task.buffers[slot];
    if (buffer.overwrites) continue;
    if (std::ranges::count(task.buffers, slot, &BufferDesc::overwrites) > 0)
      buffer.role = BufferRole::accumulator;
    memories[slot] = allocate_with(buffer, task.contents_of(slot), task.windows.has_value());
  }
  std::vector<DeviceTensor> tensors;
  for (const BufferDesc& buffer : task.buffers)
    tensors.push_back({buffer, *memories[buffer.overwrites.value_or(tensors.size())]});

  Execution execution;
  try {
    execution = run_and_read(task, tensors);
    execution.write_race = machine_.review.writes.worst;
  } catch (const sim::Fault& fault) {
    // At that size a sound block may well take longer than a sample can.
    const bool is_merely_long = task.windows && fault.finding().kind == FindingKind::timeout;
    execution = is_merely_long
                    ? Execution{.shortfall = "one block takes too long", .is_block_sample = true}
                    : Execution{.finding = fault.finding()};
  } catch (const LaunchError& error) {
    execution = {.finding = finding_from(error)};
  }
  execution.seconds = static_cast<double>(launched_.most_block_steps) / kStepsPerSecond;
  if (guest) execution.seconds = std::max(execution.seconds, guest->seconds());
  execution.steps = machine_.steps - steps_before;
  task_ = nullptr;
  return execution;
}

Execution SimulatedGpu::run_and_read(const Task& task, DeviceTensors tensors) {
  try {
    task.run(*this, tensors);
    return sample_ ? read_sample(task, tensors) : read_results(task, tensors);
  } catch (const sim::Abandoned& reason) {
    // Whatever else is left open, a racing read may have reached the results.
    machine_.check_results(sim::Taint::racing_read);
    return {.shortfall = reason.what(), .is_block_sample = true};
  }
}

sim::ShadowBuffer& SimulatedGpu::shadow_of(const DeviceTensor& tensor) const {
  return *machine_.resolve(tensor.address()).buffer;
}

Execution SimulatedGpu::read_results(const Task& task, DeviceTensors tensors) {
  machine_.check_results();
  Execution execution;
  if (task.windows) {
    execution.windows = *task.windows;
    for (const auto& [buffer, window] : execution.windows)
      execution.results.push_back(shadow_of(tensors[buffer]).extract(window));
    return execution;
  }
  for (const DeviceTensor& tensor : tensors) {
    if (is_result(tensor.desc.role))
      execution.results.push_back(shadow_of(tensor).extract(Window::whole(tensor.desc.shape)));
  }
  return execution;
}

Execution SimulatedGpu::read_sample(const Task& task, DeviceTensors tensors) {
  const BlockSample& sample = *judgeable_sample();
  const sim::ShadowBuffer* watched = ptx::watched_result(machine_);
  if (!sample.gap.empty() && watched != nullptr && !watched->has_atomic_writes())
    throw sim::Fault(FindingKind::unwritten_output, "{}", sample.gap);

  Execution execution = read_results(task, tensors);
  execution.is_block_sample = true;
  std::vector<BufferWindow> parts = execution.windows;
  for (size_t slot = 0; slot < tensors.size() && !task.windows; ++slot) {
    if (is_result(task.buffers[slot].role))
      parts.push_back({slot, Window::whole(task.buffers[slot].shape)});
  }

  // The sample's blocks may have written far from the windows that were asked for.
  constexpr size_t kMostAdded = 3;
  const auto model = std::ranges::find(execution.windows, watched, [&](const BufferWindow& part) {
    return &shadow_of(tensors[part.buffer]);
  });
  if (model != execution.windows.end()) {
    const BufferWindow& like = *model;
    const BufferDesc& buffer = task.buffers[like.buffer];
    for (const int64_t offset : sample.offsets) {
      const BufferWindow part{like.buffer, window_around(buffer, offset, like.window.shape)};
      if (parts.size() == task.windows->size() + kMostAdded || std::ranges::count(parts, part) > 0)
        continue;
      parts.push_back(part);
      execution.results.push_back(shadow_of(tensors[part.buffer]).extract(part.window));
    }
    execution.windows = parts;
  }
  for (size_t i = 0; i < parts.size(); ++i) {
    HostTensor& values = execution.results[i];
    forget_unchanged(values, task, parts[i]);
    // The blocks that did not run may have more to add.
    if (shadow_of(tensors[parts[i].buffer]).has_atomic_writes())
      fill_elements(values.bytes(), poison(values.dtype()));
  }
  return execution;
}

}  // namespace assay
