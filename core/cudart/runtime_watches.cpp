// The host's own accesses to pinned and managed memory. The program is told which bytes to watch,
// and stops at its first access to those.

#include <unistd.h>

#include <algorithm>

#include "core/cudart/runtime.h"

namespace assay::cudart {
namespace {

void add_watch(std::vector<Watch>& watches, const Region& region, const sim::Extent& extent,
               bool is_written) {
  static const auto page = static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
  const auto add = [&](uint64_t from, uint64_t to, bool is_paged) {
    const Watch own{std::max(region.address + extent.begin, from),
                    std::min(region.address + extent.end, to), is_written, is_paged};
    if (own.begin >= own.end) return;
    if (!watches.empty() &&
        watches.back() == Watch{watches.back().begin, own.begin, is_written, is_paged}) {
      watches.back().end = own.end;
    } else {
      watches.push_back(own);
    }
  };
  // Registered memory may share its first and last pages with anything, even a stack.
  const uint64_t unit = region.kind == MemoryKind::registered ? page : 1;
  const uint64_t least = (region.address + unit - 1) / unit * unit;
  const uint64_t most = std::max((region.address + region.bytes) / unit * unit, least);
  add(0, least, false);
  add(least, most, true);
  add(most, UINT64_MAX, false);
}

}  // namespace

void Runtime::watch_unwritten(sim::ShadowBuffer& buffer) {
  // Each access beside a gap is slow, and a loop meets the first ones first.
  constexpr size_t kMostWatched = 8;
  // Other memory may have padding, or a string that the C library reads beyond.
  if (is_instrumented_ || !arrays_of_numbers_.contains(buffer.id())) return;
  const auto found = on_host_.find(buffer.id());
  if (found == on_host_.end() || found->second.kind == MemoryKind::registered) return;
  std::vector<std::byte> bytes(buffer.size());
  std::vector<sim::Gap>& gaps = unwritten_[buffer.id()] = buffer.read_from_host(0, bytes);
  gaps.resize(std::min(gaps.size(), kMostWatched));
  may_watch_ = true;
}

void Runtime::check_written(const End& end, bool is_write) {
  const auto found = unwritten_.find(end.buffer->id());
  const auto holds = [&](const sim::Gap& gap) {
    return gap.begin <= end.offset && end.offset < gap.end;
  };
  if (found == unwritten_.end() || std::ranges::none_of(found->second, holds)) return;
  unwritten_.erase(found);
  // A copy or a fill may have written it since.
  uint32_t word = 0;
  host_->read(end.address / sizeof word * sizeof word, std::as_writable_bytes(std::span(&word, 1)));
  if (!is_write && (word ^ kUnwrittenWord) >> (8 * (end.address % sizeof word)) == 0)
    report_unwritten(end);
}

std::vector<Watch> Runtime::find_watches() const {
  std::vector<Watch> watches;
  const Clock after = ahead_of_running_callbacks();
  for (const auto& [buffer, region] : on_host_) {
    if (const auto found = unwritten_.find(buffer); found != unwritten_.end()) {
      for (const sim::Gap& gap : found->second)
        add_watch(watches, region, {gap.begin, gap.end}, true);
    }
    for (const WorkLog::Entry* entry : log_.pending(buffer, after)) {
      for (const sim::Extent& extent : entry->accesses.extents)
        add_watch(watches, region, extent, is_write(entry->accesses.access));
    }
  }
  return watches;
}

Nothing Runtime::handle(const HostAccess& access) {
  const End end = end_at(access.address);
  const sim::Accesses accesses{access.is_write ? sim::Access::write : sim::Access::read,
                               {{end.offset, end.offset + 1}}};
  const auto callback = callbacks_.find(asking_callback_);
  const bool is_host = callback == callbacks_.end();
  const Clock after = is_host ? Clock() : callback->second.clock;
  const auto find_conflicts = [&] {
    return log_.find_conflicts(end.buffer->id(), accesses, after);
  };
  for (const WorkLog::Conflict& conflict : find_conflicts()) {
    if (!conflict.earlier->work->has_system_scope) continue;
    throw Unavailable(
        "the host{} and {} share {}, and may synchronise at system scope, which the simulator "
        "cannot check",
        place_, conflict.earlier->work->description, end.buffer->describe(end.offset));
  }
  report_races({.description = (is_host ? "the host" : "a host function") + place_,
                .remark = is_host ? "the host must first wait for that stream" : ""},
               after, *end.buffer, accesses);
  check_written(end, access.is_write);
  // The host has to get past these.
  for (auto conflicts = find_conflicts(); !conflicts.empty(); conflicts = find_conflicts()) {
    const std::shared_ptr<const Work> work = conflicts.front().earlier->work;
    log_.forget(end.buffer->id(), *work);
  }
  return {};
}

}  // namespace assay::cudart
