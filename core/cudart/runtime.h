#pragma once

#include <set>

#include "core/cudart/host_process.h"
#include "core/cudart/module.h"
#include "core/cudart/work_log.h"
#include "core/device/sim/simulated_gpu.h"

namespace assay::cudart {

/// Serves CUDA programs with a simulated GPU. Each runs in a process of its own, so its crashes are
/// contained, and it cannot write to the simulator's memory. docs/programs.md gives the rules.
///
/// A fault is thrown as sim::Fault, unless the GPU goes on after faults. What the stand-in or the
/// simulator lacks is thrown as Unavailable.
class Runtime final : public SimulatedGpu::Guest {
 public:
  /// The GPU's own, which lasts as long as that does.
  static Runtime& on(SimulatedGpu& gpu);

  explicit Runtime(SimulatedGpu& gpu);

  /// Runs a whole program to its end, and gives how it ended, unless that was with success.
  std::optional<std::string> run(const Program& program, const std::vector<std::string>& arguments);
  /// Calls a function of a library, and gives its result. The library keeps its state between
  /// calls.
  uint64_t call(const Program& library, const Invocation& invocation);

  // For host code that runs in this process. `place` is as " at main.py:12".

  /// Carries out a request about streams, events or tensor maps.
  Reply ask(Request request, std::string function, std::string place);
  /// The kernel may have all the shared memory that there is. If it comes after a sample of
  /// blocks, it is probed for stray accesses.
  void launch(const std::shared_ptr<const Module::Kernel>& kernel, const LaunchKernel& request,
              std::string place);
  /// Notes work that the caller does in a GPU's stead, such as an op of PyTorch's.
  void note_work(Handle stream, std::string description,
                 std::vector<std::pair<sim::ShadowBuffer*, sim::Accesses>> all);
  /// What kernels have printed since the last call.
  std::string take_printed() { return std::exchange(printed_, {}); }

  /// A library's caller works on the default stream. This notes that it reads or writes a buffer
  /// there, before a call or after one.
  void note_caller(sim::ShadowBuffer& buffer, sim::Access access, bool is_after_call);
  /// The host waits for all work.
  void synchronize();
  /// Throws the fault, or passes it on if its places have had no such fault before.
  void report(const sim::Fault& fault, std::string_view context = "");

  int64_t launches() const { return launches_; }
  bool has_state() const override { return has_statics_ || !allocations_.empty(); }
  double seconds() const override {
    return static_cast<double>(most_requests_) / kRequestsPerSecond;
  }

  /// Called with a line about the launch that is running, and with an empty one when that ends.
  std::function<void(const std::string&)> on_progress;

 private:
  /// Ends a request, with this status.
  struct Refusal : std::exception {
    explicit Refusal(Status own) : status(own) {}
    Status status;
  };

  struct Allocation {
    Region region;
    /// It differs from the program's for memory on the host.
    uint64_t device_address;
  };

  /// One end of a copy. It has no buffer if it is pageable.
  struct End {
    uint64_t address;
    MemoryKind kind;
    sim::ShadowBuffer* buffer = nullptr;
    int64_t offset = 0;
  };

  struct Kernel {
    std::shared_ptr<const Module::Kernel> own;
    int64_t most_dynamic_shared;
  };

  struct Event {
    bool has_timing;
    Clock clock;
    /// Each that may be the latest which some thread has heard of.
    std::vector<Turn> recordings;
    std::optional<double> milliseconds;
    /// The graph in whose capture it was last recorded, or 0.
    Handle graph = 0;
  };

  /// A copy that has taken unwritten bytes to the host.
  struct Delivery {
    uint64_t begin;
    uint64_t end;
    /// For when the host uses them.
    Finding finding;
    bool is_padding;
  };

  /// A host function on a stream.
  struct Callback {
    Work work;
    /// Its own turn, and what that comes after.
    Clock start;
    // By the ids of the buffers on the host.
    std::map<size_t, std::vector<std::byte>> memory_before;
    std::map<size_t, std::vector<sim::Extent>> changes;
  };

  struct Graph {
    struct Node {
      std::string function;
      std::string place;
      Request request;
    };

    Handle origin;
    bool is_global;
    std::vector<Node> nodes;
  };

  /// The calls that stand for one second of a task's time limit.
  static constexpr double kRequestsPerSecond = 0x1p16;

  static constexpr std::string_view kOnlyInBuiltCode =
      "assay follows threads and host functions only in code that it builds with g++: give it all "
      "the "
      "source files, and no -fsanitize";

