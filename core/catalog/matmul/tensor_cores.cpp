// Halves on tensor cores. A warp holds `items` × `vector` tiles of 16 × 8 sums.

#include "core/base/util/integer.h"
#include "core/catalog/matmul/pipeline.h"
#include "core/kernel/fragments.h"

namespace assay::matmul {
namespace {

using fragments::kColumns;
using fragments::kDepth;
using fragments::kRows;

/// The halves in one copy, and in one row of LoadMatrices.
constexpr int kRun = 8;

Method::Tile tensor_tile(const Schedule& schedule) {
  return {schedule.threads.y * kRows * schedule.items,
          schedule.threads.x / kWarpSize * kColumns * schedule.vector};
}

/// The runs of each row are permuted, so that those of one column in 8 rows lie in different banks.
SliceLayout swizzled(int64_t height, int64_t width) {
  constexpr int64_t kRunsOverBanks = 8;
  const int64_t runs = std::min(width / kRun, kRunsOverBanks);
  return {{height, width}, height * width, kRun, [=](const Int& row, const Int& column) {
            const Int key = (row >> ceil_log2(kRunsOverBanks / runs)) & (runs - 1);
            return row * width + (column ^ (key * kRun));
          }};
}

void multiply_on_tensor_cores(const Product& p) {
  Builder& k = p.k;
  const Schedule& schedule = k.schedule();
  check_pipeline(schedule, {.threads = {kWarpSize}, .vector = 2, .capacity = kDepth, .stages = 2});
  const Method::Tile tile = tensor_tile(schedule);
  const Ring lhs(k, "lhs_ring", p.lhs, swizzled(tile.height, schedule.capacity));
  const Ring rhs(k, "rhs_ring", p.rhs, swizzled(schedule.capacity, tile.width));

  const Int lane = to_i64(k.thread_id() & (kWarpSize - 1));
  const Int warp_top = to_i64(k.thread_id(Dim::y)) * (kRows * schedule.items);
  const Int warp_left = to_i64(k.thread_id() >> 5) * (kColumns * schedule.vector);

  // Each load takes a square of 16: one fragment of lhs, or two of rhs.
  const Int down = lane & 15;
  const Int across = (lane >> 4) * kRun;
  const auto load = [&](const Int& stage, const Int& step) {
    Values all;
    const auto add_square = [&](const Ring& ring, const Int& top, const Int& left) {
      const Int row = top + down;
      all.push_back(k.emit(ir::LoadMatrices{ring.buffer().ref(), &ring == &rhs},
                           {ring.place(stage, row, left + across)},
                           {ring.buffer().dtype(), fragments::kLeftLanes}));
    };
    const Int depth = step * kDepth;
    for (int64_t i = 0; i < schedule.items; ++i) add_square(lhs, warp_top + i * kRows, depth);
    for (int64_t j = 0; j < schedule.vector; j += 2)
      add_square(rhs, depth, warp_left + j * kColumns);
    return all;
  };
  const auto multiply = [&](const Values& all, Values sums) {
    for (int j = 0; j < schedule.vector; ++j) {
      const Value right = slice(all[schedule.items + j / 2], j % 2 * fragments::kRightLanes,
                                fragments::kRightLanes);
      for (int64_t i = 0; i < schedule.items; ++i) {
        Value& sum = sums[i * schedule.vector + j];
        sum = k.emit(ir::Mma{}, {all[i], right, sum}, sum.type());
      }
    }
    return sums;
  };
  const auto runs_of = [&](int64_t which, const Float& sum) {
    std::vector<SumRun> pairs;
    for (const int first : {0, 2})
      pairs.push_back({which / schedule.vector * kRows + fragments::row_of_sum(0, first),
                       which % schedule.vector * kColumns, slice(sum, first, 2)});
    return pairs;
  };
  run_pipeline(p, {lhs, rhs, schedule.capacity / kDepth,
                   Values(schedule.items * schedule.vector, k.f32(0, fragments::kSumLanes)), load,
                   multiply, warp_top + fragments::row_of_sum(lane, 0),
                   warp_left + fragments::column_of_sum(lane, 0), runs_of});
}

}  // namespace

Method on_tensor_cores() { return {tensor_tile, multiply_on_tensor_cores, 1.0 / 32}; }

}  // namespace assay::matmul
