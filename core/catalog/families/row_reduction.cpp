#include <cmath>

#include "core/catalog/families.h"
#include "core/catalog/row.h"

namespace assay {
namespace {

using RowResult = std::function<Float(Builder&, Row&, const Operands&)>;

RowResult total_by(const Reduction& reduction) {
  // A row of NaN gives the identity under every schedule, which programs rely on for their init.
  return [=](Builder& k, Row& row, const Operands& a) {
    return reduction(row.reduce(reduction, row.load(a.floats("src"))), k.f32(reduction.identity));
  };
}

Float cross_entropy(Builder& k, Row& row, const Operands& a) {
  const Buffer<Float>& logits = a.floats("logits");
  const Int cols = a.axis("cols").extent;
  const Int target = to_i64(a.integers("targets").load(row.place()));
  const Bool is_class = (target >= 0) & (target < cols) & *row.place().mask;
  const Float picked = logits.load({row.place().first * cols + target, 1, false, is_class});

  const Term x = row.load(logits);
  const Float peak = row.peak(x);
  const Float total =
      row.sum_of_exponentials([&](const Chunk& c) { return exp(x(c) - peak); }, peak);
  return select(is_class, log(total) - (picked - peak), k.f32(NAN));
}

Schedule tune_reduction(Processor processor, DType dtype, const Sizes& sizes) {
  if (processor == Processor::gpu) return tune_rows_for_gpu(dtype, sizes, true);
  return tune_rows_for_cpu(dtype, sizes, false);
}

Family reduction_family(const std::string& op, const RowResult& formula) {
  const auto body = [=](Builder& k, const Operands& a) {
    for_each_row(k, a, [&](Row& row) {
      const Float result = formula(k, row, a);
      k.guard(k.thread_id() == 0, [&] { a.floats("dst").store(row.place(), result); });
    });
  };
  return {.op = op,
          .category = "reduction",
          .operation = op,
          .variants = shared_row_variants({block_widths(), block_heights(), vector_widths()}),
          .body = body,
          .tune = tune_reduction,
          .sum_depth = row_sum_depth,
          .typical_sizes = {{"rows", 16384}, {"cols", 4096}}};
}

}  // namespace

std::vector<Family> row_reduction_families() {
  return {reduction_family("row_sum", total_by(kSum)), reduction_family("row_max", total_by(kMax)),
          reduction_family("row_min", total_by(kMin)),
          reduction_family("cross_entropy", cross_entropy)};
}

}  // namespace assay
