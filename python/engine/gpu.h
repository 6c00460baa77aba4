#pragma once

#include "core/cudart/runtime.h"
#include "python/engine/fields.h"

namespace assay::python {

using KindAndMessage = std::pair<std::string_view, std::string>;

/// A kernel that Triton has compiled.
struct CompiledKernel {
  CompiledKernel(std::string ptx, const nb::bytes& cubin, const std::string& name, int capability);

  std::shared_ptr<const cudart::Module> module;
  std::shared_ptr<const cudart::Module::Kernel> own;
};

/// A simulated GPU, as Python drives it. A storage is known by its address there, and the default
/// stream by 0.
class Gpu {
 public:
  /// Takes the kind of a finding, or nothing if there is no verdict, and the message. It raises.
  using ErrorHandler = std::function<void(std::string_view, std::string)>;
  using Offsets = nb::ndarray<int64_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
  /// A storage, whether it is written, and the bytes: an offset, a width, a shape and strides.
  using Use = std::tuple<uint64_t, bool, int64_t, int64_t, Shape, Shape>;

  /// For one run of a check's subject. An error raises Stopped, and close() then throws it.
  explicit Gpu(SimulatedGpu& gpu) : gpu_(&gpu), runtime_(&cudart::Runtime::on(gpu)) {}
  /// One of its own, on which a launch may take so many steps.
  Gpu(int capability, int64_t most_steps, ErrorHandler on_error);
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;
  ~Gpu() = default;

  /// Frees all that is left.
  void close();

  const Variation& variation() const { return gpu().variation(); }
  int64_t launches() const { return runtime_->launches(); }

  // Memory.

  /// `wanted` is as Machine has it.
  uint64_t allocate(std::string name, std::string_view dtype, Shape shape, bool is_input,
                    uint64_t wanted);
  void reserve(uint64_t address) { gpu().machine().reserve(address); }
  void free(uint64_t address) { storages_.erase(address); }
  void rename(uint64_t address, std::string name) { buffer_at(address).rename(std::move(name)); }
  /// The mask has a byte for each, which is set if that one is undefined.
  void write(uint64_t address, const Bytes& contents, const std::optional<Bytes>& mask);
  void repeat(uint64_t address, const Bytes& tile);
  void discard(uint64_t address) { buffer_at(address).discard_contents(); }
  int64_t bytes_written(uint64_t address) const { return buffer_at(address).bytes_written(); }
  /// Gives such a mask, if any byte is undefined.
  std::optional<nb::bytearray> read(uint64_t address, const Bytes& contents);
  /// If a kernel has stored an undefined value there: the finding for a `use` of it.
  std::optional<KindAndMessage> find_taint(uint64_t address, const std::string& use) const;
  /// Reads the elements of a result, which lie at these offsets in bytes, and reports the first
  /// that is undefined. One that was never written counts only if it `must_be_written`. Those hold
  /// the marker, which repeats every 8 bytes of a storage.
  void gather(uint64_t address, const Offsets& offsets, const Bytes& contents, uint64_t marker,
              const std::string& name, const Shape& shape, bool must_be_written);

  // Work. A place is as " at main.py:12".

  uint64_t call(const cudart::Program& library, std::string function, std::vector<uint64_t> words);
  /// Gives what the kernel has printed.
  std::string launch(const CompiledKernel& kernel, nb::handle shape, std::vector<uint64_t> words,
                     uint64_t stream, std::string place);
  /// The extents and the strides in bytes are as cuTensorMapEncodeTiled takes them.
  std::vector<uint64_t> tensor_map(uint64_t address, uint8_t type, const Shape& sizes,
                                   const Shape& strides, const Shape& box, uint8_t swizzle,
                                   bool fills_with_nan, std::string place);
  void note_work(uint64_t stream, std::string description, const std::vector<Use>& uses);
  void note_caller(uint64_t address, bool is_write, bool is_after_call);

  // Streams and events.

  uint64_t create_stream() { return std::get<uint64_t>(ask(cudart::CreateStream{false})); }
  uint64_t create_event() { return std::get<uint64_t>(ask(cudart::CreateEvent{false})); }
  void record_event(uint64_t event, uint64_t stream);
  void wait_for_event(uint64_t event, uint64_t stream);
  /// The host waits for a stream or an event, or with neither for all work.
  void synchronize(std::optional<uint64_t> handle);

  // Samples of blocks.

  bool is_sampled() const { return gpu().is_sampled(); }
  void give_up_values() { gpu().give_up_values(); }
  void require_whole_launches();
  /// Ends the run unless what the sample has written here can be judged.
  void require_judgeable(uint64_t address, bool is_all_a_result);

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

  SimulatedGpu& gpu() const;
  sim::ShadowBuffer& buffer_at(uint64_t address) const;
  cudart::Reply ask(cudart::Request request, std::string function = "", std::string place = "");
  template <class Work>
  auto ending_on_error(const Work& work) -> decltype(work());
  [[noreturn]] void stop() const;

  std::unique_ptr<SimulatedGpu> owned_;
  SimulatedGpu* gpu_;
  cudart::Runtime* runtime_;
  std::map<uint64_t, Storage> storages_;
  ErrorHandler on_error_;
  std::exception_ptr ending_;
};

void bind_gpu(nb::module_& module);

}  // namespace assay::python
