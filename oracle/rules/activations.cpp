#include <numbers>

#include "oracle/rules/rules.h"

namespace assay::oracle {
namespace {

/// Past this, exp gives 0 or infinity however its argument was rounded.
constexpr double kExpRange = 200;
/// The sum 1 + e, a quotient and the product with x.
constexpr double kGateUnits = 1 + kQuotient;

/// A result, and what overflow or an undefined formula can give besides.
struct Activation {
  Ball ball;
  std::optional<double> special;
};

double gate_underflow(const ErrorModel& model, double x) {
  return model.underflow * (kGateUnits + 2 * kFunction * std::min(std::abs(x), kExpRange));
}

/// x / (1 + exp(-t)), where t arrives with an error of `t_units`.
Activation gated(const ErrorModel& model, double x, double t, double t_units) {
  if (x == -kInfinity) return {{0}, NAN};
  if (!std::isfinite(x)) return {{x}};
  const double reach = std::min(std::abs(t), kExpRange);
  const double decay = reach == kExpRange ? 0 : std::exp(-reach);
  const double open = (t < 0 ? decay : 1) / (1 + decay);
  const double closed = (t < 0 ? 1 : decay) / (1 + decay);
  const double exp_units = kFunction + (t_units + model.exp_slope) * reach;
  // The gate passes on only the share `closed` of the exponential's relative error.
  Activation result{{x * open, 0, std::abs(x)}};
  result.ball.radius = std::abs(x * open) * gamma(kGateUnits + closed * gamma(exp_units) / kU) +
                       gate_underflow(model, x);
  if (t < 0 && decay * kLargest <= 1 + gamma(exp_units)) result.special = 0;
  return result;
}

Activation silu(const ErrorModel& model, double x) { return gated(model, x, x, 0); }

/// Adds what a kernel loses if it forms the gate as 1 plus a number near -1. From `saturated` on,
/// that number is exactly 1 or -1.
Activation with_cancellation(Activation result, double x, double t, double saturated,
                             double units) {
  if (!std::isfinite(x)) return result;
  if (t < -saturated) {
    result.special = 0;
  } else if (t < saturated) {
    result.ball.radius += units * kU * std::abs(x);
  } else if (2 * x > kLargest) {
    result.special = kInfinity;
  }
  return result;
}

// (1 + tanh(t / 2)) / 2 is the same gate. A kernel may use either form.
Activation gelu(const ErrorModel& model, double x) {
  // Two constants, two products and a sum, and a cube that may come from a 4 ULP pow.
  constexpr double kArgumentUnits = 5 + kCoarseFunction;
  // Here the true tanh is nearer to 1 than 2^-56.
  constexpr double kSaturated = 40;
  const double t = 2 * 0.7978845608028654 * (x + 0.044715 * x * x * x);
  return with_cancellation(gated(model, x, t, kArgumentUnits), x, t, kSaturated,
                           std::max(kGateUnits, (model.tanh_units + 1) / 2));
}

// The form with erfc has a relative error, which its argument's rounding raises by up to x² units.
Activation gelu_erf(const ErrorModel& model, double x) {
  constexpr double kSaturated = 9;
  if (!std::isfinite(x)) return gated(model, x, x, 0);
  const double value = x * std::erfc(-x / std::numbers::sqrt2) / 2;
  const double units = kCoarseFunction + 2 + 2 * std::min(x < 0 ? x * x : 1, 2 * kExpRange);
  return with_cancellation(
      {{value, std::abs(value) * gamma(units) + gate_underflow(model, x), std::abs(x)}}, x, x,
      kSaturated, kGateUnits);
}

template <Activation (*Formula)(const ErrorModel&, double)>
BoundsTensor each(const RuleCall& call) {
  const BoundsTensor& x = call.operands[0];
  return BoundsTensor::derived(
      x.size(), {x, x}, [x, model = call.step.math.model()](const Positions& wanted) {
        Tile tile = x.read(wanted);
        for (int64_t i = 0; i < tile.size(); ++i) {
          const auto [ball, special] = Formula(model, tile[i].value);
          // A zero that lies within the ball needs no place of its own.
          if (!special || (*special == 0 && ball.radius >= std::abs(ball.value))) {
            tile.set(i, ball);
            continue;
          }
          Bounds either = ball.bounds();
          either.allow(*special);
          tile.set(i, either);
        }
        return tile;
      });
}

}  // namespace

std::vector<Rule> activation_rules() {
  return {{"silu", each<silu>}, {"gelu", each<gelu>}, {"gelu_erf", each<gelu_erf>}};
}

}  // namespace assay::oracle
