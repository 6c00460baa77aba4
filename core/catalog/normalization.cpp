#include <algorithm>

#include "core/base/integer.h"
#include "core/catalog/row.h"

namespace assay {
namespace {

using Formula = void (*)(Row&, const Operands&);

Float mean(Row& row, const Operands& a, const Term& term) {
  return row.reduce(kSum, term) / to_f32(a.axis("cols").extent);
}

/// 1 / sqrt(mean(x^2) + eps)
Float inverse_rms(Row& row, const Operands& a, const Term& x) {
  const Term square = [&](const Chunk& c) {
    const Float value = x(c);
    return value * value;
  };
  return rsqrt(mean(row, a, square) + a.scalar("eps"));
}

Term minus(Term x, const Float& shift) {
  return [x = std::move(x), shift](const Chunk& c) { return x(c) - shift; };
}

Term times(Term x, const Float& factor) {
  return [x = std::move(x), factor](const Chunk& c) { return x(c) * factor; };
}

Term below_peak(Row& row, const Operands& a) {
  const Term x = row.load(a.floats("src"));
  return minus(x, row.reduce(kMax, x));
}

void softmax(Row& row, const Operands& a) {
  const Term shifted = below_peak(row, a);
  const Term weight = row.keep([&](const Chunk& c) { return exp(shifted(c)); });
  row.store(times(weight, 1 / row.reduce(kSum, weight)));
}

void log_softmax(Row& row, const Operands& a) {
  const Term shifted = below_peak(row, a);
  const Float total = row.reduce(kSum, [&](const Chunk& c) { return exp(shifted(c)); });
  row.store(minus(shifted, log(total)));
}

void rmsnorm(Row& row, const Operands& a) {
  const Term x = row.load(a.floats("src"));
  const Term normal = times(x, inverse_rms(row, a, x));
  const Term scale = row.load_columns(a.floats("scale"));
  row.store([&](const Chunk& c) { return normal(c) * scale(c); });
}

Term standardized(Row& row, const Operands& a) {
  const Term x = row.load(a.floats("src"));
  const Term centred = minus(x, mean(row, a, x));
  return times(centred, inverse_rms(row, a, centred));
}

void layernorm(Row& row, const Operands& a) { row.store(standardized(row, a)); }

void layernorm_affine(Row& row, const Operands& a) {
  const Term normal = standardized(row, a);
  const Term scale = row.load_columns(a.floats("scale"));
  const Term bias = row.load_columns(a.floats("bias"));
  row.store([&](const Chunk& c) { return fma(normal(c), scale(c), bias(c)); });
}

Schedule tune_for_cpu(DType dtype, const Sizes& sizes, bool has_costly_term) {
  constexpr int64_t kCapacityStep = 4096;
  const int64_t cols = sizes.at("cols");
  const bool streams = cols % kCpuLanes == 0 && outgrows_cache(dtype, sizes.at("rows") * cols);
  Schedule schedule{
      .vector = kCpuLanes, .streaming = streams ? 1 : 0, .variant = row_variants::kStream};
  if (has_costly_term &&
      cols + kCapacityStep <= device_limits::kSharedBytes / size_of(DType::f32)) {
    schedule.capacity = round_up(std::max<int64_t>(cols, 1), kCapacityStep);
    schedule.variant = row_variants::kStaged;
  }
  return schedule;
}

Family family(std::string op, Formula formula, bool has_costly_term = false) {
  const std::vector<Knob> shapes{block_widths(), block_heights(), vector_widths(),
                                 streaming_or_not()};
  std::vector<Variant> variants = shared_row_variants(shapes);
  variants.insert(
      variants.begin(),
      {.name = row_variants::kPointwise, .knobs = variants.back().knobs, .reread_axis = "cols"});
  if (has_costly_term) {
    variants.push_back({.name = row_variants::kStaged, .knobs = shapes, .capacity_axis = "cols"});
    variants.back().knobs.push_back({"capacity", {7, 100, 1024, 4097, 6000}});
  }
  const auto tune = [=](Processor processor, DType dtype, const Sizes& sizes) {
    return processor == Processor::gpu ? tune_rows_for_gpu(dtype, sizes.at("cols"))
                                       : tune_for_cpu(dtype, sizes, has_costly_term);
  };
  return {
      .op = op,
      .category = "normalization",
      .operation = std::move(op),
      .variants = std::move(variants),
      .body = [=](Builder& k,
                  const Operands& a) { for_each_row(k, a, [&](Row& row) { formula(row, a); }); },
      .tune = tune,
      .sum_depth = row_sum_depth,
      .has_two_pass_variance = true,
      .typical_sizes = {{"rows", 16384}, {"cols", 4096}}};
}

}  // namespace

std::vector<Family> normalization_families() {
  return {family("softmax", softmax, true), family("log_softmax", log_softmax),
          family("rmsnorm", rmsnorm), family("layernorm", layernorm),
          family("layernorm_affine", layernorm_affine)};
}

}  // namespace assay
