#include "python/engine/gpu.h"

#include <fmt/ranges.h>
#include <nanobind/stl/array.h>

#include <algorithm>
#include <bit>

#include "core/sim/ptx/launch.h"

namespace assay::python {
namespace {

/// Unwinds the subject's Python, once the simulator has a reason to end the run.
struct Stopped : std::exception {};

cudart::Handle handle_of(uint64_t stream) { return stream == 0 ? cudart::kLegacyStream : stream; }

std::vector<sim::Gap> gaps_in(std::span<const std::byte> mask) {
  std::vector<sim::Gap> gaps;
  for (int64_t i = 0; i < std::ssize(mask); ++i) {
    if (mask[i] == std::byte{0}) continue;
    if (gaps.empty() || gaps.back().end != i) gaps.push_back({i, i});
    ++gaps.back().end;
  }
  return gaps;
}

/// The bytes of a strided tensor. Its strides are in bytes.
std::vector<sim::Extent> extents_of(int64_t offset, int64_t width, const Shape& shape,
                                    const Shape& strides) {
  std::vector<std::pair<int64_t, int64_t>> axes;
  for (size_t i = 0; i < shape.size(); ++i) axes.emplace_back(strides[i], shape[i]);
  std::ranges::sort(axes);
  std::vector<int64_t> starts{offset};
  for (const auto& [stride, extent] : axes) {
    if (starts.size() == 1 && stride <= width) {
      width += stride * (extent - 1);
      continue;
    }
    const size_t count = starts.size();
    for (size_t i = count; i < count * extent; ++i) starts.push_back(starts[i - count] + stride);
  }
  std::ranges::sort(starts);
  std::vector<sim::Extent> extents;
  for (const int64_t start : starts) {
    if (extents.empty() || extents.back().end < start) extents.push_back({start, start});
    extents.back().end = start + width;
  }
  return extents;
}

Dim3 dim3_of(const std::array<int64_t, 3>& extents) { return {extents[0], extents[1], extents[2]}; }

cudart::LaunchKernel::Shape shape_from(nb::handle shape) {
  const auto cluster = field<int64_t>(shape, "cluster");
  return {
      {dim3_of(field<std::array<int64_t, 3>>(shape, "grid")),
       dim3_of({field<int64_t>(shape, "threads"), 1, 1}), field<int64_t>(shape, "shared_bytes")},
      {.cluster = cluster > 1 ? std::optional(dim3_of({cluster, 1, 1})) : std::nullopt,
       .allows_large_clusters = true,
       .is_cooperative = field<bool>(shape, "is_cooperative"),
       .starts_early = field<bool>(shape, "starts_early")}};
}

}  // namespace

CompiledKernel::CompiledKernel(std::string ptx, const nb::bytes& cubin, const std::string& name,
                               int capability)
    : module(std::make_shared<cudart::Module>(
          cudart::DeviceCode{std::move(ptx), capability, {cubin.c_str(), cubin.size()}})),
      own(module->kernel(name)) {
  if (!own) throw Unavailable("the PTX of {} has no kernel of that name", name);
}

Gpu::Gpu(int capability, int64_t most_steps, ErrorHandler on_error)
    : owned_(std::make_unique<SimulatedGpu>(std::make_shared<PtxCache>(nullptr),
                                            *sim::Architecture::find(capability))),
      gpu_(owned_.get()),
      runtime_(&cudart::Runtime::on(*gpu_)),
      on_error_(std::move(on_error)) {
  gpu_->usual_launch_steps = most_steps;
  gpu_->usual_time_limit =
      std::max(gpu_->usual_time_limit, static_cast<double>(most_steps) * 0x1p-22);
  // Python follows what comes of unwritten memory, until the host uses it.
  gpu_->machine().may_hold_padding = [](sim::ShadowBuffer& /*buffer*/) { return true; };
}

void Gpu::close() {
  storages_.clear();
  gpu_ = nullptr;
  on_error_ = nullptr;
  if (ending_ && !owned_) std::rethrow_exception(ending_);
  owned_.reset();
}

SimulatedGpu& Gpu::gpu() const {
  if (gpu_ == nullptr) throw nb::value_error("the run has ended");
  return *gpu_;
}

sim::ShadowBuffer& Gpu::buffer_at(uint64_t address) const {
  return *gpu().machine().resolve(storages_.at(address).address).buffer;
}

// The error is kept here, since Python would lose its type, and the subject might catch it.
template <class Work>
auto Gpu::ending_on_error(const Work& work) -> decltype(work()) {
  gpu();
  try {
    if (!ending_) return work();
  } catch (const Error&) {
    ending_ = std::current_exception();
  }
  stop();
}

void Gpu::stop() const {
  try {
    if (on_error_) std::rethrow_exception(ending_);
  } catch (const sim::Fault& fault) {
    on_error_(name_of(fault.kind()), fault.what());
  } catch (const Error& error) {
    on_error_("", error.what());
  }
  throw Stopped();
}

uint64_t Gpu::allocate(std::string name, std::string_view dtype, Shape shape, bool is_input,
                       uint64_t wanted) {
  const BufferRole role = is_input ? BufferRole::input : BufferRole::output;
  return ending_on_error([&] {
    const uint64_t address = gpu().machine().allocate(
        {{std::move(name), dtype_named(dtype), std::move(shape), role}}, wanted);
    storages_.try_emplace(address, gpu().machine(), address);
    return address;
  });
}

void Gpu::write(uint64_t address, const Bytes& contents, const std::optional<Bytes>& mask) {
  sim::ShadowBuffer& buffer = buffer_at(address);
  const std::span<const std::byte> bytes = bytes_in(contents);
  if (buffer.spec().role == BufferRole::input) {
    buffer.fill(storages_.at(address).contents = {bytes.begin(), bytes.end()});
    return;
  }
  buffer.write_from_host(0, bytes, mask ? gaps_in(bytes_in(*mask)) : std::vector<sim::Gap>());
}

void Gpu::repeat(uint64_t address, const Bytes& tile) {
  buffer_at(address).fill_by_repeating(bytes_in(tile));
}

std::optional<nb::bytearray> Gpu::read(uint64_t address, const Bytes& contents) {
  const std::vector<sim::Gap> gaps = buffer_at(address).read_from_host(0, bytes_in(contents));
  if (gaps.empty()) return std::nullopt;
  std::string mask(contents.size(), 0);
  for (const sim::Gap& gap : gaps) std::fill(mask.begin() + gap.begin, mask.begin() + gap.end, 1);
  return nb::bytearray(mask.data(), mask.size());
}

std::optional<KindAndMessage> Gpu::find_taint(uint64_t address, const std::string& use) const {
  const auto tainted = buffer_at(address).find_tainted(std::nullopt);
  if (!tainted) return std::nullopt;
  const sim::Fault fault = gpu().machine().fault_of_undefined(use, tainted->second);
  return KindAndMessage(name_of(fault.kind()), fault.what());
}

void Gpu::gather(uint64_t address, const Offsets& offsets, const Bytes& contents, uint64_t marker,
                 const std::string& name, const Shape& shape, bool must_be_written) {
  sim::ShadowBuffer& buffer = buffer_at(address);
  const size_t width = contents.size() / std::max<size_t>(offsets.size(), 1);
  std::optional<sim::Fault> fault;
  for (size_t i = 0; i < offsets.size(); ++i) {
    const std::span<std::byte> element = bytes_in(contents).subspan(i * width, width);
    const std::vector<sim::Gap> gaps = buffer.read_from_host(offsets(i), element);
    for (const sim::Gap& gap : gaps) {
      for (int64_t at = gap.begin; at < gap.end; ++at)
        element[at] = static_cast<std::byte>(marker >> (8 * ((offsets(i) + at) % 8)));
    }
    if (gaps.empty() || fault || (!gaps.front().undefined && !must_be_written)) continue;
    const std::string own =
        fmt::format("{}{}", name, BufferDesc{.shape = shape}.position_of(static_cast<int64_t>(i)));
    fault = gaps.front().undefined
                ? gpu().machine().fault_of_undefined(own, gaps.front().undefined.taint)
                : sim::Fault(FindingKind::unwritten_output, "{} was never written", own);
  }
  if (fault) ending_on_error([&] { runtime_->report(*fault); });
}

uint64_t Gpu::call(const cudart::Program& library, std::string function,
                   std::vector<uint64_t> words) {
  return ending_on_error([&] {
    const nb::gil_scoped_release unlocked;
    return runtime_->call(library, {std::move(function), std::move(words)});
  });
}

std::string Gpu::launch(const CompiledKernel& kernel, nb::handle shape, std::vector<uint64_t> words,
                        uint64_t stream, std::string place) {
  const cudart::LaunchKernel request{0, shape_from(shape), handle_of(stream), std::move(words)};
  return ending_on_error([&] {
    const nb::gil_scoped_release unlocked;
    runtime_->launch(kernel.own, request, std::move(place));
    return runtime_->take_printed();
  });
}

std::vector<uint64_t> Gpu::tensor_map(uint64_t address, uint8_t type, const Shape& sizes,
                                      const Shape& strides, const Shape& box, uint8_t swizzle,
                                      bool fills_with_nan, std::string place) {
  sim::TensorMap map{.address = address,
                     .mark = sim::TensorMap::kMark,
                     .last_dimension = static_cast<uint8_t>(sizes.size() - 1),
                     .type = type,
                     .swizzle = swizzle,
                     .fills_with_nan = static_cast<uint8_t>(fills_with_nan)};
  for (size_t i = 0; i < sizes.size(); ++i) {
    map.sizes.at(i) = sizes[i];
    map.box.at(i) = static_cast<uint32_t>(box.at(i));
    map.steps.at(i) = 1;
    if (i > 0) map.strides.at(i - 1) = strides.at(i - 1);
  }
  ask(cudart::CheckTensorMap{map}, "cuTensorMapEncodeTiled", std::move(place));
  const auto words = std::bit_cast<std::array<uint64_t, sizeof map / 8>>(map);
  return {words.begin(), words.end()};
}

void Gpu::note_work(uint64_t stream, std::string description, const std::vector<Use>& uses) {
  std::vector<std::pair<sim::ShadowBuffer*, sim::Accesses>> all;
  for (const auto& [address, is_write, offset, width, shape, strides] : uses) {
    all.emplace_back(&buffer_at(address),
                     sim::Accesses{is_write ? sim::Access::write : sim::Access::read,
                                   extents_of(offset, width, shape, strides)});
  }
  ending_on_error(
      [&] { runtime_->note_work(handle_of(stream), std::move(description), std::move(all)); });
}

void Gpu::note_caller(uint64_t address, bool is_write, bool is_after_call) {
  ending_on_error([&] {
    runtime_->note_caller(buffer_at(address), is_write ? sim::Access::write : sim::Access::read,
                          is_after_call);
  });
}

cudart::Reply Gpu::ask(cudart::Request request, std::string function, std::string place) {
  return ending_on_error(
      [&] { return runtime_->ask(std::move(request), std::move(function), std::move(place)); });
}

void Gpu::record_event(uint64_t event, uint64_t stream) {
  ask(cudart::RecordEvent{event, handle_of(stream)});
}

void Gpu::wait_for_event(uint64_t event, uint64_t stream) {
  ask(cudart::WaitForEvent{event, handle_of(stream)});
}

void Gpu::synchronize(std::optional<uint64_t> handle) {
  ask(cudart::Synchronize{handle ? handle_of(*handle) : cudart::Synchronize::kWholeDevice});
}

void Gpu::require_whole_launches() {
  ending_on_error([&] { gpu().require_whole_launches(); });
}

void Gpu::require_judgeable(uint64_t address, bool is_all_a_result) {
  ending_on_error([&] {
    const SimulatedGpu::BlockSample& sample = *gpu().judgeable_sample();
    const sim::ShadowBuffer& buffer = buffer_at(address);
    if (buffer.has_atomic_writes()) gpu().require_whole_launches();
    if (is_all_a_result && !sample.gap.empty() && ptx::watched_result(gpu().machine()) == &buffer)
      runtime_->report({FindingKind::unwritten_output, "{}", sample.gap});
  });
}

void bind_gpu(nb::module_& module) {
  const nb::exception<Stopped> stopped(module, "Stopped", PyExc_BaseException);
  using Card = sim::Architecture;
  nb::class_<Card>(module, "Architecture")
      .def(nb::new_([](int capability) { return *Card::find(capability); }))
      .def_ro("capability", &Card::capability)
      .def_prop_ro("card", [](const Card& card) { return std::string(card.card.data()); })
      .def_ro("processors", &Card::processors)
      .def_ro("threads_per_processor", &Card::threads_per_processor)
      .def_ro("shared_per_processor", &Card::shared_per_processor)
      .def_prop_ro("most_shared", &Card::most_shared)
      .def_ro("cache_bytes", &Card::cache_bytes)
      .def_ro("memory_bytes", &Card::memory_bytes);
  using Kernel = CompiledKernel;
  nb::class_<Kernel>(module, "Kernel")
      .def(nb::init<std::string, const nb::bytes&, const std::string&, int>())
      .def_prop_ro("parameter_bytes", [](const Kernel& k) { return k.own->info.parameter_bytes; })
      .def_prop_ro("registers", [](const Kernel& k) { return k.own->info.resources.registers; })
      .def_prop_ro("most_threads",
                   [](const Kernel& k) { return k.own->info.resources.most_threads; });
  nb::class_<Gpu>(module, "Gpu")
      .def(nb::init<int, int64_t, Gpu::ErrorHandler>())
      .def("close", &Gpu::close)
      .def_prop_ro("circumstance", [](const Gpu& gpu) { return gpu.variation().circumstance; })
      .def_prop_ro("follows_call",
                   [](const Gpu& gpu) { return gpu.variation().earlier != Variation::none; })
      .def("earlier_size", [](const Gpu& gpu, size_t index,
                              int64_t size) { return gpu.variation().earlier_size(index, size); })
      .def_prop_ro("launches", &Gpu::launches)
      .def("allocate", &Gpu::allocate)
      .def("reserve", &Gpu::reserve)
      .def("free", &Gpu::free)
      .def("rename", &Gpu::rename)
      .def("write", &Gpu::write, nb::arg(), nb::arg(), nb::arg().none())
      .def("repeat", &Gpu::repeat)
      .def("discard", &Gpu::discard)
      .def("bytes_written", &Gpu::bytes_written)
      .def("read", &Gpu::read)
      .def("find_taint", &Gpu::find_taint)
      .def("gather", &Gpu::gather)
      .def("call", &Gpu::call)
      .def("launch", &Gpu::launch)
      .def("tensor_map", &Gpu::tensor_map)
      .def("note_work", &Gpu::note_work)
      .def("note_caller", &Gpu::note_caller)
      .def("create_stream", &Gpu::create_stream)
      .def("create_event", &Gpu::create_event)
      .def("record_event", &Gpu::record_event)
      .def("wait_for_event", &Gpu::wait_for_event)
      .def("synchronize", &Gpu::synchronize, nb::arg().none())
      .def_prop_ro("is_sampled", &Gpu::is_sampled)
      .def("give_up_values", &Gpu::give_up_values)
      .def("require_whole_launches", &Gpu::require_whole_launches)
      .def("require_judgeable", &Gpu::require_judgeable);
}

}  // namespace assay::python
