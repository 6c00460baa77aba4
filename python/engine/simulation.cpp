#include "python/engine/simulation.h"

#include <fmt/ranges.h>

#include <cstring>

#include "core/cudart/runtime.h"
#include "core/device/sim/simulator.h"
#include "core/sim/ptx/launch.h"

namespace assay::python {
namespace {

using Offsets = nb::ndarray<int64_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

/// Unwinds the subject's Python, once the simulator has a reason to end the run.
struct Stopped : std::exception {};

/// What undefined bytes hold on the host. It repeats every 8 bytes of a storage.
struct Marker {
  uint64_t word;

  std::byte at(int64_t offset) const { return static_cast<std::byte>(word >> (8 * (offset % 8))); }

  void fill(std::span<std::byte> bytes, int64_t offset, const std::vector<sim::Gap>& gaps) const {
    for (const sim::Gap& gap : gaps) {
      for (int64_t i = gap.begin; i < gap.end; ++i) bytes[i] = at(offset + i);
    }
  }
  std::vector<sim::Gap> find(std::span<const std::byte> bytes, int64_t width) const {
    std::vector<sim::Gap> gaps;
    for (int64_t i = 0; i + width <= std::ssize(bytes); i += width) {
      if (std::memcmp(&bytes[i], &word, width) != 0) continue;
      if (gaps.empty() || gaps.back().end != i) gaps.push_back({i, i});
      gaps.back().end += width;
    }
    return gaps;
  }
};

/// A simulated GPU, for one run of a subject. A storage is known by its address there.
class Gpu {
 public:
  explicit Gpu(SimulatedGpu& gpu) : gpu_(&gpu), runtime_(&cudart::Runtime::on(gpu)) {}
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;
  ~Gpu() = default;

  /// Frees all that is left, and throws what has ended the run, if anything has.
  void close() {
    storages_.clear();
    gpu_ = nullptr;
    if (ending_) std::rethrow_exception(ending_);
  }

  const Variation& variation() const { return gpu().variation(); }
  int64_t launches() const { return runtime_->launches(); }

  uint64_t allocate(std::string name, std::string_view dtype, Shape shape, bool is_input) {
    const BufferRole role = is_input ? BufferRole::input : BufferRole::output;
    return ending_on_error([&] {
      const uint64_t address =
          gpu().machine().allocate({{std::move(name), dtype_named(dtype), std::move(shape), role}});
      storages_.try_emplace(address, gpu().machine(), address);
      return address;
    });
  }
  void free(uint64_t address) { storages_.erase(address); }

  /// With a marker, the elements that hold it are unwritten.
  void write(uint64_t address, const Bytes& contents, std::optional<uint64_t> marker) {
    sim::ShadowBuffer& buffer = buffer_at(address);
    const std::span<const std::byte> bytes = bytes_in(contents);
    if (buffer.spec().role == BufferRole::input) {
      buffer.fill(storages_.at(address).contents = {bytes.begin(), bytes.end()});
      return;
    }
    buffer.write_from_host(0, bytes,
                           marker ? Marker{*marker}.find(bytes, size_of(buffer.spec().dtype))
                                  : std::vector<sim::Gap>());
  }
  void repeat(uint64_t address, const Bytes& tile) {
    buffer_at(address).fill_by_repeating(bytes_in(tile));
  }
  int64_t bytes_written(uint64_t address) { return buffer_at(address).bytes_written(); }

  /// Gives whether any of it is undefined.
  bool read(uint64_t address, const Bytes& contents, uint64_t marker) {
    const std::vector<sim::Gap> gaps = buffer_at(address).read_from_host(0, bytes_in(contents));
    Marker{marker}.fill(bytes_in(contents), 0, gaps);
    return !gaps.empty();
  }

  /// Reads the elements of a result, which lie at these offsets in bytes, and reports the first
  /// that is undefined. One that was never written counts only if it `must_be_written`.
  void gather(uint64_t address, const Offsets& offsets, const Bytes& contents, uint64_t marker,
              const std::string& name, const Shape& shape, bool must_be_written) {
    sim::ShadowBuffer& buffer = buffer_at(address);
    const size_t width = contents.size() / std::max<size_t>(offsets.size(), 1);
    std::optional<sim::Fault> fault;
    for (size_t i = 0; i < offsets.size(); ++i) {
      const std::span<std::byte> element = bytes_in(contents).subspan(i * width, width);
      const std::vector<sim::Gap> gaps = buffer.read_from_host(offsets(i), element);
      Marker{marker}.fill(element, offsets(i), gaps);
      if (gaps.empty() || fault || (!gaps.front().undefined && !must_be_written)) continue;
      const std::string own = fmt::format(
          "{}{}", name, BufferDesc{.shape = shape}.position_of(static_cast<int64_t>(i)));
      fault = gaps.front().undefined
                  ? gpu().machine().fault_of_undefined(own, gaps.front().undefined.taint)
                  : sim::Fault(FindingKind::unwritten_output, "{} was never written", own);
    }
    if (fault) ending_on_error([&] { runtime_->report(*fault); });
  }

  uint64_t call(const cudart::Program& library, std::string function, std::vector<uint64_t> words) {
    return ending_on_error([&] {
      const nb::gil_scoped_release unlocked;
      return runtime_->call(library, {std::move(function), std::move(words)});
    });
  }
  void note_caller(uint64_t address, bool is_write, bool is_after_call) {
    ending_on_error([&] {
      runtime_->note_caller(buffer_at(address), is_write ? sim::Access::write : sim::Access::read,
                            is_after_call);
    });
  }
  void synchronize() { runtime_->synchronize(); }

