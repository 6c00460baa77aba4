#pragma once

#include "core/base/util/memo.h"
#include "core/device/sim/variation.h"
#include "core/device/task.h"
#include "core/sim/machine.h"

namespace assay {

namespace ptx {
struct Code;
struct Kernel;
struct LaunchAttributes;
struct LaunchOptions;
struct LaunchRecord;
}  // namespace ptx

/// Decodes PTX for the simulator, and remembers the latest kernels. It may be shared by threads.
class PtxCache {
 public:
  using Compiler = std::function<std::string(const ir::Kernel&)>;

  /// Without a compiler, it has no PTX of the kernel IR.
  explicit PtxCache(Compiler compile) : compile_(std::move(compile)) {}

  bool can_compile() const { return compile_ != nullptr; }

  /// Throws BuildError, or Unavailable if the simulator lacks something that the code has.
  std::shared_ptr<const ptx::Kernel> get(const KernelCode& code);

 private:
  /// Why a kernel could not be decoded is worth remembering too.
  using Decoded = std::variant<std::shared_ptr<const ptx::Kernel>, std::exception_ptr>;

  ptx::Kernel decode(const KernelCode& code) const;

  Compiler compile_;
  Memo<std::string, Decoded> kernels_{256};
};

using FindingListener = std::function<void(const Finding&)>;

/// A GPU in software, which runs a kernel as it is launched, and checks every step. A fault of a
/// kernel's is thrown as sim::Fault. It is for one thread.
class SimulatedGpu : public Device {
 public:
  /// What the latest task has launched.
  struct Launched {
    std::vector<std::shared_ptr<const ptx::Kernel>> ptx;
    bool has_ir = false;
    bool has_external_code = false;
    int64_t count = 0;
    int64_t most_block_steps = 0;
    int64_t most_launch_steps = 1;
    /// About what a launch that was only sampled would take with all its blocks.
    double steps_if_whole = 0;
  };

  /// What serves host code on this GPU, and so keeps state of its own there.
  class Guest {
   public:
    virtual ~Guest() = default;
    /// Whether a second run of a task would find something that the first has left.
    virtual bool has_state() const = 0;
    /// What its work counts as against a task's time limit.
    virtual double seconds() const = 0;
  };

  /// Where a launch that was too large for all its blocks to run has written.
  struct BlockSample {
    std::vector<int64_t> offsets;
    /// How it shows that the largest result is left partly unwritten, if it does.
    std::string gap;
    bool do_blocks_cooperate = false;
  };

  /// With a listener, it goes on after the faults that a guest reports.
  explicit SimulatedGpu(std::shared_ptr<PtxCache> cache,
                        const sim::Architecture& architecture = sim::Architecture::h100(),
                        FindingListener listener = {});

  std::string_view name() const override { return "sim"; }
  std::string description() const override;
  Processor processor() const override { return Processor::gpu; }
  bool is_simulated() const override { return true; }
  std::unique_ptr<DeviceMemory> allocate(const BufferDesc& buffer) override;
  std::shared_ptr<const LoadedKernel> load(const KernelCode& code) override;
  /// Runs the task once, in the present variation.
  Execution execute(const Task& task) override;

  const Variation& variation() const { return variation_; }
  void set_variation(const Variation& variation) { variation_ = variation; }
  const Launched& launched() const { return launched_; }
  sim::Machine& machine() { return machine_; }

  // For a guest.

  /// Each parameter starts a new word. `on_progress` is told of each block that ends.
  void launch_ptx(const std::shared_ptr<const ptx::Kernel>& kernel, const Launch& launch,
                  Arguments words, const ptx::LaunchAttributes& attributes,
                  std::function<void(int64_t)> on_progress);
  /// Comes before other work that writes memory, and gives whether that is worth doing. Once a
  /// launch has run only in part, none is.
  bool begin_work(bool may_change_results);
  /// Whether a launch has run only in part, or the guest has given up on the values.
  bool is_sampled() const { return sample_.has_value(); }
  /// From now on, no value in memory can be trusted to be what a GPU would have there.
  void give_up_values();
  /// After either of those, a launch can still be found to stray.
  void probe_ptx(const std::shared_ptr<const ptx::Kernel>& kernel, const Launch& launch,
                 Arguments words, const ptx::LaunchAttributes& attributes);
  /// Throws sim::Abandoned if a launch has run only in part, as nothing after it can be trusted.
  void require_whole_launches() const;
  /// Null unless one has. Throws sim::Abandoned if what its blocks wrote need not be the results.
  const BlockSample* judgeable_sample() const;
  /// Whether its task is so large that only windows of the results are judged.
  bool has_large_task() const { return task_ != nullptr && task_->windows; }
  /// The seconds after which a block counts as hung.
  double time_limit() const { return task_ != nullptr ? task_->time_limit : usual_time_limit; }

  /// That holds outside a task.
  double usual_time_limit = Task().time_limit;
  /// There too, a launch that would take more steps than this runs only a sample of its blocks.
  int64_t usual_launch_steps = INT64_MAX / 2;
  const FindingListener on_finding;

 protected:
  const std::shared_ptr<PtxCache>& cache() const { return cache_; }

 private:
  class Memory;

  std::unique_ptr<Memory> allocate_with(const BufferDesc& buffer, const HostTensor* contents,
                                        bool is_tile);
  void run_ir(const Program& program, const Launch& launch, Arguments arguments);
  void note_loaded(const std::shared_ptr<const ptx::Kernel>& kernel);
  void run_ptx(const ptx::Kernel& kernel, const Launch& launch, Arguments arguments,
               const ptx::LaunchOptions& options);
  /// Runs a launch in each other way that a GPU could, and undoes it. Gives the faults.
  std::vector<sim::Fault> rehearse(const std::shared_ptr<const ptx::Kernel>& kernel,
                                   const Launch& launch, Arguments words,
                                   ptx::LaunchOptions options);
  ptx::LaunchOptions options_for(const ptx::Code& code, bool is_external);

  Execution run_and_read(const Task& task, DeviceTensors tensors);
  Execution read_results(const Task& task, DeviceTensors tensors);
  Execution read_sample(const Task& task, DeviceTensors tensors);
  sim::ShadowBuffer& shadow_of(const DeviceTensor& tensor) const;

  std::shared_ptr<PtxCache> cache_;
  sim::Machine machine_;
  Variation variation_;
  /// Null outside execute().
  const Task* task_ = nullptr;
  Launched launched_;
  std::optional<BlockSample> sample_;
  /// The timeline names their lines for as long as it lasts.
  std::set<std::shared_ptr<const ptx::Kernel>> loaded_;

 public:
  /// It is last, so that it is destroyed before the machine that it uses.
  std::unique_ptr<Guest> guest;
};

}  // namespace assay
