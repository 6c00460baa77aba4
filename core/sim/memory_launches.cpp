// What a ShadowBuffer keeps for the length of one launch, and how threads share it in that time.

#include <algorithm>

#include "core/base/util/integer.h"
#include "core/sim/memory.h"

namespace assay::sim {

void ShadowBuffer::begin_launch(bool keeps_footprint) {
  is_in_launch_ = true;
  ++launches_;
  if (is_freed()) return;
  if (is_watched_) {
    const Scrutiny scrutiny = review_->notes.scrutiny_of(spec().name);
    is_screened_ = scrutiny == Scrutiny::screen;
    if (is_screened_ && !screen_) screen_.emplace(copy_bytes(), shift_, space() == Space::shared);
    if (scrutiny == Scrutiny::log) log_.emplace(copy_bytes() >> shift_, space() == Space::shared);
    if (review_->notes.has_foreign_accesses(spec().name))
      foreign_ = std::make_unique<ForeignLog>(size_, spec().offset * size_of(spec().dtype),
                                              space() == Space::shared);
  }
  if (space() == Space::shared || space() == Space::local) return;
  // Only the caller writes an input, and all of it at once, so one cell can stand for the whole.
  if (keeps_footprint && !footprint_)
    footprint_ =
        std::make_unique<Footprint>(size_, is_global_input() ? ceil_log2(size_ + 1) : shift_);
  if (!is_watched_) return;
  if (!undo_) {
    undo_.emplace(
        Undo{UndoLog({own_data_.data(), static_cast<size_t>(copy_bytes())}),
             UndoLog(std::as_writable_bytes(std::span(states_.data(), copy_bytes() >> shift_)))});
  }
  undo_->counts = {last_written_, bytes_written_, has_atomic_writes_};
}

void ShadowBuffer::end_turn() {
  if (is_screened_ && !screen_->end_turn()) suspect();
}

void ShadowBuffer::suspect() const { review_->notes.restart_with(Scrutiny::detector, spec().name); }

void ShadowBuffer::roll_back() {
  take_accesses();
  if (!undo_ || !is_in_launch_) return;
  undo_->data.restore();
  undo_->states.restore();
  for (const auto& [cell, undefined] : undo_->taints) tainted_[cell] = undefined;
  std::tie(last_written_, bytes_written_, has_atomic_writes_) = undo_->counts;
}

void ShadowBuffer::end_launch() {
  if (undo_) {
    undo_->data.clear();
    undo_->states.clear();
    undo_->taints.clear();
  }
  if (is_screened_) screen_->clear();
  is_in_launch_ = has_changed_ = is_screened_ = false;
  log_.reset();
  foreign_.reset();
  owner_.reset();
  contests_.clear();
  harmless_race_.reset();
}

std::vector<Accesses> ShadowBuffer::take_accesses() {
  return footprint_ ? footprint_->take() : std::vector<Accesses>();
}

bool ShadowBuffer::can_fork() const {
  return is_in_launch_ && !is_freed() && is_screened_ == is_watched_ && !foreign_ &&
         tainted_.empty() && !(states_ && is_huge());
}

ShadowBuffer::ShadowBuffer(size_t id, ShadowBuffer& whole, RaceReview& review)
    : id_(id),
      layout_(whole.layout_),
      size_(whole.size_),
      shift_(whole.shift_),
      is_watched_(whole.is_watched_),
      is_ordinary_(whole.is_ordinary_),
      data_(whole.data_),
      period_(whole.period_),
      own_data_(whole.own_data_.borrow()),
      states_(whole.states_.borrow()),
      races_(0, false),
      review_(&review),
      is_in_launch_(true),
      is_screened_(whole.is_screened_),
      whole_(&whole) {
  if (is_screened_) screen_ = whole.screen_->fork();
  if (whole.undo_) undo_.emplace(Undo{whole.undo_->data.fork(), whole.undo_->states.fork()});
  if (whole.footprint_) footprint_ = whole.footprint_->blank();
}

ShadowBuffer::Effects ShadowBuffer::take_effects() {
  // The atomics have yet to take effect, so a plain access may have missed one.
  if (has_atomic_writes_ && kinds_ != bit_of(Access::atomic)) throw NeedsOrder();
  return {whole_, std::exchange(last_written_, -1), std::exchange(bytes_written_, 0),
          has_atomic_writes_, take_accesses()};
}

void ShadowBuffer::Effects::commit() const {
  if (last_written >= 0) whole->last_written_ = last_written;
  whole->bytes_written_ += bytes_written;
  whole->has_atomic_writes_ = whole->has_atomic_writes_ || has_atomic_writes;
  for (const Accesses& some : accesses) whole->footprint_->add(some);
}

void ShadowBuffer::join_whole() {
  if (is_screened_) whole_->screen_->join(*screen_);
  if (!undo_) return;
  whole_->undo_->data.join(undo_->data);
  whole_->undo_->states.join(undo_->states);
}

}  // namespace assay::sim
