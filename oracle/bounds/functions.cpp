#include "oracle/bounds/functions.h"

#include <numbers>

#include "oracle/error_model.h"

namespace assay::oracle {
namespace {

constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();

/// `formula` is a generic lambda, which gives both precisions.
template <class Formula>
constexpr Function row(Formula formula, double (*swing)(double, double, double), double units,
                       double ulps, double log_base = 0) {
  return {formula, formula, swing, units, ulps, log_base};
}

double rigid(double /*x*/, double r, double /*y*/) { return r; }

// exp(r) - 1 is at most r (1 + r) for r up to 1.
double of_exp(double x, double r, double y) {
  if (r <= 0.5) return y * r * (1 + r);
  return x + r < -200 ? 0x1p-200 : kUnknown;
}

double of_log(double x, double r, double /*y*/) { return 8 * r <= x ? r / (x - r) : kUnknown; }

// This serves sqrt and its reciprocal alike.
double of_root(double x, double r, double y) { return y * of_log(x, r, y) / 2; }

double of_tanh(double x, double r, double y) {
  if (r <= 0.25) return r * (1 - y * y + 0x1p-50) * (1 + 3 * r);
  return std::abs(x) - r > 20 ? 0x1p-56 : kUnknown;
}

double of_wave(double /*x*/, double r, double y) {
  return r <= 0.25 ? r * (std::sqrt(1 - y * y + 0x1p-50) + r) : kUnknown;
}

double of_tan(double /*x*/, double r, double y) {
  return 8 * r * (1 + std::abs(y)) <= 1 ? 1.2 * r * (1 + y * y) : kUnknown;
}

double of_erf(double x, double r, double /*y*/) {
  const double nearest = std::max(std::abs(x) - r, 0.0);
  if (r > 0.25 && nearest < 6) return kUnknown;
  return r * 2 * std::numbers::inv_sqrtpi * std::exp(-nearest * nearest);
}

double of_round(double x, double r, double /*y*/) {
  return std::nearbyint(x - r) == std::nearbyint(x + r) ? 0 : kUnknown;
}

double of_floor(double x, double r, double /*y*/) {
  return std::floor(x - r) == std::floor(x + r) ? 0 : kUnknown;
}

double of_exp2(double x, double r, double y) {
  return of_exp(x * std::numbers::ln2, r * std::numbers::ln2, y);
}

double of_expm1(double x, double r, double y) { return of_exp(x, r, y + 1 + 0x1p-52); }
double of_log1p(double x, double r, double y) { return of_log(1 + x, r, y); }

}  // namespace

const Function& function_of(tensor::Unary::Op op) {
  // In the order of Unary::Op. log may be log2 and a product, and rsqrt a root and a division.
  static constexpr std::array<Function, tensor::Unary::kNames.names.size()> kAll{
      row([](auto x) { return -x; }, rigid, 0, 0),
      row([](auto x) { return std::abs(x); }, rigid, 0, 0),
      row([](auto x) { return std::exp(x); }, of_exp, kFunction, 2, 1),
      row([](auto x) { return std::log(x); }, of_log, kFunction + 2, 2),
      row([](auto x) { return std::sqrt(x); }, of_root, kFunction, 0),
      row([](auto x) { return std::tanh(x); }, of_tanh, kFunction, 2),
      row([](auto x) { return std::sin(x); }, of_wave, kFunction, 2),
      row([](auto x) { return std::cos(x); }, of_wave, kFunction, 2),
      row([](auto x) { return std::tan(x); }, of_tan, kCoarseFunction, 4),
      row([](auto x) { return std::erf(x); }, of_erf, kFunction, 2),
      row([](auto x) { return 1 / std::sqrt(x); }, of_root, 2 * kFunction, 2),
      row([](auto x) { return std::exp2(x); }, of_exp2, kFunction, 2, std::numbers::ln2),
      row([](auto x) { return std::expm1(x); }, of_expm1, kFunction, 2),
      row([](auto x) { return std::log1p(x); }, of_log1p, kFunction, 2),
      row([](auto x) { return std::nearbyint(x); }, of_round, 0, 0),
      row([](auto x) { return std::floor(x); }, of_floor, 0, 0)};
  static_assert(kAll.back().exact != nullptr, "every function needs a row");
  return kAll.at(op);
}

}  // namespace assay::oracle