  // In runtime.cpp.

  /// Until the library is ready for a call, or the program has ended.
  AwaitCall serve(HostProcess& host, std::optional<double> time_limit);
  Answer answer(Question& question);
  Answer finish_answer(Answer answer);
  Reply carry_out(Request& request);
  std::string describe_death(const std::string& name, int status) const;
  /// "cudaMemcpy at main.cu:12"
  std::string call() const { return function_ + place_; }
  [[noreturn]] void refuse(Status status, const sim::Fault& fault);
  /// Throws Unavailable. A whole program first runs to its end, as it may still draw a finding.
  void leave_undecided(const std::string& reason);
  Handle new_handle() { return next_handle_ += 0x10; }

  sim::Architecture handle(const DescribeGpu& request) const;
  Nothing handle(const Crash& crash);
  Nothing handle(const Lack& lack) const;
  static Nothing handle(const AwaitCall& /*request*/) { return {}; }

  // In runtime_memory.cpp.

  uint64_t handle(const CountFreeMemory& request) const;
  uint64_t handle(const Allocate& request);
  Region handle(const Free& request);
  void release(size_t buffer);
  Region handle(const DescribePointer& request) const;
  Region handle(const FindVariable& request);
  Nothing handle(const ResetDevice& request);
  std::shared_ptr<const Module> module_of(const Image& image);
  End end_at(uint64_t address) const;

  // In runtime_copies.cpp.

  Nothing handle(const Copy& copy);
  Nothing handle(const Fill& fill);
  End checked_end(const Rows& rows, uint64_t width, uint64_t height, bool is_write,
                  std::optional<bool> should_be_on_device);
  void note_rows(const std::shared_ptr<const Work>& work, const Clock& after, const End& end,
                 sim::Access access, const Rows& rows, uint64_t width, uint64_t height);
  void copy_row(const End& to, const End& from, int64_t bytes);
  std::vector<sim::Gap> read_row(const End& from, std::span<std::byte> bytes);
  /// Brings the simulator's copy of pinned or managed memory up to date, and then the host's.
  void fetch(sim::ShadowBuffer& buffer);
  void write_back(sim::ShadowBuffer& buffer, const sim::Accesses& accesses);

  // In runtime_unwritten.cpp.

  /// Whether the undefined values that a launch has stored may be a structure's padding.
  bool may_be_copying_padding(sim::ShadowBuffer& buffer) const;
  /// For a copy of so many bytes to the host.
  void check_gaps(const End& to, const End& from, const std::vector<sim::Gap>& gaps, int64_t bytes);
  sim::Fault fault_of_gaps(const End& from, const std::vector<sim::Gap>& gaps, int64_t bytes) const;
  Nothing handle(const UnwrittenRead& read);
  void report_unwritten(const End& end);

  // In runtime_launches.cpp.

  KernelInfo handle(const FindKernel& request);
  Nothing handle(const AllowSharedMemory& request);
  Nothing handle(const LaunchKernel& request);
  Nothing handle(const CheckTensorMap& request);
  void check_launch(const Kernel& kernel, const LaunchKernel& request);
  /// Gives false if it has not run, as it comes after a sample of blocks.
  bool start_kernel(const Kernel& loaded, const LaunchKernel& request);
  std::string context_of(const Module::Kernel& kernel) const;
  void run_kernel(const Module::Kernel& kernel, const LaunchKernel& request);
  void excuse_arguments(const LaunchKernel& request);

  // In runtime_streams.cpp.

  void require_stream(Handle stream);
  Event& event_of(Handle event);
  /// What a wait for the event is sure to cover.
  Clock clock_of(Handle event);
  std::shared_ptr<const Work> enqueue(Handle stream, Work work, bool triggers_dependents = false);
  void wait_on_host(const Clock& clock);
  Handle handle(const CreateStream& request);
  Handle handle(const CreateEvent& request);
  Nothing handle(const Destroy& request);
  Nothing handle(const RecordEvent& request);
  Nothing handle(const WaitForEvent& request);
  Nothing handle(const Synchronize& request);
  float handle(const MeasureTime& request);

  // In runtime_races.cpp.

