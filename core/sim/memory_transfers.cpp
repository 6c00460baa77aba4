// Copies into and out of a ShadowBuffer, between launches.

#include <algorithm>

#include "core/base/util/integer.h"
#include "core/sim/memory.h"

namespace assay::sim {

void ShadowBuffer::require_within(const char* verb, int64_t offset, int64_t bytes) const {
  if (is_within(offset, bytes)) return;
  throw Fault(FindingKind::out_of_bounds, "the host {} {} bytes from {}, {}", verb, bytes,
              describe(offset), describe_bounds());
}

void ShadowBuffer::align_cells_with(int64_t offsets) {
  if (offsets != 0) refine(static_cast<int>(std::min<int64_t>(offsets & -offsets, layout_.grain)));
}

void ShadowBuffer::write_from_host(int64_t offset, std::span<const std::byte> bytes,
                                   std::span<const Gap> gaps) {
  require_within("writes", offset, std::ssize(bytes));
  make_writable();
  bytes_written_ += std::ssize(bytes);
  int64_t edges = offset | std::ssize(bytes);
  for (const Gap& gap : gaps) edges |= gap.begin | gap.end;
  align_cells_with(edges);
  if (is_huge()) visit_pages(offset, std::ssize(bytes));
  note_tensor_maps(offset, bytes);
  std::ranges::copy(bytes, own_data_.data() + offset);
  std::fill_n(states_.data() + (offset >> shift_), bytes.size() >> shift_, State::defined);
  for (const auto& [begin, end, undefined] : gaps) {
    if (undefined) {
      put_undefined(offset + begin, static_cast<int>(end - begin), undefined);
    } else {
      std::fill_n(&states_[(offset + begin) >> shift_], (end - begin) >> shift_, State::unwritten);
    }
  }
}

void ShadowBuffer::note_tensor_maps(int64_t offset, std::span<const std::byte> bytes) {
  const int64_t start = offset + spec().offset * size_of(spec().dtype);
  for (int64_t at = round_up(start, TensorMap::kAlignment) - start;
       at + TensorMap::kBytes <= std::ssize(bytes); at += TensorMap::kAlignment) {
    if (word_at<uint32_t>(&bytes[at + offsetof(TensorMap, mark)]) != TensorMap::kMark) continue;
    const auto map = word_at<TensorMap>(&bytes[at]);
    const auto old = word_at<TensorMap>(data_ + offset + at);
    CopiedMap& copied = copied_maps_[offset + at];
    if (old == map && copied.map == map) continue;
    const bool may_be_cached = launches_ > copied.launches && old != map && !old.find_flaw();
    copied = {map, launches_, copied.follows_another || may_be_cached};
  }
}

ShadowBuffer::MapSource ShadowBuffer::source_of_map(int64_t offset, const TensorMap& map) const {
  const auto& maps = (is_fork() ? whole_ : this)->copied_maps_;
  const auto found = maps.find(offset);
  if (found == maps.end() || found->second.map != map) return MapSource::kernel;
  return found->second.follows_another ? MapSource::host_over_another : MapSource::host;
}

void ShadowBuffer::fill_from_host(int64_t offset, int64_t bytes,
                                  std::span<const std::byte> element) {
  require_within("writes", offset, bytes);
  if (is_huge() && bytes == size_) {
    bytes_written_ += bytes;
    forget();
    pages_.clear();
    has_whole_contents_ = false;
    std::vector<std::byte> tile(kPageBytes);
    for (size_t i = 0; i < tile.size(); ++i) tile[i] = element[i % element.size()];
    fill_by_repeating(tile);
    return;
  }
  if (bytes > kHugeBytes) throw Abandoned("it fills too much of {} to keep track of", name());
  std::vector<std::byte> all(bytes, element.front());
  for (size_t i = 0; element.size() > 1 && i < all.size(); ++i)
    all[i] = element[i % element.size()];
  write_from_host(offset, all);
}

std::vector<Gap> ShadowBuffer::read_from_host(int64_t offset, std::span<std::byte> bytes) {
  const int64_t count = std::ssize(bytes);
  require_within("reads", offset, count);
  if (!tile_.empty()) visit_pages(offset, count);
  for (int64_t done = 0; done < count;) {
    const int64_t from = (offset + done) % period_;
    const int64_t length = std::min(count - done, period_ - from);
    std::copy_n(data_ + from, length, &bytes[done]);
    done += length;
  }
  std::vector<Gap> gaps;
  if (!states_ || count == 0 || is_all(State::defined, offset, count)) return gaps;
  align_cells_with(offset | count);
  for (int64_t at = 0; at < count; at += layout_.grain) {
    const int64_t cell = (offset + at) >> shift_;
    if (states_[cell] == State::defined) continue;
    if (states_[cell] == State::tainted) {
      gaps.push_back({at, at + layout_.grain, tainted_.at(cell)});
    } else if (!gaps.empty() && gaps.back().end == at && !gaps.back().undefined) {
      gaps.back().end += layout_.grain;
    } else {
      gaps.push_back({at, at + layout_.grain});
    }
  }
  return gaps;
}

void ShadowBuffer::excuse_undefined() {
  if (!states_ || is_huge()) return;
  std::fill_n(states_.data(), copy_bytes() >> shift_, State::defined);
  tainted_.clear();
}

std::vector<std::pair<int64_t, Taint>> ShadowBuffer::take_taints(bool keeps_copies) {
  std::vector<std::pair<int64_t, Taint>> taken;
  std::erase_if(tainted_, [&](const auto& entry) {
    const auto& [cell, undefined] = entry;
    keep_taint(cell);
    if (states_[cell] != State::tainted) return true;
    // A compiler may store a structure's padding from a register that has had no value.
    if (undefined.taint.cause == Taint::unwritten_register) return false;
    if (keeps_copies && undefined.taint.cause == Taint::unwritten_memory) return false;
    states_[cell] = State::defined;
    taken.emplace_back(cell << shift_, undefined.taint);
    return true;
  });
  std::ranges::sort(taken, {}, &std::pair<int64_t, Taint>::first);
  return taken;
}

}  // namespace assay::sim
