// Allocations, and the variables of modules.

#include <cstring>

#include "core/cudart/runtime.h"

namespace assay::cudart {
namespace {

sim::Accesses write_of_all(const sim::ShadowBuffer& buffer) {
  return {sim::Access::write, {{0, buffer.size()}}};
}

bool can_free(MemoryKind call, MemoryKind memory) {
  if (call == MemoryKind::pinned || call == MemoryKind::registered) return memory == call;
  return memory >= (call == MemoryKind::pooled ? MemoryKind::device : MemoryKind::managed);
}

}  // namespace

uint64_t Runtime::handle(const CountFreeMemory& /*request*/) const {
  return machine_.architecture.memory_bytes - bytes_allocated_;
}

uint64_t Runtime::handle(const Allocate& request) {
  const auto [kind, bytes, host_address, stream] = request;
  if (kind == MemoryKind::pooled) require_stream(stream);
  if (bytes > handle(CountFreeMemory{})) throw Refusal(Status::out_of_memory);
  if (bytes == 0) return 0;
  if (kind == MemoryKind::registered && (end_at(host_address).buffer != nullptr ||
                                         end_at(host_address + bytes - 1).buffer != nullptr))
    throw Refusal(Status::already_registered);

  const std::string name =
      place_.empty()
          ? fmt::format("the {} bytes from {}", bytes, function_)
          : fmt::format("the {} from {}", is_on_host(kind) ? "host allocation" : "allocation",
                        place_.substr(std::strlen(" at ")));
  const auto size = static_cast<int64_t>(bytes);
  const uint64_t address =
      machine_.allocate(sim::BufferLayout::raw(name, size, sim::Space::global));
  sim::ShadowBuffer& buffer = *machine_.resolve(address).buffer;
  const Region region{is_on_host(kind) ? host_address : address, size, kind};
  allocations_[buffer.id()] = {region, address};
  if (is_on_host(kind)) {
    machine_.map_at(host_address, buffer);
    on_host_[buffer.id()] = region;
    live_on_host_[buffer.id()] = &buffer;
  } else {
    bytes_allocated_ += size;
  }
  if (kind == MemoryKind::pooled) {
    const Clock after = order_.ahead_of(stream);
    note(enqueue(stream, {.description = call(), .verb = "allocates"}), after, buffer,
         write_of_all(buffer));
  }
  return region.address;
}

Region Runtime::handle(const Free& request) {
  const bool is_async = request.kind == MemoryKind::pooled;
  if (is_async) require_stream(request.stream);
  if (request.address == 0) return {};
  const End end = end_at(request.address);
  if (request.kind == MemoryKind::registered && !end.buffer) throw Refusal(Status::not_registered);
  const auto fail = [&](const std::string& what) {
    refuse(Status::invalid_value, {FindingKind::out_of_bounds, "{} is given {}", call(), what});
  };
  if (!end.buffer) fail("a pointer that no allocation gave");
  sim::ShadowBuffer& buffer = *end.buffer;
  if (buffer.is_freed()) fail(fmt::format("{}, {}", buffer.name(), buffer.describe_bounds()));
  if (!allocations_.contains(buffer.id()) || !can_free(request.kind, end.kind))
    fail(fmt::format("{}, which it cannot free", buffer.name()));
  if (end.offset != 0) fail(fmt::format("{}, and not its start", buffer.describe(end.offset)));

  // Only memory from a pool is freed without waiting for the device.
  if (is_async) {
    const Clock after = order_.ahead_of(request.stream);
    report_races(*enqueue(request.stream, {.description = call(), .verb = "frees"}), after, &buffer,
                 write_of_all(buffer));
  } else {
    if (end.kind != MemoryKind::pooled) synchronize();
    report_races({.description = call(), .verb = "frees"}, order_.host(), &buffer,
                 write_of_all(buffer));
  }
  const Region region = allocations_.at(buffer.id()).region;
  release(buffer.id());
  return region;
}

void Runtime::release(size_t buffer) {
  const auto [region, address] = allocations_.extract(buffer).mapped();
  if (!is_on_host(region.kind)) bytes_allocated_ -= region.bytes;
  live_on_host_.erase(buffer);
  log_.forget(buffer);
  arrays_of_numbers_.erase(buffer);
  unwritten_.erase(buffer);
  machine_.free(address, place_);
}

Runtime::End Runtime::end_at(uint64_t address) const {
  const auto [buffer, offset] = machine_.resolve(address);
  if (address >= sim::kLowestFarAddress) {
    const auto found = buffer ? allocations_.find(buffer->id()) : allocations_.end();
    const bool is_pooled =
        found != allocations_.end() && found->second.region.kind == MemoryKind::pooled;
    const bool is_managed = buffer != nullptr && on_host_.contains(buffer->id());
    if (is_managed) return end_at(on_host_.at(buffer->id()).address + offset);
    return {address, is_pooled ? MemoryKind::pooled : MemoryKind::device, buffer, offset};
  }
  if (buffer == nullptr) return {address, MemoryKind::pageable};
  const Region& region = on_host_.at(buffer->id());
  // What lies around registered memory is ordinary, and so is that once it is unregistered.
  const bool is_within = offset >= 0 && offset < region.bytes && !buffer->is_freed();
  if (region.kind == MemoryKind::registered && !is_within) return {address, MemoryKind::pageable};
  return {address, region.kind, buffer, offset};
}

Region Runtime::handle(const DescribePointer& request) const {
  const End end = end_at(request.address);
  if (!end.buffer || !end.buffer->is_within(end.offset, 1)) return {};
  return {request.address - end.offset, end.buffer->size(), end.kind};
}

std::shared_ptr<const Module> Runtime::module_of(const Image& image) {
  std::shared_ptr<const Module>& module = modules_[{image.hash, image.bytes}];
  if (module) return module;
  return module = Module::of(image, machine_.architecture.capability, [&] {
           std::string bytes(image.bytes, '\0');
           host_->read(image.address, std::as_writable_bytes(std::span(bytes)));
           return bytes;
         });
}

Region Runtime::handle(const FindVariable& request) {
  const uint64_t address = module_of(request.image)->place_variable(request.name, machine_);
  if (address == 0) throw Refusal(Status::invalid_symbol);
  sim::ShadowBuffer& buffer = *machine_.resolve(address).buffer;
  if (request.host_address == 0) return {address, buffer.size(), MemoryKind::device};

  std::vector<std::byte> initial(buffer.size());
  buffer.read_from_host(0, initial);
  host_->write(request.host_address, initial);
  machine_.map_at(request.host_address, buffer);
  live_on_host_[buffer.id()] = &buffer;
  return on_host_[buffer.id()] = {request.host_address, buffer.size(), MemoryKind::managed};
}

Nothing Runtime::handle(const ResetDevice& /*request*/) {
  synchronize();
  while (!allocations_.empty()) release(allocations_.begin()->first);
  halt_ = Status::success;
  return {};
}

}  // namespace assay::cudart
