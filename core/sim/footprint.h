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

  void note(Access access, int64_t offset, int bytes, const Actor& actor) {
    Marks& marks = marks_[2 * static_cast<int>(access) + (actor.is_early ? 1 : 0)];
    for (int64_t cell = offset >> shift_; cell << shift_ < offset + bytes; ++cell) {
      if (!marks.sites || marks.sites[cell] == 0) mark(marks, cell, actor.site);
    }
  }

  /// Gives all that was noted, and starts afresh.
  std::vector<Accesses> take();

 private:
  struct Marks {
    /// For each cell, one more than the site of its first access, or 0.
    ZeroedArray<Site> sites;
    ZeroedArray<bool> is_page_marked;
    std::vector<int64_t> pages;
  };

  /// The cells of a page. Only the pages with a mark are searched.
  static constexpr int64_t kPageCells = 256;

  void mark(Marks& marks, int64_t cell, Site site) const;
  std::vector<Extent> take(Marks& marks) const;

  int64_t bytes_;
  int shift_;
  std::array<Marks, size_t{2} * kAccessKinds> marks_;
};

}  // namespace assay::sim
