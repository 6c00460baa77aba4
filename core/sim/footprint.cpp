#include "core/sim/footprint.h"

#include <algorithm>
#include <utility>

namespace assay::sim {

void Footprint::mark(Marks& marks, int64_t cell, Site site) const {
  if (!marks.sites) {
    const int64_t pages = (bytes_ >> shift_) / kPageCells + 1;
    marks.sites = ZeroedArray<Site>(pages * kPageCells);
    marks.is_page_marked = ZeroedArray<bool>(pages);
  }
  marks.sites[cell] = site + 1;
  if (!std::exchange(marks.is_page_marked[cell / kPageCells], true))
    marks.pages.push_back(cell / kPageCells);
}

std::vector<Extent> Footprint::take(Marks& marks) const {
  std::vector<Extent> extents;
  std::ranges::sort(marks.pages);
  for (const int64_t page : std::exchange(marks.pages, {})) {
    marks.is_page_marked[page] = false;
    for (int64_t cell = page * kPageCells; cell < (page + 1) * kPageCells; ++cell) {
      const Site mark = std::exchange(marks.sites[cell], 0);
      if (mark == 0) continue;
      const Extent own{cell << shift_, std::min((cell + 1) << shift_, bytes_), mark - 1};
      if (!extents.empty() && extents.back().end == own.begin && extents.back().site == own.site) {
        extents.back().end = own.end;
      } else {
        extents.push_back(own);
      }
    }
  }
  return extents;
}

std::vector<Accesses> Footprint::take() {
  std::vector<Accesses> all;
  for (size_t i = 0; i < marks_.size(); ++i) {
    if (!marks_[i].pages.empty())
      all.push_back({static_cast<Access>(i / 2), take(marks_[i]), i % 2 != 0});
  }
  return all;
}

}  // namespace assay::sim
