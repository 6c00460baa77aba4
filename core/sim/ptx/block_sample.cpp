// What a faulty index leaves out is beyond a sample, and all that it does write may be right. Each
// check here knows the pattern that one such fault leaves in the blocks that ran.

#include "core/sim/ptx/block_sample.h"

#include "core/base/util/integer.h"
#include "core/sim/fault.h"

namespace assay::ptx {

BlockSample::BlockSample(const Grid& grid, ShadowBuffer& result, LaunchRecord& record,
                         std::function<void(int64_t)> run)
    : grid_(grid),
      result_(result),
      record_(record),
      run_(std::move(run)),
      count_(grid.clusters()),
      bytes_so_far_(result_.bytes_written()) {}

void BlockSample::note_end() {
  const int64_t bytes = result_.bytes_written() - bytes_so_far_;
  bytes_so_far_ += bytes;
  latest_ = {bytes, bytes > 0 ? result_.last_written() : -1};
  most_ = {std::max(most_.bytes, latest_.bytes), std::max(most_.last, latest_.last)};
  if (!first_) first_ = latest_;
}

void BlockSample::take(int64_t first, int64_t most_steps) {
  constexpr int kMostBlocks = 24;
  constexpr double kGoldenRatio = 0.6180339887498949;
  first_sampled_ = first;
  const int64_t stride = first > 1 ? (result_.last_written() - first_->last) / (first - 1) : 0;
  for (int i = 0;
       i < kMostBlocks && (i == 0 || (grid_.steps < most_steps && result_.crowding() < 0.5)); ++i) {
    const double share = std::fmod(i * kGoldenRatio, 1);
    const int64_t index =
        count_ - 1 - static_cast<int64_t>(share * static_cast<double>(count_ - first));
    if (!run(index) || latest_.bytes == 0) continue;
    record_.sampled_offsets.push_back(latest_.last);
    if (stride > 0) check_for_wrap(index, stride);
  }
  record_.gap = find_gap();
}

bool BlockSample::run(int64_t index) {
  if (index < first_sampled_ || index >= count_ || !sampled_.insert(index).second) return false;
  result_.take_harmless_race();
  run_(index);
  return true;
}

// An unsigned index that wraps puts a block short of its place by a multiple of 2^32, where it does
// another's work over again.
void BlockSample::check_for_wrap(int64_t index, int64_t stride) {
  const int64_t distance = latest_.last - first_->last;
  const auto shortfall = static_cast<__int128_t>(stride) * index - distance;
  if (shortfall <= 0 || static_cast<uint32_t>(shortfall) != 0) return;
  std::optional<sim::Race> race = result_.take_harmless_race();
  if (!race && run(ceil_div(std::max<int64_t>(distance, 0), stride)))
    race = result_.take_harmless_race();
  if (race) {
    throw sim::Fault(FindingKind::race, "{}: an index has wrapped at 32 bits",
                     result_.describe(*race, grid_.machine.timeline));
  }
}

std::string BlockSample::find_gap() {
  const BufferDesc& spec = result_.spec();
  if (spec.role != BufferRole::output || spec.preset || most_.bytes == 0) return "";
  const int64_t width = size_of(spec.dtype);
  if (ceil_div(spec.bytes(), most_.bytes) > count_) {
    return fmt::format(
        "{} has {} elements, but the grid has {} {}, and none of the {} that ran wrote more "
        "than {}",
        spec.name, spec.bytes() / width, count_, grid_.cluster.count() > 1 ? "clusters" : "blocks",
        record_.blocks / grid_.cluster.count(), most_.bytes / width);
  }
  // A signed index that overflows fails a guard that compares it with an unsigned size.
  const int64_t overflow = (int64_t{INT32_MAX} + 1) * width;
  if (!stops_at(overflow)) return "";
  return fmt::format(
      "the blocks write in order up to {}, and those that ran after that wrote nothing: an index "
      "has overflowed 32 bits",
      result_.describe(overflow));
}

bool BlockSample::stops_at(int64_t offset) {
  const int64_t bytes = most_.bytes;
  if (result_.size() <= offset + bytes || most_.last >= offset) return false;
  const int64_t there = offset / bytes;
  return run(there - 1) && latest_.last >= offset - 2 * bytes && run(there + 1) &&
         latest_.bytes == 0 && most_.last < offset;
}

}  // namespace assay::ptx
