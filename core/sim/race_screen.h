#pragma once

#include <vector>

#include "core/sim/access.h"
#include "core/sim/warp_access.h"
#include "core/sim/zeroed_array.h"

namespace assay::sim {

/// Shows quickly that a buffer has no race, where nothing but whole-block barriers is needed to
/// order its accesses. It suspects every other pair of conflicting accesses, and cannot name them.
/// The launch then runs again with a RaceDetector in its place.
///
/// Within a block, each cell has a mark of who has accessed it since the last barrier, and how.
/// Between blocks, two bits say how any block has.
class RaceScreen {
 public:
  /// A cell has 2^shift bytes. A buffer that is private to a block cannot race with other blocks.
  RaceScreen(int64_t bytes, int shift, bool is_block_private);
  /// For blocks that run on another thread. The two screens see each other's blocks.
  RaceScreen fork() const { return RaceScreen(this); }
  /// Takes over what a fork would have to clear.
  void join(RaceScreen& fork);

  // Each of these gives false if it suspects a race.

  bool note(Access access, int64_t offset, int bytes, const Actor& actor) {
    const std::optional<Use> use = use_of(access);
    const int64_t first = offset >> shift_;
    const auto cells = static_cast<int>(((offset + bytes - 1) >> shift_) - first + 1);
    return use && mark_each(*use, first, cells, actor.thread, actor.barrier) == 0;
  }
  /// Each lane accesses `Cells` cells. The actor is the warp's first thread.
  template <int Cells>
  bool note(Access access, const WarpAccess& places, const Actor& actor);
  /// For asynchronous work on global memory, which is taken for that of another block.
  bool note_apart(Access access, int64_t offset, int64_t bytes);
  /// For when a block ends or gives way. Only now is it compared with other blocks.
  bool end_turn();

  /// Whether the running block has written any of these bytes.
  bool has_written(int64_t offset, int bytes) const;
  /// Between launches.
  void clear();

 private:
  /// Accesses are or-ed into a mark. The top two bits are their uses, and the rest their threads,
  /// each of which has a pattern that lies within no other's.
  using Mark = uint16_t;

  /// Two uses conflict if they have both bits between them.
  enum Use : Mark { reading = 0x4000, updating = 0x8000, writing = reading | updating };

  static constexpr Mark kThreadBits = 0x3fff;
  static constexpr int64_t kPageCells = 256;
  /// The uses of a page's cells, at two bits each.
  using Uses = std::array<uint16_t, kPageCells / 8>;
  static constexpr int64_t kWordsOfUses = sizeof(Uses) / sizeof(uint64_t);

  /// What the running block has done to some cells of global memory.
  struct Page {
    std::array<Mark, kPageCells> marks;
    /// Before the barrier at which the marks start.
    Uses earlier;
    Epoch barrier;
    int64_t index;

    void retire_marks();
  };

  /// Each thread's pattern, once for each of the cells that it accesses at a time. They are the
  /// least numbers that have seven bits set.
  template <int Cells>
  static constexpr auto kPatterns = [] {
    std::array<Mark, device_limits::kThreads * Cells> patterns{};
    Mark next = 0;
    for (size_t i = 0; i < patterns.size(); ++i) {
      while (i % Cells == 0 && std::popcount(++next) != 7) {
      }
      patterns[i] = next;
    }
    return patterns;
  }();

  explicit RaceScreen(const RaceScreen* whole);

  /// Nothing if only a RaceDetector can judge the access.
  std::optional<Use> use_of(Access access) const {
    if (access <= Access::read) return access == Access::read ? reading : writing;
    const bool is_narrow = access == Access::block_atomic || access == Access::block_atomic_read;
    return is_narrow && !is_block_private_ ? std::nullopt : std::optional(updating);
  }

