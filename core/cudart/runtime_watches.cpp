// Pinned and managed memory that no thread may use yet. The program is told which bytes to watch,
// and stops at its first access to those, whatever code makes it.

#include <unistd.h>

#include <algorithm>

#include "core/cudart/runtime.h"

namespace assay::cudart {
namespace {

/// Gives whether all its bytes can be watched.
bool add_watch(std::vector<Watch>& watches, const Region& region, const sim::Extent& extent,
               bool is_written) {
  static const auto page = static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
  // Registered memory may share its first and last pages with anything, even a stack.
  const uint64_t unit = region.kind == MemoryKind::registered ? page : 1;
  const Watch whole{region.address + extent.begin, region.address + extent.end, is_written};
  const Watch own{std::max(whole.begin, (region.address + unit - 1) / unit * unit),
                  std::min(whole.end, (region.address + region.bytes) / unit * unit), is_written};
  if (own.begin >= own.end) return false;
  if (!watches.empty() && watches.back() == Watch{watches.back().begin, own.begin, is_written}) {
    watches.back().end = own.end;
  } else {
    watches.push_back(own);
  }
  return own == whole;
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

std::vector<Watch> Runtime::find_watches() {
  std::vector<Watch> watches;
  const Clock known = order_.known_to_any_thread();
  for (const auto& [id, buffer] : live_on_host_) {
    const Region& region = on_host_.at(id);
    if (const auto found = unwritten_.find(id); found != unwritten_.end()) {
      for (const sim::Gap& gap : found->second)
        add_watch(watches, region, {gap.begin, gap.end}, true);
    }
    const std::vector<const WorkLog::Entry*> pending = log_.pending(id, known);
    bool is_all_watched = true;
    for (const WorkLog::Entry* entry : pending) {
      if (entry->work->doer == Work::host_thread) continue;
      for (const sim::Extent& extent : entry->accesses.extents)
        is_all_watched &= add_watch(watches, region, extent, is_write(entry->accesses.access));
    }
    if (is_instrumented_) continue;
    if (!is_all_watched) {
      leave_undecided(call() +
                      " leaves a stream at work on registered memory that shares a page, where "
                      "the host's accesses cannot be watched: align that memory to pages, or give "
                      "assay the source files");
    } else if (!callback_ && log_.pending(id, {}).size() > pending.size()) {
      leave_undecided(
          fmt::format("only some of the host's threads have waited for the work on {}, and {}",
                      buffer->name(), kOnlyInBuiltCode));
    }
  }
  return watches;
}

Nothing Runtime::handle(const HostAccess& access) {
  const End end = end_at(access.address);
  const sim::Accesses accesses{access.is_write ? sim::Access::write : sim::Access::read,
                               {{end.offset, end.offset + 1}}};
  const Work work = work_of_host(is_in_callback_, place_);
  const auto find_conflicts = [&] {
    return log_.find_conflicts(end.buffer->id(), work, accesses, order_.host());
  };
  report_races(work, order_.host(), end.buffer, accesses);
  check_written(end, access.is_write);
  // The host has to get past these.
  for (auto conflicts = find_conflicts(); !conflicts.empty(); conflicts = find_conflicts()) {
    const std::shared_ptr<const Work> earlier = conflicts.front().earlier->work;
    log_.forget(end.buffer->id(), *earlier);
  }
  return {};
}

}  // namespace assay::cudart
