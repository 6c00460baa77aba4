#include "core/sim/race_screen.h"

#include <atomic>
#include <cstring>
#include <utility>

#include "core/sim/vectors.h"

namespace assay::sim {

RaceScreen::RaceScreen(int64_t bytes, int shift, bool is_block_private)
    : shift_(shift),
      page_count_((bytes >> shift) / kPageCells + 1),
      is_block_private_(is_block_private) {
  if (is_block_private) {
    marks_ = ZeroedArray<Mark>(bytes >> shift);
  } else {
    pages_ = ZeroedArray<Page*>(page_count_);
    uses_ = ZeroedArray<uint64_t>(page_count_ * kWordsOfUses);
  }
}

RaceScreen::RaceScreen(const RaceScreen* whole)
    : shift_(whole->shift_),
      page_count_(whole->page_count_),
      is_block_private_(false),
      pages_(page_count_),
      uses_(whole->uses_.borrow()) {}

void RaceScreen::join(RaceScreen& fork) {
  std::ranges::copy(std::exchange(fork.pages_with_uses_, {}), std::back_inserter(pages_with_uses_));
}

uint64_t RaceScreen::mark_each(Use use, int64_t first, int cells, int thread, Epoch barrier) {
  Mark* marks = marks_of(first, first + cells - 1, barrier);
  if (marks == nullptr) {
    const auto here = static_cast<int>(kPageCells - first % kPageCells);
    return mark_each(use, first, here, thread, barrier) |
           mark_each(use, first + here, cells - here, thread, barrier);
  }
  const Mark* own = &kPatterns<4>[size_t{4} * thread];
  uint64_t others = 0;
  for (; cells >= 4; cells -= 4, marks += 4) others |= mark<4>(marks, own, use);
  for (; cells > 0; --cells, ++marks) others |= mark<1>(marks, own, use);
  return others;
}

void RaceScreen::clear_marks(Epoch barrier) {
  const auto [first, last] = std::exchange(marked_, {INT64_MAX, -1});
  if (first <= last) std::fill(&marks_[first], &marks_[last] + 1, 0);
  barrier_ = barrier;
}

// An item of Uses holds cells that lie 32 apart, so that no bits move between a vector's lanes.
void RaceScreen::Page::retire_marks() {
  vectorized([this] {
    Uses uses = earlier;
    for (size_t part = 0; part < 8; ++part) {
      for (size_t i = 0; i < uses.size(); ++i)
        uses[i] |= (marks[part * uses.size() + i] & writing) >> (2 * part);
    }
    earlier = uses;
    marks = {};
  });
}

RaceScreen::Page* RaceScreen::ready_page(int64_t index, Epoch barrier) {
  Page*& page = pages_[index];
  if (page != nullptr) {
    page->retire_marks();
  } else {
    if (used_ == pool_.size()) pool_.push_back(std::make_unique<Page>());
    page = pool_[used_++].get();
    page->index = index;
  }
  page->barrier = barrier;
  return page;
}

bool RaceScreen::has_written(int64_t offset, int bytes) const {
  constexpr auto kItems = static_cast<int64_t>(std::tuple_size_v<Uses>);
  for (int64_t cell = offset >> shift_; cell << shift_ < offset + bytes; ++cell) {
    const Page* page = pages_[cell / kPageCells];
    if (page == nullptr) continue;
    const int64_t at = cell % kPageCells;
    if (((page->marks[at] | page->earlier[at % kItems] << (at / kItems * 2)) & updating) != 0)
      return true;
  }
  return false;
}

bool RaceScreen::note_apart(Access access, int64_t offset, int64_t bytes) {
  constexpr auto kItems = static_cast<int64_t>(std::tuple_size_v<Uses>);
  const std::optional<Use> use = use_of(access);
  const int64_t end = ((offset + bytes - 1) >> shift_) + 1;
  for (int64_t cell = offset >> shift_; use && cell < end;) {
    const int64_t page = cell / kPageCells;
    Uses uses{};
    for (; cell < std::min(end, (page + 1) * kPageCells); ++cell)
      uses[cell % kItems] |= *use >> (cell % kPageCells / kItems * 2);
    if (!merge(page, uses)) return false;
  }
  return use.has_value();
}

bool RaceScreen::merge(int64_t page, const Uses& uses) {
  constexpr uint64_t kReading = 0x5555555555555555;
  const auto own = std::bit_cast<std::array<uint64_t, kWordsOfUses>>(uses);
  uint64_t conflicts = 0;
  bool is_first = false;
  for (int64_t i = 0; i < kWordsOfUses; ++i) {
    if (own[i] == 0) continue;
    const std::atomic_ref shared(uses_[page * kWordsOfUses + i]);
    uint64_t others = shared.load(std::memory_order_relaxed);
    if ((own[i] & ~others) != 0) others = shared.fetch_or(own[i], std::memory_order_relaxed);
    conflicts |= (own[i] & others >> 1) | (own[i] >> 1 & others);
    is_first = is_first || others == 0;
  }
  if (is_first) pages_with_uses_.push_back(page);
  return (conflicts & kReading) == 0;
}

bool RaceScreen::end_turn() {
  bool is_clear = true;
  for (const std::unique_ptr<Page>& page : std::span(pool_).first(std::exchange(used_, 0))) {
    pages_[page->index] = nullptr;
    page->retire_marks();
    is_clear = merge(page->index, std::exchange(page->earlier, {})) && is_clear;
  }
  return is_clear;
}

void RaceScreen::clear() {
  constexpr size_t kPagesKept = 16;
  clear_marks(0);
  end_turn();
  for (const int64_t page : std::exchange(pages_with_uses_, {}))
    std::fill_n(&uses_[page * kWordsOfUses], kWordsOfUses, 0);
  pool_.resize(std::min(pool_.size(), kPagesKept));
}

}  // namespace assay::sim
