#include <algorithm>

#include "core/base/util/integer.h"
#include "core/catalog/families.h"
#include "core/catalog/row.h"

namespace assay {
namespace {

using Formula = void (*)(Row&, const Operands&);

// The reciprocal need not wait for the sum.
Float mean(const Row& row, const Float& sum) { return sum * (1 / to_f32(row.length())); }

Term squared(Term x) {
  return [x = std::move(x)](const Chunk& c) {
    const Float value = x(c);
    return value * value;
  };
}

Float inverse_rms(const Row& row, const Operands& a, const Float& sum_of_squares) {
  return rsqrt(mean(row, sum_of_squares) + a.scalar("eps"));
}

Term minus(Term x, const Float& shift) {
  return [x = std::move(x), shift](const Chunk& c) { return x(c) - shift; };
}

Term times(Term x, const Float& factor) {
  return [x = std::move(x), factor](const Chunk& c) { return x(c) * factor; };
}

void softmax(Row& row, const Operands& a) {
  const Term x = row.load(a.floats("src"));
  const Float peak = row.peak(x);
  const Term weight = row.keep([&](const Chunk& c) { return exp(x(c) - peak); });
  row.store(times(weight, 1 / row.sum_of_exponentials(weight, peak)));
}

void log_softmax(Row& row, const Operands& a) {
  const Term x = row.load(a.floats("src"));
  const Float peak = row.peak(x);
  const Term shifted = minus(x, peak);
  const Float total =
      row.sum_of_exponentials([&](const Chunk& c) { return exp(shifted(c)); }, peak);
  row.store(minus(shifted, log(total)));
}

void rmsnorm(Row& row, const Operands& a) {
  const Term x = row.load(a.floats("src"));
  const Term normal = times(x, inverse_rms(row, a, row.reduce(kSum, squared(x))));
  const Term scale = row.load_columns(a.floats("scale"));
  row.store([&](const Chunk& c) { return normal(c) * scale(c); });
}

Term standardized(Row& row, const Operands& a) {
  const Term x = row.load(a.floats("src"));
  const Float centre = mean(row, row.reduce(kSum, x));
  const Term centred = minus(x, centre);
  const Float spread = row.sum_about(squared(centred), [&](const Part& part) {
    const Float shift = part.earlier / part.length - centre;
    return fma(shift * shift, part.length, part.total);
  });
  return times(centred, inverse_rms(row, a, spread));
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
  Schedule schedule = tune_rows_for_cpu(dtype, sizes, true);
  if (has_costly_term &&
      cols + kCapacityStep <= device_limits::kSharedBytes / size_of(DType::f32)) {
    // Checks pay for all of it in each row, used or not.
    schedule.capacity = cols > kCapacityStep ? round_up(cols, kCapacityStep)
                                             : next_power_of_two(std::max(cols, kCpuLanes));
    schedule.variant = row_variants::kStaged;
  }
  return schedule;
}

Family family(std::string op, Formula formula, bool has_costly_term = false) {
  const std::vector<Knob> shapes{block_widths(), block_heights(), vector_widths(),
                                 streaming_or_not()};
  std::vector<Variant> variants = shared_row_variants(shapes);
  variants.insert(variants.begin(), {.name = row_variants::kPointwise,
                                     .knobs = find_named(variants, row_variants::kRegisters)->knobs,
                                     .reread_axis = "cols"});
  if (has_costly_term) {
    variants.push_back({.name = row_variants::kStaged, .knobs = shapes, .capacity_axis = "cols"});
    variants.back().knobs.push_back({"capacity", {7, 100, 1024, 4097, 6000}});
    variants.back().knobs.push_back(fetching_ahead_or_not());
  }
  const auto tune = [=](Processor processor, DType dtype, const Sizes& sizes) {
    return processor == Processor::gpu ? tune_rows_for_gpu(dtype, sizes)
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
