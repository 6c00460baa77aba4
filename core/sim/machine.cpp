#include "core/sim/machine.h"

#include <algorithm>

#include "core/sim/fault.h"

namespace assay::sim {

uint64_t Machine::allocate(BufferDesc buffer) {
  const size_t slot = allocation_slot(allocations_.size());
  if (slot >= kFarSlots) throw Unavailable("sim does not support so many allocations");
  elements_ += element_count(buffer.shape);
  const int64_t offset = buffer.offset * size_of(buffer.dtype);
  allocations_.push_back(
      &buffers_.emplace_back(buffers_.size(), BufferLayout{std::move(buffer)}, review_));
  return far_address(slot) + offset;
}

void Machine::free(uint64_t address) {
  ShadowBuffer* buffer = std::exchange(allocations_.at(far_slot(address) / 2), nullptr);
  elements_ -= element_count(buffer->spec().shape);
  buffer->release();
}

Pointer Machine::resolve(uint64_t address) const {
  const size_t slot = far_slot(address);
  if (slot % 2 != 0 || slot / 2 >= allocations_.size()) return {};
  ShadowBuffer* buffer = allocations_[slot / 2];
  if (buffer == nullptr) return {};
  const auto distance = static_cast<int64_t>(address - far_address(slot));
  return {buffer, distance - buffer->spec().offset * size_of(buffer->spec().dtype)};
}

std::vector<ShadowBuffer*> Machine::allocations() const {
  std::vector<ShadowBuffer*> live = allocations_;
  std::erase(live, nullptr);
  return live;
}

void Machine::begin_launch(const Launch& launch, std::span<const SourcePlace> places) {
  check_launch(launch);
  timeline.begin_launch(launch, places);
  graph.clear();
}

ShadowBuffer& Machine::variable(const BufferLayout& layout, uint64_t instance,
                                std::span<const std::byte> initial) {
  const BufferDesc& spec = layout.spec;
  ShadowBuffer*& found = variables_[{spec.name, layout.space, spec.dtype, spec.bytes(), spec.offset,
                                     layout.grain, layout.copies, instance}];
  if (found) return *found;
  found = &buffers_.emplace_back(buffers_.size(), layout, review_);
  if (!initial.empty()) found->fill_by_repeating(initial);
  return *found;
}

bool Machine::has_state() const {
  return std::ranges::any_of(variables_, [](const auto& variable) {
    return variable.second->space() == Space::global && variable.second->last_written() >= 0;
  });
}

// This waits for the end of a run, since a kernel may overwrite an undefined value.
void Machine::check_results(std::optional<Taint::Cause> cause) const {
  for (const ShadowBuffer* buffer : allocations()) {
    if (!is_result(buffer->spec().role)) continue;
    if (const auto tainted = buffer->find_tainted(cause))
      fail_undefined(buffer->describe(tainted->first), tainted->second);
  }
}

void Machine::fail_undefined(std::string_view use, Taint taint) const {
  if (taint.cause == Taint::racing_read) {
    const Race race = review_.notes.race_behind(taint);
    throw Fault(FindingKind::race, "{}; {} depends on that read",
                buffers_[race.buffer].describe(race, timeline), use);
  }
  const std::string at = timeline.at(taint.site);
  std::string origin = fmt::format("used a variable{} before giving it a value", at);
  if (taint.cause == Taint::absent_lane) {
    origin = fmt::format("shuffled from lane {}{}, which took no part", taint.place, at);
  } else if (taint.cause == Taint::unwritten_memory) {
    origin = fmt::format("read {}{} before anything wrote it",
                         buffers_[taint.buffer].describe(taint.place), at);
  } else if (taint.cause == Taint::disturbed_copy) {
    origin = fmt::format(
        "started a copy to {}{}, and another write reached that or its source before the wait",
        buffers_[taint.buffer].describe(taint.place), at);
  }
  throw Fault(
      taint.cause == Taint::disturbed_copy ? FindingKind::race : FindingKind::uninitialized_read,
      "{} depends on an undefined value: thread {} {}", use, uint64_t{taint.thread}, origin);
}

}  // namespace assay::sim
