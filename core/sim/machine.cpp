#include "core/sim/machine.h"

#include <algorithm>
#include <utility>

#include "core/sim/fault.h"

namespace assay::sim {
namespace {

/// The number of a variable that no module has.
constexpr size_t kGridBarrier = kFarSlots / 2 - 1;

}  // namespace

Machine::Machine(const Machine* whole)
    : architecture(whole->architecture),
      review{whole->review.notes.fork()},
      timeline(whole->timeline),
      whole_(whole),
      elements_(whole->elements_) {}

ShadowBuffer& Machine::add_buffer(BufferLayout layout) {
  return buffers_.emplace_back(buffers_.size(), std::move(layout), review);
}

void Machine::reserve(uint64_t address) {
  allocations_.resize(std::max(allocations_.size(), far_slot(address) / 2 + 1));
}

uint64_t Machine::allocate(BufferLayout layout, uint64_t wanted) {
  const size_t slot = wanted != 0 ? far_slot(wanted) : allocation_slot(allocations_.size());
  if (slot >= kFarSlots) throw Unavailable("sim does not support so many allocations");
  ShadowBuffer& buffer = add_buffer(std::move(layout));
  reserve(far_address(slot));
  allocations_[slot / 2] = &buffer;
  live_.emplace(buffer.id(), &buffer);
  elements_ += buffer.elements();
  return far_address(slot) + buffer.spec().offset * size_of(buffer.spec().dtype);
}

void Machine::free(uint64_t address, std::string place) {
  ShadowBuffer& buffer = *resolve(address).buffer;
  live_.erase(buffer.id());
  elements_ -= buffer.elements();
  buffer.release(std::move(place));
}

void Machine::map_at(uint64_t host_address, ShadowBuffer& buffer) {
  // Whatever was mapped there before has been freed.
  on_host_.erase(on_host_.lower_bound(host_address),
                 on_host_.lower_bound(host_address + buffer.size()));
  on_host_[host_address] = &buffer;
}

Pointer Machine::resolve(uint64_t address) const {
  if (whole_ != nullptr) return whole_->resolve(address);
  if (address < kLowestFarAddress) return resolve_on_host(address);
  const size_t slot = far_slot(address);
  ShadowBuffer* buffer = nullptr;
  if (slot == allocation_slot(slot / 2)) {
    if (slot / 2 < allocations_.size()) buffer = allocations_[slot / 2];
  } else if (const auto found = numbered_.find(slot / 2); found != numbered_.end()) {
    buffer = found->second;
  }
  if (buffer == nullptr) return {};
  const auto distance = static_cast<int64_t>(address - far_address(slot));
  return {buffer, distance - buffer->spec().offset * size_of(buffer->spec().dtype)};
}

Pointer Machine::resolve_on_host(uint64_t address) const {
  // An access that is further than this from a buffer is not blamed on it.
  constexpr int64_t kMargin = 1024;
  const auto next = on_host_.upper_bound(address);
  if (next != on_host_.begin()) {
    const auto [start, buffer] = *std::prev(next);
    const auto offset = static_cast<int64_t>(address - start);
    if (offset < buffer->spec().storage_bytes() + kMargin) return {buffer, offset};
  }
  if (next == on_host_.end() || next->first - address > kMargin) return {};
  return {next->second, static_cast<int64_t>(address - next->first)};
}

ShadowBuffer& Machine::variable(const BufferLayout& layout, uint64_t instance) {
  const BufferDesc& spec = layout.spec;
  ShadowBuffer*& found = variables_[{spec.name, layout.space, spec.dtype, spec.bytes(), spec.offset,
                                     layout.grain, layout.copies, instance}];
  if (!found) found = &add_buffer(layout);
  return *found;
}

ShadowBuffer& Machine::module_variable(size_t number, const BufferLayout& layout,
                                       std::span<const std::byte> initial) {
  static constexpr std::array<std::byte, 4096> kZeros{};
  if (whole_ != nullptr) return *whole_->numbered_.at(number);
  const size_t count = buffers_.size();
  ShadowBuffer& buffer = variable(layout, number);
  if (buffers_.size() > count) buffer.fill_by_repeating(initial.empty() ? kZeros : initial);
  numbered_[number] = &buffer;
  return buffer;
}

uint64_t Machine::make_grid_barrier() {
  static constexpr std::array<std::byte, 8> kZeros{};
  ShadowBuffer& buffer = module_variable(
      kGridBarrier, BufferLayout::raw("the grid's barrier", kZeros.size(), Space::global, 4), {});
  if (whole_ == nullptr) buffer.fill(kZeros);
  return far_address(variable_slot(kGridBarrier));
}

void Machine::begin_launch(const Launch& launch) {
  for (ShadowBuffer* buffer : std::exchange(reached_, {})) buffer->end_launch();
  common_.clear();
  printed.clear();
  check_launch(launch);
  if (launch.shared_bytes > architecture.most_shared()) {
    throw LaunchError("a block has {} bytes of shared memory, and sm_{} can give it at most {}",
                      launch.shared_bytes, architecture.capability, architecture.most_shared());
  }
  if (timeline.rewind_if_late()) {
    for (ShadowBuffer& buffer : buffers_) buffer.forget_accesses();
  }
  timeline.begin_launch(launch);
  graph.clear();
}

void Machine::add_to_launch(ShadowBuffer& buffer, int grain) {
  if (on_reach) on_reach(buffer);
  buffer.refine(grain);
  buffer.begin_launch(on_reach != nullptr);
  reached_.push_back(&buffer);
  if (buffer.space() < Space::shared) common_.push_back(&buffer);
}

void Machine::roll_back() {
  for (ShadowBuffer* buffer : reached_) buffer->roll_back();
  review.faults.discard();
}

bool Machine::can_fork() const {
  return review.faults.pending().empty() && !review.notes.has_logs() &&
         std::ranges::all_of(reached_, [](const ShadowBuffer* buffer) {
           return buffer->space() == Space::shared || buffer->can_fork();
         });
}

ShadowBuffer& Machine::fork_of(ShadowBuffer& buffer) {
  for (const auto& [whole, fork] : forks_) {
    if (whole == &buffer) return *fork;
  }
  if (!buffer.can_fork()) throw NeedsOrder();
  ShadowBuffer& fork = buffers_.emplace_back(buffers_.size(), buffer, review);
  forks_.emplace_back(&buffer, &fork);
  reached_.push_back(&fork);
  if (fork.space() < Space::shared) common_.push_back(&fork);
  return fork;
}

std::vector<ShadowBuffer::Effects> Machine::take_effects() const {
  // A footprint could not name the lines of a call that the whole has not numbered.
  if (whole_->on_reach && timeline.site_ranges() != whole_->timeline.site_ranges())
    throw NeedsOrder();
  std::vector<ShadowBuffer::Effects> all;
  for (const auto& [whole, fork] : forks_) all.push_back(fork->take_effects());
  return all;
}

void Machine::join_whole() const {
  for (const auto& [whole, fork] : forks_) fork->join_whole();
}

bool Machine::has_state() const {
  return std::ranges::any_of(variables_, [](const auto& variable) {
    const auto& [key, buffer] = variable;
    return buffer->space() == Space::global && buffer->last_written() >= 0 &&
           std::get<uint64_t>(key) != kGridBarrier;
  });
}

bool Machine::may_be_tainted() const {
  return std::ranges::any_of(buffers_, [](const ShadowBuffer& buffer) {
    return buffer.space() <= Space::constant && buffer.may_be_tainted();
  });
}

// This waits for the end of a run, since a kernel may overwrite an undefined value.
void Machine::check_results(std::optional<Taint::Cause> cause) const {
  for (const auto& [id, buffer] : live_) {
    if (!is_result(buffer->spec().role)) continue;
    if (const auto tainted = buffer->find_tainted(cause))
      fail_undefined(buffer->describe(tainted->first), tainted->second);
  }
}

void Machine::report_stored_undefined() {
  for (ShadowBuffer* buffer : reached_) {
    if (buffer->space() != Space::global || !buffer->may_be_tainted()) continue;
    const bool keeps_copies = may_hold_padding && may_hold_padding(*buffer);
    for (const auto& [offset, taint] : buffer->take_taints(keeps_copies))
      report_undefined([&, at = offset] { return buffer->describe(at); }, taint);
  }
}

void Machine::report_undefined(const std::function<std::string()>& use, Taint taint) {
  const auto fail = [&] { fail_undefined(use(), taint); };
  if (taint.cause != Taint::racing_read) {
    review.faults.report(FindingKind::uninitialized_read, taint.site, taint.site, fail);
    return;
  }
  const Race race = review.notes.race_behind(taint);
  review.faults.report(FindingKind::race, race.earlier.site, race.later.site, fail);
}

Fault Machine::fault_of_undefined(std::string_view use, Taint taint) const {
  if (taint.cause == Taint::racing_read) {
    const Race race = review.notes.race_behind(taint);
    return Fault(FindingKind::race, "{}; {} depends on that read",
                 buffers_[race.buffer].describe(race, timeline, review.notes.launch_behind(taint)),
                 use);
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
  } else if (taint.cause == Taint::unawaited_product) {
    origin = fmt::format("used an accumulator{} with no wgmma.wait_group for the wgmma{}", at,
                         timeline.at(static_cast<Site>(taint.place)));
  }
  return Fault(
      taint.cause >= Taint::disturbed_copy ? FindingKind::race : FindingKind::uninitialized_read,
      "{} depends on an undefined value: thread {} {}", use, uint64_t{taint.thread}, origin);
}

}  // namespace assay::sim
