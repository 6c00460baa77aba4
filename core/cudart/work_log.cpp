#include "core/cudart/work_log.h"

#include <algorithm>
#include <ranges>

namespace assay::cudart {
namespace {

std::optional<WorkLog::Conflict> find_overlap(const WorkLog::Entry& entry,
                                              const sim::Accesses& later) {
  const sim::Access access = entry.accesses.access;
  if ((conflicting_kinds(later.access) & bit_of(access)) == 0) return std::nullopt;
  const std::vector<sim::Extent>& earlier = entry.accesses.extents;
  auto at = earlier.begin();
  for (const sim::Extent& own : later.extents) {
    at = std::ranges::upper_bound(at, earlier.end(), own.begin, {}, &sim::Extent::end);
    if (at == earlier.end()) break;
    if (at->begin < own.end) return {{&entry, std::max(at->begin, own.begin), at->site, own.site}};
  }
  return std::nullopt;
}

}  // namespace

std::vector<WorkLog::Conflict> WorkLog::find_conflicts(size_t buffer, const Work& work,
                                                       const sim::Accesses& accesses,
                                                       const Clock& after) const {
  std::vector<Conflict> conflicts;
  const auto found = entries_.find(buffer);
  if (found == entries_.end()) return conflicts;
  for (const auto& [stream, entries] : found->second) {
    for (const Entry& entry : std::views::reverse(entries)) {
      const Work& earlier = *entry.work;
      // Races between the host's own threads are left to the host's sanitizers.
      if (earlier.doer == Work::host_thread && work.doer == Work::host_thread) break;
      if (order_.is_before(earlier.turn, after)) break;
      if (earlier.is_signal && work.is_signal) continue;
      if (const std::optional<Conflict> conflict = find_overlap(entry, accesses)) {
        conflicts.push_back(*conflict);
        break;
      }
    }
  }
  return conflicts;
}

std::vector<const WorkLog::Entry*> WorkLog::pending(size_t buffer, const Clock& after) const {
  std::vector<const Entry*> all;
  const auto found = entries_.find(buffer);
  if (found == entries_.end()) return all;
  for (const auto& [stream, entries] : found->second) {
    for (const Entry& entry : std::views::reverse(entries)) {
      if (order_.is_before(entry.work->turn, after)) break;
      all.push_back(&entry);
    }
  }
  return all;
}

void WorkLog::add(size_t buffer, Entry entry) {
  // Whatever races with an earlier pass of a loop races with this one too.
  constexpr ptrdiff_t kMostSearched = 16;
  std::deque<Entry>& entries = entries_[buffer][entry.work->turn.stream];
  const auto same = std::ranges::find(entries.end() - std::min(kMostSearched, std::ssize(entries)),
                                      entries.end(), entry.accesses, &Entry::accesses);
  if (same != entries.end()) entries.erase(same);
  entries.push_back(std::move(entry));
}

void WorkLog::forget(size_t buffer, const Work& work) {
  std::erase_if(entries_[buffer][work.turn.stream],
                [&](const Entry& entry) { return entry.work.get() == &work; });
}

void WorkLog::forget(size_t buffer, const sim::Extent& bytes) {
  for (auto& [stream, entries] : entries_[buffer]) {
    std::erase_if(entries, [&](Entry& entry) {
      std::erase_if(entry.accesses.extents, [&](const sim::Extent& own) {
        return own.begin < bytes.end && bytes.begin < own.end;
      });
      return entry.accesses.extents.empty();
    });
  }
}

void WorkLog::prune() {
  for (auto& [buffer, streams] : entries_) {
    for (auto& [stream, entries] : streams) {
      while (!entries.empty() && order_.is_before_all_threads(entries.front().work->turn))
        entries.pop_front();
    }
    std::erase_if(streams, [](const auto& stream) { return stream.second.empty(); });
  }
  std::erase_if(entries_, [](const auto& buffer) { return buffer.second.empty(); });
}

}  // namespace assay::cudart
