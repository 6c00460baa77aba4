// The host's threads. Their instrumented code records its accesses wherever protected pages might
// not stop it.

#include <unistd.h>

#include <algorithm>

#include "core/cudart/runtime.h"
#include "core/cudart/source_lines.h"

namespace assay::cudart {
namespace {

/// With the rest of its last page, if nothing else can lie there.
Range reach_of(const Region& region) {
  static const auto page = static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
  const uint64_t unit = region.kind == MemoryKind::registered ? 1 : page;
  return {region.address, (region.address + region.bytes + unit - 1) / unit * unit};
}

/// The parts of the ranges that lie in the window, counted from its start.
std::vector<sim::Extent> extents_in(const std::vector<Range>& ranges, const Range& window) {
  std::vector<sim::Extent> extents;
  for (auto at = std::ranges::upper_bound(ranges, window.begin, {}, &Range::end);
       at != ranges.end() && at->begin < window.end; ++at) {
    extents.push_back({static_cast<int64_t>(std::max(at->begin, window.begin) - window.begin),
                       static_cast<int64_t>(std::min(at->end, window.end) - window.begin)});
  }
  return extents;
}

std::vector<Range> merged(std::vector<Range> ranges) {
  std::ranges::sort(ranges);
  std::vector<Range> all;
  for (const Range& range : ranges) {
    if (range.begin == range.end) continue;
    if (all.empty() || all.back().end < range.begin) all.push_back(range);
    all.back().end = std::max(all.back().end, range.end);
  }
  return all;
}

constexpr Range kAllMemory{0, INT64_MAX};

}  // namespace

void Runtime::follow_threads(HostThreads threads) {
  is_in_callback_ = threads.is_in_callback;
  has_hidden_order_ = threads.may_hide_order;
  // These came before the threads had their present clocks.
  for (const Epoch& epoch : threads.epochs) {
    for (const RecordedAccess& access : epoch.accesses) note_recorded(epoch, access);
  }
  order_.set_threads(std::move(threads.clocks));
  if (!threads.epochs.empty()) log_.prune();
}

Work Runtime::work_of_host(bool is_in_callback, const std::string& place) const {
  if (is_in_callback) {
    return {.description = place.empty() && callback_ ? callback_->work.description
                                                      : "a host function" + place,
            .doer = Work::host_function};
  }
  const bool is_alone = order_.count_threads() == 1;
  return {.description = (is_alone ? "the host" : "a thread of the host") + place,
          .remark = is_alone
                        ? "the host must first wait for that stream"
                        : "that thread must first wait for the stream, or for a thread that has",
          .doer = Work::host_thread};
}

void Runtime::note_recorded(const Epoch& epoch, const RecordedAccess& access) {
  const sim::Access kind =
      access.kind == RecordedAccess::read ? sim::Access::read : sim::Access::write;
  sim::Accesses all{kind, extents_in(access.ranges, kAllMemory)};
  const auto forget = [&] {
    for (const sim::Extent& extent : all.extents) log_.forget(WorkLog::kPageable, extent);
  };
  if (access.kind == RecordedAccess::allocate) {
    forget();
    return;
  }
  const auto work =
      std::make_shared<Work>(work_of_host(epoch.is_in_callback, place_of(access.callers)));
  work->turn = {epoch.thread, epoch.clock.at(epoch.thread)};
  work->is_signal = access.is_signal;
  if (access.kind == RecordedAccess::free) work->verb = "frees";
  if (access.kind == RecordedAccess::free_frame) work->verb = "returns, and so frees";
  for (const auto& [id, buffer] : live_on_host_) {
    sim::Accesses own{kind, extents_in(access.ranges, reach_of(on_host_.at(id)))};
    if (!own.extents.empty()) note_recorded(work, epoch.clock, *buffer, std::move(own));
  }
  report_races(*work, epoch.clock, nullptr, all);
  if (access.kind >= RecordedAccess::free) {
    forget();
  } else if (epoch.is_in_callback) {
    log_.add(WorkLog::kPageable, {work, std::move(all)});
  }
}

void Runtime::note_recorded(const std::shared_ptr<const Work>& work, const Clock& after,
                            sim::ShadowBuffer& buffer, sim::Accesses accesses) {
  const auto beyond =
      std::ranges::upper_bound(accesses.extents, buffer.size(), {}, &sim::Extent::end);
  if (beyond != accesses.extents.end()) {
    report({FindingKind::out_of_bounds, "{} {} {}, {}", work->description, verb_of(accesses.access),
            buffer.describe(std::max(beyond->begin, buffer.size())), buffer.describe_bounds()});
  }
  note(work, after, buffer, std::move(accesses));
}

std::vector<Range> Runtime::find_recorded_ranges() const {
  // Past this many, one range around them all is quicker to keep up.
  constexpr size_t kMostApart = 64;
  if (callback_) return {kAllMemory};
  std::vector<Range> ranges;
  for (const auto& [id, buffer] : live_on_host_) {
    const Region& region = on_host_.at(id);
    Range& range = ranges.emplace_back(reach_of(region));
    // Otherwise only an overrun can be a fault.
    if (order_.count_threads() == 1 && log_.pending(id, {}).empty()) range.begin += region.bytes;
  }
  for (const WorkLog::Entry* entry : log_.pending(WorkLog::kPageable, {})) {
    std::vector<sim::Extent> extents = entry->accesses.extents;
    if (extents.size() > kMostApart) extents = {{extents.front().begin, extents.back().end}};
    for (const sim::Extent& own : extents)
      ranges.push_back({static_cast<uint64_t>(own.begin), static_cast<uint64_t>(own.end)});
  }
  return merged(std::move(ranges));
}

}  // namespace assay::cudart
