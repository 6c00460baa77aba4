#include "core/base/error.h"
#include "core/base/util/integer.h"
#include "core/catalog/families.h"

namespace assay {
namespace {

int64_t side_of(const Schedule& schedule) { return schedule.threads.x * schedule.vector; }

// A square tile passes through shared memory, so that both matrices are crossed along their rows.
void transpose(Builder& k, const Operands& a) {
  if (k.block_shape().z != 1) throw BuildError("tiles need a 1-D or 2-D block");
  const Axis& rows = a.axis("rows");
  const Axis& cols = a.axis("cols");
  const int64_t side = side_of(k.schedule());
  // The odd pitch spreads a column over all banks.
  const int64_t pitch = side | 1;
  const auto tile = k.shared<Float>("tile", DType::f32, side * pitch);
  const Int across = to_i64(k.thread_id()) * k.schedule().vector;
  const Int down = to_i64(k.thread_id(Dim::y));

  // Visits this thread's runs of the tile that starts at (y, x) in a height × width matrix.
  const auto for_each_run = [&](const Int& y, const Int& height, const Int& x, const Int& width,
                                const std::function<void(const Int&, const Index&)>& body) {
    k.at_run(x + across, width, k.vectors_aligned(width), [&](const Index& run) {
      k.loop({down, min(height - y, side), k.block_shape().y},
             [&](const Int& line) { body(line, (y + line) * width + run); });
    });
  };
  const auto in_tile = [&](const Int& first, const Index& run) {
    return Index(first, run.lanes, false, run.mask);
  };

  k.for_each_tile(Dim::x, cols, side, [&](const Int& left) {
    k.for_each_tile(Dim::y, rows, side, [&](const Int& top) {
      for_each_run(top, rows.extent, left, cols.extent, [&](const Int& line, const Index& run) {
        tile.store(in_tile(line * pitch + across, run), a.floats("src").load(run));
      });
      k.barrier();
      for_each_run(left, cols.extent, top, rows.extent, [&](const Int& line, const Index& run) {
        a.floats("dst").store(run, Float(from_lanes(run.lanes, [&](int lane) {
                                return tile.load(run.lane(lane, (across + lane) * pitch + line));
                              })));
      });
      k.barrier();
    });
  });
}

Schedule tune_transpose(Processor processor, DType dtype, const Sizes& /*sizes*/) {
  if (processor == Processor::cpu) return {.vector = 2 * kCpuLanes};
  return {.threads = {64 / gpu_lanes(dtype), 16}, .vector = gpu_lanes(dtype)};
}

double transpose_work(const Schedule& schedule, const Sizes& sizes) {
  const int64_t side = side_of(schedule);
  const int64_t for_a_tile = side * round_up(side, schedule.threads.y);
  return static_cast<double>(ceil_div(sizes.at("rows"), side)) *
         static_cast<double>(ceil_div(sizes.at("cols"), side) * for_a_tile);
}

}  // namespace

std::vector<Family> transpose_families() {
  const std::vector<Knob> knobs{
      {"threads_x", {1, 2, 3, 7, 16, 32, 33}}, block_heights(), {"vector", {1, 2, 4}}};
  return {Family{.op = "transpose",
                 .category = "layout",
                 .operation = "transpose",
                 .variants = {{"tiled", knobs}},
                 .body = transpose,
                 .tune = tune_transpose,
                 .work = transpose_work,
                 .typical_sizes = {{"rows", 16384}, {"cols", 4096}}}};
}

}  // namespace assay
