#include "core/cudart/library/recording.h"

#include "core/cudart/library/connection.h"

namespace assay::cudart {
namespace {

/// All the ranges lie between these.
std::atomic<uint64_t> first_recorded = 0;
std::atomic<uint64_t> end_of_recorded = 0;
std::atomic<uint64_t> version_of_ranges = 0;

std::vector<Range>& all_ranges() {
  static auto* const own = new std::vector<Range>;
  return *own;
}

}  // namespace

void set_recorded_ranges(std::vector<Range> ranges) {
  first_recorded = ranges.empty() ? 0 : ranges.front().begin;
  end_of_recorded = ranges.empty() ? 0 : ranges.back().end;
  all_ranges() = std::move(ranges);
  ++version_of_ranges;
}

bool may_be_recorded(uint64_t address, uint64_t bytes) {
  return address < end_of_recorded && address + bytes > first_recorded;
}

bool Recording::wants(const Access& access) {
  if (version_ != version_of_ranges) {
    const auto lock = lock_connection();
    ranges_ = all_ranges();
    version_ = version_of_ranges;
  }
  const auto next = std::ranges::upper_bound(ranges_, access.address, {}, &Range::end);
  return next != ranges_.end() && next->begin < access.address + access.bytes && access.bytes > 0 &&
         (access.address < ignored.begin || access.address >= ignored.end);
}

void Recording::add(const Access& access) {
  const std::scoped_lock lock(mutex_);
  const auto [found, is_new] = instructions_.try_emplace({access.kind, access.instruction});
  Instruction& own = found->second;
  if (is_new) own = {find_callers(), access.is_signal};
  const uint64_t end = access.address + access.bytes;
  for (uint64_t at = access.address; at < end;) {
    std::bitset<kPageBytes>& page = own.pages[at / kPageBytes];
    const uint64_t stop = std::min(end, (at / kPageBytes + 1) * kPageBytes);
    if (stop - at == kPageBytes) {
      page.set();
      at = stop;
    }
    for (; at < stop; ++at) page[at % kPageBytes] = true;
  }
}

std::vector<RecordedAccess> Recording::take() {
  const std::scoped_lock lock(mutex_);
  std::vector<RecordedAccess> accesses;
  for (auto& [key, own] : std::exchange(instructions_, {})) {
    std::vector<Range> ranges;
    for (const auto& [number, page] : own.pages) {
      const std::bitset<kPageBytes> others = ~page;
      for (size_t at = page._Find_first(); at < kPageBytes;) {
        const size_t end = others._Find_next(at);
        const Range range{number * kPageBytes + at, number * kPageBytes + end};
        if (ranges.empty() || ranges.back().end != range.begin) ranges.push_back(range);
        ranges.back().end = range.end;
        at = page._Find_next(end);
      }
    }
    accesses.push_back({key.first, own.is_signal, std::move(own.callers), std::move(ranges)});
  }
  return accesses;
}

}  // namespace assay::cudart
