#include "oracle/reference.h"

namespace assay::oracle {
namespace {

// One rounding is the store's own, so these radii are 0 unless something may be flushed.
void add(const RowProblem& row) {
  const ErrorModel& model = row.model;
  const Array lhs = row.load("lhs");
  const Array rhs = row.load("rhs");
  const Array sum = lhs + rhs;
  row.answer_each(3 * model.flush_below, [&](int64_t i) {
    return Allowed{sum[i], model.flush_loss(lhs[i]) + model.flush_loss(rhs[i]) +
                               (std::abs(sum[i]) < 3 * model.flush_below ? model.flush_below : 0)};
  });
}

void scale(const RowProblem& row) {
  const double alpha = row.scalar("alpha");
  const Array x = row.load("src");
  const Array product = alpha * x;
  row.answer_each(0, [&](int64_t i) {
    Allowed allowed{product[i], 0, Allowed::kSignedZero};
    if (row.model.may_flush(alpha) || row.model.may_flush(x[i]) ||
        row.model.may_flush(product[i])) {
      allowed.flags |= std::isfinite(product[i]) ? Allowed::kZero : Allowed::kNan;
    }
    return allowed;
  });
}

// Fused, the product is exact. Unfused, it is off by exactly its own rounding.
void axpy(const RowProblem& row) {
  const ErrorModel& model = row.model;
  const double alpha = row.scalar("alpha");
  const Array x = row.load("x");
  const Array y = row.load("y");
  const Array product = alpha * x;
  const Array sum = product + y;
  row.answer_each(model.underflow + 3 * model.flush_below, [&](int64_t i) {
    const double rounded = round_to(DType::f32, product[i]);
    const bool may_vanish = model.may_flush(alpha) || model.may_flush(x[i]);
    Allowed allowed{sum[i]};
    if (std::isfinite(rounded)) {
      allowed.radius = may_vanish ? std::abs(product[i]) : std::abs(product[i] - rounded);
      allowed.radius += 3 * model.flush_below;
    } else if (std::isfinite(product[i])) {
      allowed.radius = model.underflow;
      allowed.flags = y[i] == -rounded ? Allowed::kNan : Allowed::infinity_like(rounded);
    } else if (may_vanish) {
      allowed.flags = Allowed::kNan;
    }
    return allowed;
  });
}

void relu(const RowProblem& row) {
  const Array x = row.load("src");
  const Array positive = (x > 0).select(x, 0);
  row.answer_each(0, [&](int64_t i) {
    if (row.propagates_nan && std::isnan(x[i])) return Allowed{x[i]};
    return Allowed{positive[i], 0,
                   static_cast<uint8_t>(row.model.may_flush(x[i]) ? Allowed::kZero : 0)};
  });
}

/// Past this, exp gives 0 or infinity however its argument was rounded.
constexpr double kExpRange = 200;

/// The sum 1 + e, a quotient and the product with x.
constexpr double kGateUnits = 1 + kQuotient;

double gate_underflow(const ErrorModel& model, double x) {
  return model.underflow * (kGateUnits + 2 * kFunction * std::min(std::abs(x), kExpRange));
}

/// x / (1 + exp(-t)), where `decay` is exp(-|t|) and t arrives with an error of `t_units`.
Allowed gated(const ErrorModel& model, double x, double t, double decay, double t_units) {
  if (x == -kInfinity) return {0, 0, Allowed::kNan};
  if (!std::isfinite(x)) return {x};
  const double reach = std::min(std::abs(t), kExpRange);
  if (reach == kExpRange) decay = 0;
  const double open = (t < 0 ? decay : 1) / (1 + decay);
  const double closed = (t < 0 ? 1 : decay) / (1 + decay);
  const double exp_units = kFunction + (t_units + model.exp_slope) * reach;
  // The gate passes on only the share `closed` of the exponential's relative error.
  Allowed allowed{x * open};
  allowed.radius = std::abs(allowed.value) * gamma(kGateUnits + closed * gamma(exp_units) / kU) +
                   gate_underflow(model, x);
  if (t < 0 && decay * kLargest <= 1 + gamma(exp_units)) allowed.flags = Allowed::kZero;
  return allowed;
}

void silu(const RowProblem& row) {
  const Array x = row.load("src");
  const Array decay = (-x.abs()).exp();
  row.answer_each(gate_underflow(row.model, kExpRange),
                  [&](int64_t i) { return gated(row.model, x[i], x[i], decay[i], 0); });
}

// (1 + tanh(t / 2)) / 2 is the same gate. A kernel may use either form.
void gelu(const RowProblem& row) {
  // Two constants, two products and a sum, and a cube that may come from a 4 ULP pow.
  constexpr double kArgumentUnits = 5 + 9;
  // Here every tanh is exactly -1, since the true value is nearer than 2^-56.
  constexpr double kSaturated = -40;
  const Array x = row.load("src");
  const Array t = 2 * 0.7978845608028654 * (x + 0.044715 * x.cube());
  const Array decay = (-t.abs()).exp();
  // What is left after 1 + tanh or 1 - 1 / (1 + exp(t)) cancels has an error in proportion to x.
  const double cancellation = kU * std::max(kGateUnits, (row.model.tanh_units + 1) / 2);
  row.answer_each(gate_underflow(row.model, kExpRange), [&](int64_t i) {
    Allowed allowed = gated(row.model, x[i], t[i], decay[i], kArgumentUnits);
    if (t[i] < kSaturated) {
      allowed.flags |= Allowed::kZero;
    } else if (t[i] < -kSaturated) {
      allowed.radius += cancellation * std::abs(x[i]);
    } else if (2 * x[i] > kLargest) {
      allowed.flags |= Allowed::kPositiveInfinity;
    }
    return allowed;
  });
}

}  // namespace

Named<Reference> elementwise_references() {
  return {{"add", add},   {"axpy", axpy}, {"scale", scale},
          {"relu", relu}, {"gelu", gelu}, {"silu", silu}};
}

}  // namespace assay::oracle
