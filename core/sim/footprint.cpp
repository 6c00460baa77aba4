#include "core/sim/footprint.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace assay::sim {

void Footprint::mark(Marks& marks, int64_t index, uint64_t cells, Site site) const {
  if (!marks.words) marks.words = ZeroedArray<Word>((bytes_ >> shift_) / kWordCells + 1);
  Word& word = marks.words[index];
  if (word.cells == 0) {
    word = {cells, site, 0};
    marks.used.push_back(index);
    return;
  }
  cells &= ~word.cells;
  word.cells |= cells;
  if (site == word.site) return;
  for (uint32_t next = word.next; next != 0; next = marks.others[next - 1].next) {
    if (marks.others[next - 1].site != site) continue;
    marks.others[next - 1].cells |= cells;
    return;
  }
  marks.others.push_back({cells, site, word.next});
  word.next = marks.others.size();
}

std::vector<Extent> Footprint::take(Marks& marks) const {
  std::vector<Extent> extents;
  std::ranges::sort(marks.used);
  for (const int64_t index : std::exchange(marks.used, {})) {
    const Word word = std::exchange(marks.words[index], {});
    for (uint64_t left = word.cells; left != 0;) {
      const int first = std::countr_zero(left);
      Word owner = word;
      for (uint32_t next = word.next; next != 0; next = marks.others[next - 1].next) {
        const Word& other = marks.others[next - 1];
        owner.cells &= ~other.cells;
        if ((other.cells >> first & 1) != 0) {
          owner = other;
          break;
        }
      }
      const int count = std::countr_one(owner.cells >> first);
      left &= ~span_of(first, first + count - 1);
      const int64_t cell = index * kWordCells + first;
      const Extent own{cell << shift_, std::min((cell + count) << shift_, bytes_), owner.site};
      if (!extents.empty() && extents.back().end == own.begin && extents.back().site == own.site) {
        extents.back().end = own.end;
      } else {
        extents.push_back(own);
      }
    }
  }
  marks.others.clear();
  return extents;
}

std::vector<Accesses> Footprint::take() {
  std::vector<Accesses> all;
  for (size_t i = 0; i < marks_.size(); ++i) {
    if (!marks_[i].used.empty())
      all.push_back({static_cast<Access>(i / 2), take(marks_[i]), i % 2 != 0});
  }
  return all;
}

void Footprint::add(const Accesses& later) {
  for (const auto& [begin, end, site] : later.extents)
    note(later.access, begin, end - begin, site, later.is_early);
}

}  // namespace assay::sim