  bool is_sampled() const { return gpu().launched().steps_if_whole > 0; }
  void require_whole_launches() {
    ending_on_error([&] { gpu().require_whole_launches(); });
  }
  /// After a sample of blocks: ends the run unless what they have written here can be judged.
  void require_judgeable(uint64_t address, bool is_all_a_result) {
    ending_on_error([&] {
      const SimulatedGpu::BlockSample& sample = *gpu().judgeable_sample();
      const sim::ShadowBuffer& buffer = buffer_at(address);
      if (buffer.has_atomic_writes()) gpu().require_whole_launches();
      if (is_all_a_result && !sample.gap.empty() && ptx::watched_result(gpu().machine()) == &buffer)
        runtime_->report({FindingKind::unwritten_output, "{}", sample.gap});
    });
  }

 private:
  struct Storage {
    Storage(sim::Machine& owner, uint64_t own) : machine(owner), address(own) {}
    Storage(const Storage&) = delete;
    Storage& operator=(const Storage&) = delete;
    ~Storage() { machine.free(address, " by its caller"); }

    sim::Machine& machine;
    uint64_t address;
    /// For an input, which the simulator reads in place.
    std::vector<std::byte> contents;
  };

  SimulatedGpu& gpu() const {
    if (gpu_ == nullptr) throw nb::value_error("the run has ended");
    return *gpu_;
  }
  sim::ShadowBuffer& buffer_at(uint64_t address) const {
    return *gpu().machine().resolve(storages_.at(address).address).buffer;
  }

  /// The error is kept here, since Python would lose its type, and the subject might catch it.
  template <class Work>
  auto ending_on_error(const Work& work) -> decltype(work()) {
    if (ending_) throw Stopped();
    try {
      return work();
    } catch (const Error&) {
      ending_ = std::current_exception();
      throw Stopped();
    }
  }

  SimulatedGpu* gpu_;
  cudart::Runtime* runtime_;
  std::map<uint64_t, Storage> storages_;
  std::exception_ptr ending_;
};

using KindAndMessage = std::pair<std::string_view, std::string>;

class Simulation {
 public:
  Simulation(int capability, bool goes_on)
      : simulator_({.architecture = sim::Architecture::find(capability),
                    .on_finding =
                        goes_on ? [this](const Finding& one) { add(one); } : FindingListener()}) {}

  std::string description() {
    const sim::Architecture& own = simulator_.machine().architecture;
    return fmt::format("sm_{}, as on the {}", own.capability, own.card.data());
  }

  /// Calls `run` once for each way in which a GPU could run the subject.
  Execution execute(const nb::callable& run, double time_limit, bool is_large) {
    Task task{.time_limit = time_limit};
    if (is_large) task.windows.emplace();
    task.run = [&](Device& device, DeviceTensors /*tensors*/) {
      const auto gpu = std::make_shared<Gpu>(dynamic_cast<SimulatedGpu&>(device));
      try {
        run(gpu);
      } catch (const nb::python_error&) {
        gpu->close();
        throw;
      }
      gpu->close();
    };
    Execution execution = simulator_.execute(task);
    if (execution.finding) add(*execution.finding);
    return execution;
  }

  std::vector<KindAndMessage> take_findings() { return std::exchange(findings_, {}); }

 private:
  void add(const Finding& finding) {
    findings_.emplace_back(name_of(finding.kind), finding.message);
  }

  std::vector<KindAndMessage> findings_;
  Simulator simulator_;
};

}  // namespace

void bind_simulation(nb::module_& module) {
  const nb::exception<Stopped> stopped(module, "Stopped", PyExc_BaseException);
  nb::class_<Gpu>(module, "Gpu")
      .def_prop_ro("circumstance", [](const Gpu& gpu) { return gpu.variation().circumstance; })
      .def_prop_ro("follows_call",
                   [](const Gpu& gpu) { return gpu.variation().earlier != Variation::none; })
      .def("earlier_size", [](const Gpu& gpu, size_t index,
                              int64_t size) { return gpu.variation().earlier_size(index, size); })
      .def_prop_ro("launches", &Gpu::launches)
      .def_prop_ro("is_sampled", &Gpu::is_sampled)
      .def("allocate", &Gpu::allocate)
      .def("free", &Gpu::free)
      .def("write", &Gpu::write, nb::arg(), nb::arg(), nb::arg().none())
      .def("repeat", &Gpu::repeat)
      .def("bytes_written", &Gpu::bytes_written)
      .def("read", &Gpu::read)
      .def("gather", &Gpu::gather)
      .def("call", &Gpu::call)
      .def("note_caller", &Gpu::note_caller)
      .def("synchronize", &Gpu::synchronize)
      .def("require_whole_launches", &Gpu::require_whole_launches)
      .def("require_judgeable", &Gpu::require_judgeable);
  nb::class_<Execution>(module, "Execution").def_ro("seconds", &Execution::seconds);
  nb::class_<Simulation>(module, "Simulation")
      .def(nb::init<int, bool>())
      .def("description", &Simulation::description)
      .def("execute", &Simulation::execute)
      .def("take_findings", &Simulation::take_findings);
}

}  // namespace assay::python
