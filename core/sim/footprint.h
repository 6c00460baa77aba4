#pragma once

#include <vector>

#include "core/sim/access.h"
#include "core/sim/zeroed_array.h"

namespace assay::sim {

/// Bytes of a buffer that one line of code has accessed.
struct Extent {
  int64_t begin;
  int64_t end;
  Site site = 0;

  bool operator==(const Extent&) const = default;
};

/// What some work did to a buffer in one way. The extents are in order, and do not overlap.
struct Accesses {
  Access access;
  std::vector<Extent> extents;
  /// Whether its block had yet to run `griddepcontrol.wait`.
  bool is_early = false;

  bool operator==(const Accesses&) const = default;
};

/// Marks the parts of one buffer that a launch accesses, to be compared with other streams' work.
class Footprint {
 public:
  /// A cell has 2^shift bytes. No access is narrower.
  Footprint(int64_t bytes, int shift) : bytes_(bytes), shift_(shift) {}

  std::unique_ptr<Footprint> blank() const { return std::make_unique<Footprint>(bytes_, shift_); }

  /// A cell keeps the site of its first access.
  void note(Access access, int64_t offset, int64_t bytes, Site site, bool is_early) {
    Marks& marks = marks_[2 * static_cast<int>(access) + (is_early ? 1 : 0)];
    const uint64_t last = (offset + bytes - 1) >> shift_;
    for (uint64_t cell = offset >> shift_; cell <= last; cell = (cell | (kWordCells - 1)) + 1) {
      const auto index = static_cast<int64_t>(cell / kWordCells);
      const uint64_t cells =
          span_of(cell % kWordCells, std::min(last, cell | (kWordCells - 1)) % kWordCells);
      if (!marks.words || (cells & ~marks.words[index].cells) != 0) mark(marks, index, cells, site);
    }
  }
  void add(const Accesses& later);

  /// Gives all that was noted, and starts afresh.
  std::vector<Accesses> take();

 private:
  static constexpr int64_t kWordCells = 64;

  /// Some of 64 neighbouring cells, a bit each.
  struct Word {
    uint64_t cells;
    Site site;
    /// One more than the index in `others` of a word that gives some of them another site, or 0.
    uint32_t next;
  };

  struct Marks {
    ZeroedArray<Word> words;
    std::vector<Word> others;
    /// The indices of the words that have a cell.
    std::vector<int64_t> used;
  };

  static constexpr uint64_t span_of(uint64_t first, uint64_t last) {
    return (~uint64_t{0} << first) & (~uint64_t{0} >> (kWordCells - 1 - last));
  }

  [[gnu::noinline]] void mark(Marks& marks, int64_t index, uint64_t cells, Site site) const;
  std::vector<Extent> take(Marks& marks) const;

  int64_t bytes_;
  int shift_;
  std::array<Marks, size_t{2} * kAccessKinds> marks_;
};

}  // namespace assay::sim