  /// Reports the races of these accesses, which come after the clock, and logs them.
  void note(const std::shared_ptr<const Work>& work, const Clock& after, sim::ShadowBuffer& buffer,
            sim::Accesses accesses);
  /// With no buffer, they are to pageable memory.
  void report_races(const Work& work, const Clock& after, const sim::ShadowBuffer* buffer,
                    const sim::Accesses& accesses);
  /// `both` describes the two accesses.
  void report_race(const Work& later, const Work& earlier, bool is_hinted, const std::string& both);
  /// Why their conflict may be no race. It is empty if it is one.
  std::string_view find_doubt(const Work& later, const Work& earlier, bool is_hinted) const;

  // In runtime_watches.cpp.

  /// After a launch has written to the buffer.
  void watch_unwritten(sim::ShadowBuffer& buffer);
  void check_written(const End& end, bool is_write);
  std::vector<Watch> find_watches();
  Nothing handle(const HostAccess& access);

  // In runtime_threads.cpp.

  void follow_threads(HostThreads threads);
  void note_recorded(const Epoch& epoch, const RecordedAccess& access);
  /// For the part of a recorded access that falls in one buffer, or just beyond it.
  void note_recorded(const std::shared_ptr<const Work>& work, const Clock& after,
                     sim::ShadowBuffer& buffer, sim::Accesses accesses);
  std::vector<Range> find_recorded_ranges() const;
  /// `place` is as " at main.cu:12".
  Work work_of_host(bool is_in_callback, const std::string& place) const;
  bool may_hide_order() const { return !is_instrumented_ || has_hidden_order_; }
  static Nothing handle(const Update& /*request*/) { return {}; }

  // In runtime_callbacks.cpp.

  Handle handle(const BeginCallback& request);
  Nothing handle(const FinishCallback& request);
  Nothing handle(const EndCallback& request);
  Callback& running_callback();
  std::vector<std::byte> contents_of(size_t buffer);

  // In runtime_graphs.cpp.

  /// Gives whether the request has become a node of a graph, and so is not to be carried out now.
  bool capture(Request& request);
  Handle handle(const Capture& request);
  /// Whether all its work comes before the end of the stream on which its capture began.
  static bool is_joined(Graph& graph);
  Nothing handle(const LaunchGraph& request);

  SimulatedGpu& gpu_;
  sim::Machine& machine_;
  std::map<std::filesystem::path, HostProcess> libraries_;

  // The request that is being carried out.
  HostProcess* host_ = nullptr;
  std::string function_;
  std::vector<CodeAddress> callers_;
  std::string place_;
  bool is_in_callback_ = false;
  bool is_in_call_ = false;
  bool has_waited_ = false;

  /// By the ids of their buffers.
  std::map<size_t, Allocation> allocations_;
  /// The same for the buffers whose contents the host holds, even if they have been freed.
  std::map<size_t, Region> on_host_;
  /// Those that have not.
  std::map<size_t, sim::ShadowBuffer*> live_on_host_;
  /// The ids of those that a kernel has taken as such.
  std::set<size_t> arrays_of_numbers_;
  /// By buffer on the host, some of what launches have left unwritten there.
  std::map<size_t, std::vector<sim::Gap>> unwritten_;
  /// The latest first.
  std::deque<Delivery> deliveries_;
  int64_t bytes_allocated_ = 0;
  std::map<std::pair<uint64_t, uint64_t>, std::shared_ptr<const Module>> modules_;
  std::map<Handle, Kernel> kernels_;

  StreamOrder order_;
  WorkLog log_{order_};
  std::map<Handle, Event> events_;
  /// The host function that is running. Meanwhile no thread calls CUDA.
  std::optional<Callback> callback_;
  bool has_hidden_order_ = false;
  int64_t streams_created_ = 0;
  /// Each query that has been told to try again: its latest work, and the code that called it.
  std::set<std::pair<int64_t, std::vector<uint64_t>>> queried_;
  std::map<Handle, Graph> graphs_;
  /// By stream, the graph that it is capturing.
  std::map<Handle, Handle> captures_;

  Handle next_handle_ = 0x1000;
  bool has_statics_ = false;
  int64_t launches_ = 0;
  int64_t most_requests_ = 0;
  std::string printed_;
  /// What a GPU would have stopped with. Every call gives it, from the first that waits.
  Status halt_ = Status::success;
  bool is_halt_known_ = false;
  std::string crash_;
  bool is_whole_program_ = false;
  bool is_instrumented_ = false;
  std::string first_doubt_;
  std::set<std::string> reported_;
};

/// An id for the kind of a finding and the source lines that its message names. With no lines, the
/// words of the message stand in.
std::string id_of_place(const Finding& finding);

}  // namespace assay::cudart
