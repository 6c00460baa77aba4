#include "core/catalog/families.h"

#include "core/base/error.h"
#include "core/base/util/integer.h"
#include "core/catalog/matmul/product.h"

namespace assay {
namespace {

constexpr const char* kUnshared = "direct";
constexpr const char* kTiled = "tiled";
constexpr const char* kPacked = "packed";
constexpr const char* kPipelined = "pipelined";
constexpr const char* kTensor = "tensor";

const matmul::Method& method_of(const Schedule& schedule) {
  static const Named<matmul::Method> methods{{kUnshared, matmul::direct()},
                                             {kTiled, matmul::tiled()},
                                             {kPacked, matmul::packed()},
                                             {kPipelined, matmul::pipelined()},
                                             {kTensor, matmul::on_tensor_cores()}};
  return methods.at(schedule.variant.empty() ? kUnshared : schedule.variant);
}

void multiply_tiles(Builder& k, const Operands& a) {
  if (k.block_shape().z != 1) throw BuildError("tiles need a 1-D or 2-D block");
  const matmul::Method& method = method_of(k.schedule());
  const matmul::Method::Tile tile = method.tile(k.schedule());
  if (tile.width == 0) throw BuildError("threads_x must be at least {}", kWarpSize);
  k.for_each_tile(Dim::z, a.axis("batch"), 1, [&](const Int& batch) {
    const auto matrix = [&](const char* name, const char* rows, const char* cols) {
      const Int& height = a.axis(rows).extent;
      const Int& width = a.axis(cols).extent;
      return matmul::Matrix{a.floats(name), batch * height * width, height, width};
    };
    // Blocks that run together then share their columns of rhs, which stay in the cache.
    k.for_each_tile(Dim::y, a.axis("n"), tile.width, [&](const Int& left) {
      k.for_each_tile(Dim::x, a.axis("m"), tile.height, [&](const Int& top) {
        method.multiply({k, a, matrix("dst", "m", "n"), matrix("lhs", "m", "k"),
                         matrix("rhs", "k", "n"), top, left});
      });
    });
  });
}

/// Six rows of sums fill all but a few registers: 32 of 16 lanes, or 16 of 8.
Schedule packed_for(bool has_avx512) {
  return {.vector = has_avx512 ? 4 * kCpuLanes : kCpuLanes,
          .items = 6,
          .capacity = has_avx512 ? 128 : 256,
          .strips = 43,
          .variant = kPacked};
}

Schedule tiled_with(int64_t side) {
  return {.threads = {16, 16}, .vector = side, .items = side, .capacity = 16, .variant = kTiled};
}

/// Large tiles reuse more, but only large products have enough of them to fill a GPU. So this gives
/// the first that does, or else the last.
Schedule first_that_fills(const std::vector<Schedule>& schedules, const Sizes& sizes) {
  for (const Schedule& schedule : schedules) {
    const auto [height, width] = method_of(schedule).tile(schedule);
    const double tiles = static_cast<double>(ceil_div(sizes.at("m"), height)) *
                         static_cast<double>(ceil_div(sizes.at("n"), width)) *
                         static_cast<double>(sizes.at("batch"));
    const bool is_mostly_used = 2 * sizes.at("m") > height && 2 * sizes.at("n") > width;
    // Blocks of under four warps share out a multiprocessor's schedulers badly, unless it has many.
    const int64_t warps = schedule.threads.count() / kWarpSize;
    const int64_t enough = device_limits::kProcessors * (warps < 4 ? 8 / warps : 1);
    if (is_mostly_used && tiles >= 0.9 * static_cast<double>(enough)) return schedule;
  }
  return schedules.back();
}

Schedule tune_without_tensor_cores(const Sizes& sizes) {
  return first_that_fills({tiled_with(8), tiled_with(2)}, sizes);
}

Schedule tune_matmul(Processor processor, DType dtype, const Sizes& sizes) {
  if (processor == Processor::cpu) return packed_for(has_avx512());
  const auto shaped = [&](Dim3 warps, int64_t vector, int64_t items, int64_t capacity,
                          int64_t stages) {
    return Schedule{.threads = {warps.x * kWarpSize, warps.y},
                    .vector = vector,
                    .items = items,
                    .capacity = capacity,
                    .stages = stages,
                    .variant = is_half(dtype) ? kTensor : kPipelined};
  };
  if (is_half(dtype))
    return first_that_fills({shaped({2, 4}, 8, 4, 64, 3), shaped({2, 2}, 8, 4, 64, 3),
                             shaped({2, 2}, 4, 2, 64, 4), shaped({2, 2}, 2, 1, 64, 4)},
                            sizes);
  return first_that_fills({shaped({2, 1}, 8, 16, 16, 4), shaped({2, 2}, 8, 16, 16, 2),
                           shaped({2, 2}, 4, 8, 16, 4), shaped({1, 2}, 4, 4, 16, 4)},
                          sizes);
}

double matmul_work(const Schedule& schedule, const Sizes& sizes) {
  const auto padded = [&](const char* size, int64_t tile) {
    return static_cast<double>(round_up(sizes.at(size), std::max<int64_t>(tile, 1)));
  };
  const matmul::Method& method = method_of(schedule);
  const auto [height, width] = method.tile(schedule);
  // Packing pads neither the rows nor the sum.
  const bool pads = schedule.variant != kPacked;
  return padded("batch", 1) * padded("m", pads ? height : schedule.items) * padded("n", width) *
         (padded("k", pads ? schedule.capacity : 1) * method.cost + 1);
}

std::vector<Variant> matmul_variants() {
  const std::vector<Knob> tiles{{"threads_x", {1, 2, 3, 8, 16, 33}},
                                {"threads_y", {1, 2, 3, 8, 16}},
                                {"vector", {1, 2, 4, 8}},
                                {"items", {1, 2, 3, 4}}};
  std::vector<Knob> slices = tiles;
  slices.push_back({"capacity", {1, 3, 8, 16, 33}});
  const Knob warps_across{"threads_x", {32, 64}};
  const Knob warps_down{"threads_y", {1, 2, 4}};
  const Knob stages{"stages", {2, 3, 4}};
  return {{kUnshared, tiles},
          {.name = kTiled, .knobs = slices, .listed = {tiled_with(8)}, .made_for = Processor::gpu},
          {.name = kPacked,
           .knobs = {vector_widths(),
                     {"items", {1, 2, 3, 6}},
                     {"capacity", {1, 3, 16, 33}},
                     {"strips", {1, 2, 5}}},
           .listed = {packed_for(true), packed_for(false)},
           .made_for = Processor::cpu},
          {.name = kPipelined,
           .knobs = {warps_across,
                     warps_down,
                     {"vector", {4, 8}},
                     {"items", {4, 8}},
                     {"capacity", {1, 2, 4, 8}},
                     stages},
           .dtypes = {DType::f32},
           .made_for = Processor::gpu},
          {.name = kTensor,
           .knobs = {warps_across,
                     warps_down,
                     {"vector", {2, 4}},
                     {"items", {1, 2}},
                     {"capacity", {16, 32, 64}},
                     stages},
           .dtypes = {DType::f16, DType::bf16},
           .made_for = Processor::gpu,
           .uses_tensor_cores = true}};
}

}  // namespace

std::vector<Family> matmul_families() {
  return {Family{.op = "matmul",
                 .category = "contraction",
                 .operation = "matmul",
                 .variants = matmul_variants(),
                 .body = multiply_tiles,
                 .tune = tune_matmul,
                 .tune_without_tensor_cores = tune_without_tensor_cores,
                 .sum_depth = [](const Schedule&, const Sizes& sizes) { return sizes.at("k"); },
                 .work = matmul_work,
                 .typical_sizes = {{"m", 4096}, {"n", 4096}, {"k", 4096}, {"batch", 1}}}};
}

}  // namespace assay