  /// Adds accesses to `Count` marks. It gives bits that are 0 unless another thread has made a
  /// conflicting access. With no `threads`, each access is by several.
  template <int Count>
  static uint64_t mark(Mark* marks, const Mark* threads, Use use) {
    // A word holds up to four marks, and a vector two words.
    constexpr int kStep = std::min(Count, 8);
    using Word = Unsigned<2 * kStep>;
    using Wide = Unsigned<std::max(2 * kStep, 8)>;
    constexpr uint64_t kEach = 0x0001000100010001 >> (64 - 16 * std::min(kStep, 4));
    Wide others{};
    for (int at = 0; at < Count; at += kStep) {
      const Wide old = word_at<Word>(marks + at);
      const Wide own = threads != nullptr ? word_at<Word>(threads + at) : Word{};
      const Wide uses = use == reading ? old : old << 1;
      const Wide conflicts = uses & kEach * updating;
      others |=
          old & ~own &
          (use == writing ? Wide{} + kEach * kThreadBits : (conflicts >> 1) - (conflicts >> 15));
      const auto word =
          static_cast<Word>(old | own | kEach * (threads != nullptr ? use : use | kThreadBits));
      std::memcpy(marks + at, &word, sizeof word);
    }
    if constexpr (kStep == 8) {
      return others[0] | others[1];
    } else {
      return others;
    }
  }

  /// The marks from one cell on. It is null unless they go on to the last cell in one piece.
  Mark* marks_of(int64_t first, int64_t last, Epoch barrier) {
    if (is_block_private_) {
      if (barrier != barrier_) clear_marks(barrier);
      marked_ = {std::min(marked_.first, first), std::max(marked_.second, last)};
      return &marks_[first];
    }
    const uint64_t index = static_cast<uint64_t>(first) / kPageCells;
    if (static_cast<uint64_t>(last) / kPageCells != index) return nullptr;
    Page* page = pages_[static_cast<int64_t>(index)];
    if (page == nullptr || page->barrier != barrier) page = ready_page(first / kPageCells, barrier);
    return &page->marks[static_cast<uint64_t>(first) % kPageCells];
  }
  [[gnu::noinline]] void clear_marks(Epoch barrier);
  [[gnu::noinline]] Page* ready_page(int64_t index, Epoch barrier);
  [[gnu::noinline]] uint64_t mark_each(Use use, int64_t first, int cells, int thread,
                                       Epoch barrier);
  /// Adds to what blocks have done to a page.
  bool merge(int64_t page, const Uses& uses);

  int shift_;
  int64_t page_count_;
  bool is_block_private_;

  /// For a private buffer: the marks since a barrier, and the first and last that may be set.
  ZeroedArray<Mark> marks_;
  Epoch barrier_ = 0;
  std::pair<int64_t, int64_t> marked_{INT64_MAX, -1};

  /// For any other: the running block's pages by index, which are the first `used_` of the pool.
  ZeroedArray<Page*> pages_;
  std::vector<std::unique_ptr<Page>> pool_;
  size_t used_ = 0;
  /// The uses by blocks whose turn has ended, and the pages in which this screen has set the first.
  ZeroedArray<uint64_t> uses_;
  std::vector<int64_t> pages_with_uses_;
};

template <int Cells>
bool RaceScreen::note(Access access, const WarpAccess& places, const Actor& actor) {
  const std::optional<Use> use = use_of(access);
  if (!use) return false;
  const int shift = shift_;
  const int64_t first = places.begin() >> shift;
  const Mark* threads = &kPatterns<Cells>[size_t{Cells} * actor.thread];
  uint64_t others = 0;
  if (Mark* marks = marks_of(first, (places.end() - 1) >> shift, actor.barrier)) {
    places.visit(
        [&](int lane, auto count) {
          others |= mark<count() * Cells>(marks + (places.offset(lane) >> shift),
                                          threads + ptrdiff_t{lane} * Cells, *use);
        },
        [&](int lane) {
          others |= use == writing
                        ? 1
                        : mark<Cells>(marks + (places.offset(lane) >> shift), nullptr, *use);
        });
    return others == 0;
  }
  const auto cell_of = [&](int lane) { return first + (places.offset(lane) >> shift); };
  const auto one_by_one = [&](int lane, int count) {
    for (const int end = lane + count; lane < end; ++lane)
      others |= mark_each(*use, cell_of(lane), Cells, actor.thread + lane, actor.barrier);
  };
  places.visit(
      [&](int lane, auto count) {
        constexpr int kCount = count() * Cells;
        Mark* marks = marks_of(cell_of(lane), cell_of(lane) + kCount - 1, actor.barrier);
        if (marks == nullptr) return one_by_one(lane, count());
        others |= mark<kCount>(marks, threads + ptrdiff_t{lane} * Cells, *use);
      },
      // Two threads at one place conflict with whatever eight would.
      [&](int lane) { one_by_one(lane, 2); });
  return others == 0;
}

}  // namespace assay::sim
