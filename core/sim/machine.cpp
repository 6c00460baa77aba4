#include "core/sim/machine.h"

#include <algorithm>

#include "core/sim/fault.h"

namespace assay::sim {

Machine::Machine(const Plan& plan, int grain, RaceReview* review)
    : plan_(plan), review_(review), slots_(plan.buffers.size()) {
  for (size_t slot = 0; slot < slots_.size(); ++slot) {
    BufferLayout layout{plan.buffers[slot]};
    elements_ += element_count(layout.spec.shape);
    if (layout.spec.overwrites) continue;
    if (std::ranges::count(plan.buffers, slot, &PlanBuffer::overwrites) > 0)
      layout.spec.role = BufferRole::accumulator;
    layout.grain = std::min(layout.grain, grain);
    slots_[slot] = &buffers_.emplace_back(buffers_.size(), std::move(layout), review);
  }
  for (size_t slot = 0; slot < slots_.size(); ++slot) {
    if (const auto input = plan.buffers[slot].overwrites) slots_[slot] = slots_[*input];
  }
}

void Machine::load(Contents contents, bool are_tiles) {
  for (size_t slot = 0; slot < slots_.size(); ++slot) {
    const PlanBuffer& spec = plan_.buffers[slot];
    if (spec.overwrites) continue;
    if (has_contents(spec.role)) {
      buffer(slot).fill((are_tiles ? contents[slot] : contents_of(plan_, slot, contents)).bytes());
    } else if (buffer(slot).last_written() >= 0) {
      buffer(slot).forget();
    }
  }
}

void Machine::begin_launch(const Launch& launch, std::span<const SourcePlace> places) {
  check_launch(launch);
  timeline.begin_launch(launch, places);
  graph.clear();
}

ShadowBuffer& Machine::variable(const BufferLayout& layout, uint64_t instance,
                                std::span<const std::byte> initial) {
  const PlanBuffer& spec = layout.spec;
  ShadowBuffer*& found = variables_[{spec.name, layout.space, spec.dtype, spec.bytes(), spec.offset,
                                     layout.grain, layout.copies, instance}];
  if (found) return *found;
  found = &buffers_.emplace_back(buffers_.size(), layout, review_);
  if (!initial.empty()) found->fill(initial);
  return *found;
}

bool Machine::has_state() const {
  return std::ranges::any_of(variables_, [](const auto& variable) {
    return variable.second->space() == Space::global && variable.second->last_written() >= 0;
  });
}

// Only at the end, since a kernel may overwrite an undefined value.
void Machine::check_results(std::optional<Taint::Cause> cause) {
  for (size_t slot = 0; slot < slots_.size(); ++slot) {
    if (!is_result(plan_.buffers[slot].role)) continue;
    if (const auto tainted = buffer(slot).find_tainted(cause))
      fail_undefined(buffer(slot).describe(tainted->first), tainted->second);
  }
}

std::vector<HostTensor> Machine::results() {
  std::vector<HostTensor> all;
  for (size_t slot = 0; slot < slots_.size(); ++slot) {
    const PlanBuffer& spec = plan_.buffers[slot];
    if (is_result(spec.role)) all.push_back(buffer(slot).extract(Window::whole(spec.shape)));
  }
  return all;
}

void Machine::fail_undefined(std::string_view use, Taint taint) const {
  if (taint.cause == Taint::racing_read) {
    const Race race = review_->notes.race_behind(taint);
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
