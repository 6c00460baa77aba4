// The schedules that row-wise families share.

#include <algorithm>

#include "core/base/integer.h"
#include "core/catalog/row.h"

namespace assay {
namespace {

constexpr int64_t kElementsPerThread = 16;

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

Schedule tune_rows_for_gpu(DType dtype, int64_t cols) {
  const int64_t lanes = gpu_lanes(dtype);
  if (cols > kElementsPerThread * device_limits::kThreads) return streamed_on_gpu(lanes);
  const Dim3 block = row_block_on_gpu(cols);
  return {.threads = block,
          .vector = lanes,
          .items = std::max<int64_t>(1, ceil_div(cols, block.x * lanes)),
          .variant = row_variants::kRegisters};
}

Schedule tune_rows_of_runs(Processor processor, DType dtype, int64_t rows, int64_t cols) {
  constexpr int64_t kThreads = 256;
  if (processor == Processor::cpu) {
    const bool streams = cols % kCpuLanes == 0 && outgrows_cache(dtype, rows * cols);
    return {.vector = kCpuLanes, .items = 1024, .streaming = streams ? 1 : 0};
  }
  const int64_t lanes = gpu_lanes(dtype);
  const int64_t threads = std::min(next_power_of_two(ceil_div(cols, lanes)), kThreads);
  return {.threads = {threads, std::min(kThreads / threads, next_power_of_two(rows))},
          .vector = lanes};
}

std::vector<Variant> shared_row_variants(std::vector<Knob> knobs) {
  Variant stream{.name = row_variants::kStream, .knobs = knobs, .listed = {streamed_on_gpu(4)}};
  knobs.push_back({"items", {1, 2, 3, 4}});
  return {std::move(stream),
          {.name = row_variants::kRegisters, .knobs = std::move(knobs), .tile_axis = "cols"}};
}

int64_t row_sum_depth(const Schedule& schedule, const Sizes& sizes) {
  const int64_t cols = sizes.at("cols");
  if (schedule.variant == row_variants::kPointwise) return cols;
  return ceil_div(cols, schedule.threads.x * schedule.vector) + ceil_log2(schedule.vector) +
         ceil_log2(schedule.threads.x);
}

}  // namespace assay
