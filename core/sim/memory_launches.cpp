// What a ShadowBuffer keeps for the length of one launch.

#include <algorithm>

#include "core/base/util/integer.h"
#include "core/sim/memory.h"

namespace assay::sim {

void ShadowBuffer::begin_launch(bool keeps_footprint) {
  is_in_launch_ = true;
  if (is_freed()) return;
  if (is_watched_ && review_->notes.needs_log(spec().name))
    log_.emplace(copy_bytes() >> shift_, space() == Space::shared);
  if (space() == Space::shared || space() == Space::local) return;
  // Only the caller writes an input, and all of it at once, so one cell can stand for the whole.
  if (keeps_footprint && !footprint_)
    footprint_ =
        std::make_unique<Footprint>(size_, is_global_input() ? ceil_log2(size_ + 1) : shift_);
  if (!is_watched_) return;
  before_launch_ = {last_written_, bytes_written_, has_atomic_writes_};
  if (!is_page_saved_) is_page_saved_ = ZeroedArray<bool>(size_ / kPageBytes + 1);
  can_roll_back_ = true;
}

void ShadowBuffer::save_page(int64_t page) {
  is_page_saved_[page] = true;
  const int64_t begin = page * kPageBytes;
  const int64_t end = std::min(begin + kPageBytes, copy_bytes());
  SavedPage& saved = saved_pages_.emplace_back(
      SavedPage{page,
                {own_data_.data() + begin, own_data_.data() + end},
                {states_.data() + (begin >> shift_), states_.data() + (end >> shift_)}});
  for (int64_t cell = begin >> shift_; !tainted_.empty() && cell < end >> shift_; ++cell) {
    if (states_[cell] == State::tainted) saved.taints.emplace_back(cell, tainted_.at(cell));
  }
}

void ShadowBuffer::roll_back() {
  take_accesses();
  if (!can_roll_back_) return;
  for (const auto& [page, data, states, taints] : saved_pages_) {
    std::ranges::copy(data, &own_data_[page * kPageBytes]);
    std::ranges::copy(states, &states_[page * kPageBytes >> shift_]);
    for (const auto& [cell, undefined] : taints) tainted_[cell] = undefined;
  }
  std::tie(last_written_, bytes_written_, has_atomic_writes_) = before_launch_;
}

void ShadowBuffer::end_launch() {
  for (const SavedPage& saved : std::exchange(saved_pages_, {})) is_page_saved_[saved.page] = false;
  is_in_launch_ = can_roll_back_ = false;
  log_.reset();
  contests_.clear();
  harmless_race_.reset();
}

std::vector<Accesses> ShadowBuffer::take_accesses() {
  return footprint_ ? footprint_->take() : std::vector<Accesses>();
}

}  // namespace assay::sim
