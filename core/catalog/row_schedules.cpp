// The schedules that row-wise families share.

#include <algorithm>

#include <numeric>

#include "core/base/util/integer.h"
#include "core/catalog/row.h"

namespace assay {
namespace {

constexpr int64_t kElementsPerThread = 16;

/// The widest vector at which every row is aligned. A wider one would go lane by lane.
int64_t aligned_lanes(DType dtype, int64_t cols) { return std::gcd(gpu_lanes(dtype), cols); }

Schedule split_on_gpu(int64_t threads, int64_t lanes) {
  return {.threads = {threads},
          .vector = lanes,
          .items = 2 * kElementsPerThread / lanes,
          .variant = row_variants::kSplit};
}

Schedule streamed_on_gpu(int64_t lanes) {
  return {.threads = {1024}, .vector = lanes, .variant = row_variants::kStream};
}

}  // namespace

Dim3 row_block_on_gpu(int64_t cols) {
  constexpr int64_t kFewestThreads = 128;
  const int64_t threads =
      std::min(next_power_of_two(ceil_div(cols, kElementsPerThread)), device_limits::kThreads);
  return {threads, std::max<int64_t>(1, kFewestThreads / threads)};
}

Schedule tune_rows_for_gpu(DType dtype, const Sizes& sizes, bool is_read_once) {
  // As much as 512 threads hold, with registers to spare for the arithmetic.
  constexpr int64_t kMostHeld = int64_t{512} * 104;
  constexpr int64_t kWide = 8192;
  const int64_t cols = sizes.at("cols");
  const int64_t lanes = aligned_lanes(dtype, cols);
  const bool fills_gpu = sizes.at("rows") >= device_limits::kProcessors;
  if (cols > kWide && is_read_once && sizes.at("rows") >= 8 * device_limits::kProcessors)
    return streamed_on_gpu(lanes);
  if (cols > kMostHeld || (cols > 2 * kWide && (is_read_once || !fills_gpu))) {
    // Each block reads a partial for every other, so the widest rows need larger parts.
    return split_on_gpu(cols > int64_t{1} << 22 ? 1024 : 256, lanes);
  }
  const Dim3 block = cols > kWide ? Dim3{512} : row_block_on_gpu(cols);
  return {.threads = block,
          .vector = lanes,
          .items = std::max<int64_t>(1, ceil_div(cols, block.x * lanes)),
          .variant = row_variants::kRegisters};
}

Schedule tune_rows_for_cpu(DType dtype, const Sizes& sizes, bool writes_rows) {
  // About what a core's own cache holds.
  constexpr int64_t kNearElements = int64_t{1} << 18;
  const int64_t cols = sizes.at("cols");
  const int64_t elements = sizes.at("rows") * cols;
  const bool streams = writes_rows && (cols % kCpuLanes == 0 || cols > 16 * kCpuLanes) &&
                       outgrows_cache(dtype, elements);
  // Several registers of partial results hide the latency of a chain, in a row that can fill them.
  const int64_t lanes = std::clamp<int64_t>(next_power_of_two(cols + 1) / 2, kCpuLanes, kMaxLanes);
  Schedule schedule{.vector = lanes,
                    .streaming = streams ? 1 : 0,
                    .stages = elements > kNearElements ? 2 : 1,
                    .variant = row_variants::kStream};
  if (cols > kNearElements) {
    schedule.items = kNearElements / 8 / schedule.vector;
    schedule.variant = row_variants::kSplit;
  }
  return schedule;
}

Schedule tune_rows_of_runs(Processor processor, DType dtype, int64_t rows, int64_t cols) {
  constexpr int64_t kThreads = 256;
  if (processor == Processor::cpu) {
    const bool streams = cols % kCpuLanes == 0 && outgrows_cache(dtype, rows * cols);
    return {.vector = kCpuLanes, .items = 1024, .streaming = streams ? 1 : 0};
  }
  const int64_t lanes = aligned_lanes(dtype, cols);
  const int64_t threads = std::min(next_power_of_two(ceil_div(cols, lanes)), kThreads);
  return {.threads = {threads, std::min(kThreads / threads, next_power_of_two(rows))},
          .vector = lanes};
}

std::vector<Variant> shared_row_variants(std::vector<Knob> knobs) {
  Variant stream{.name = row_variants::kStream, .knobs = knobs};
  knobs.push_back({"items", {1, 2, 3, 4}});
  Variant split{.name = row_variants::kSplit,
                .knobs = knobs,
                .listed = {split_on_gpu(256, 4)},
                .merges_parts = true};
  stream.knobs.push_back(fetching_ahead_or_not());
  split.knobs.push_back(fetching_ahead_or_not());
  std::erase_if(split.knobs, [](const Knob& knob) { return knob.name == "threads_y"; });
  return {std::move(stream),
          {.name = row_variants::kRegisters,
           .knobs = std::move(knobs),
           .tile_axis = "cols",
           .made_for = Processor::gpu},
          std::move(split)};
}

int64_t row_sum_depth(const Schedule& schedule, const Sizes& sizes) {
  const int64_t cols = sizes.at("cols");
  if (schedule.variant == row_variants::kPointwise) return cols;
  const auto of_block = [&](int64_t terms, int64_t lanes) {
    // A lone thread takes a row's end in narrower vectors.
    const int64_t at_end = schedule.threads.count() == 1 ? (lanes - 1) / kCpuLanes : 0;
    return ceil_div(terms, schedule.threads.x * lanes) + at_end + ceil_log2(lanes) +
           ceil_log2(schedule.threads.x);
  };
  if (schedule.variant != row_variants::kSplit) return of_block(cols, schedule.vector);
  // The step between is the rebase.
  return of_block(schedule.tile(), schedule.vector) + 1 +
         of_block(ceil_div(cols, schedule.tile()), 1);
}

}  // namespace assay
