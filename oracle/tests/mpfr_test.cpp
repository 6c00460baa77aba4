// The oracle's values against the ops' formulas, as they are written, in 512-bit arithmetic.

#include <mpfr.h>

#include <random>

#include "core/base/tests/support.h"
#include "oracle/oracle.h"
#include "oracle/tests/support.h"

namespace assay {
namespace {

class Precise {
 public:
  Precise(double number = 0) {
    mpfr_init2(&value_, 512);
    mpfr_set_d(&value_, number, MPFR_RNDN);
  }
  Precise(const Precise& other) : Precise() { *this = other; }
  Precise& operator=(const Precise& other) {
    if (this != &other) mpfr_set(&value_, &other.value_, MPFR_RNDN);
    return *this;
  }
  ~Precise() { mpfr_clear(&value_); }

  double to_double() const { return mpfr_get_d(&value_, MPFR_RNDN); }

  friend Precise operator+(const Precise& a, const Precise& b) { return apply(mpfr_add, a, b); }
  friend Precise operator-(const Precise& a, const Precise& b) { return apply(mpfr_sub, a, b); }
  friend Precise operator*(const Precise& a, const Precise& b) { return apply(mpfr_mul, a, b); }
  friend Precise operator/(const Precise& a, const Precise& b) { return apply(mpfr_div, a, b); }
  friend Precise max(const Precise& a, const Precise& b) { return apply(mpfr_max, a, b); }
  friend Precise exp(const Precise& a) { return apply(mpfr_exp, a); }
  friend Precise log(const Precise& a) { return apply(mpfr_log, a); }
  friend Precise sqrt(const Precise& a) { return apply(mpfr_sqrt, a); }
  friend Precise tanh(const Precise& a) { return apply(mpfr_tanh, a); }

 private:
  template <class Function, class... Operands>
  static Precise apply(Function function, const Operands&... operands) {
    Precise result;
    function(&result.value_, &operands.value_..., MPFR_RNDN);
    return result;
  }

  std::remove_extent_t<mpfr_t> value_{};
};

using Row = std::vector<Precise>;

/// What the formulas need to know of a row.
struct Statistics {
  Precise peak = -kInf;
  Precise exp_sum;
  Precise mean;
  Precise mean_square;
  Precise variance;

  explicit Statistics(const Row& row) {
    const auto n = static_cast<double>(row.size());
    for (const Precise& x : row) {
      peak = max(peak, x);
      mean = mean + x / n;
      mean_square = mean_square + x * x / n;
    }
    for (const Precise& x : row) {
      exp_sum = exp_sum + exp(x - peak);
      variance = variance + (x - mean) * (x - mean) / n;
    }
  }
};

/// From the element of each input, the op's scalar and the first input's statistics.
using Formula = Precise (*)(const Row&, const Precise&, const Statistics&);

const Named<Formula>& formulas() {
  using S = const Statistics&;
  static const Named<Formula> all{
      {"add", [](const Row& x, const Precise&, S) { return x[0] + x[1]; }},
      {"axpy", [](const Row& x, const Precise& alpha, S) { return alpha * x[0] + x[1]; }},
      {"scale", [](const Row& x, const Precise& alpha, S) { return alpha * x[0]; }},
      {"relu", [](const Row& x, const Precise&, S) { return max(x[0], 0); }},
      {"gelu",
       [](const Row& x, const Precise&, S) {
         return 0.5 * x[0] *
                (1 + tanh(0.7978845608028654 * (x[0] + 0.044715 * x[0] * x[0] * x[0])));
       }},
      {"silu", [](const Row& x, const Precise&, S) { return x[0] / (1 + exp(0 - x[0])); }},
      {"swiglu", [](const Row& x, const Precise&, S) { return x[0] * x[1] / (1 + exp(0 - x[0])); }},
      {"softmax", [](const Row& x, const Precise&, S s) { return exp(x[0] - s.peak) / s.exp_sum; }},
      {"log_softmax",
       [](const Row& x, const Precise&, S s) { return x[0] - s.peak - log(s.exp_sum); }},
      {"rmsnorm", [](const Row& x, const Precise& eps,
                     S s) { return x[0] * x[1] / sqrt(s.mean_square + eps); }},
      {"layernorm", [](const Row& x, const Precise& eps,
                       S s) { return (x[0] - s.mean) / sqrt(s.variance + eps); }},
      {"layernorm_affine", [](const Row& x, const Precise& eps, S s) {
         return (x[0] - s.mean) / sqrt(s.variance + eps) * x[1] + x[2];
       }}};
  return all;
}

void expect_oracle_agrees(const OpSignature& op, int64_t length, double centre, double spread) {
  constexpr float kScalar = 1e-3F;
  std::mt19937_64 random(length);
  OpCall call{&op, DType::f32, {}, {}, {{}}};
  for (const SizeSpec& size : op.sizes) call.sizes[size.name] = size.name == "rows" ? 1 : length;
  for (const ScalarSpec& scalar : op.scalars) call.scalars[scalar.name] = kScalar;
  for (const BufferSpec& spec : std::span(op.buffers).subspan(1)) {
    HostTensor& tensor = call.buffers.emplace_back(DType::f32, spec.shape(call.sizes));
    for (int64_t i = 0; i < length; ++i)
      tensor.set(i, centre + spread * (static_cast<double>(random()) * 0x1p-63 - 1));
  }

  const std::vector<double> first = call.buffers[1].values();
  const Statistics statistics(Row(first.begin(), first.end()));
  const BoundsTensor allowed = allowed_results(call, strict_but(Accuracy::standard, 1));
  for (int64_t i = 0; i < length; ++i) {
    Row x;
    for (const HostTensor& tensor : std::span(call.buffers).subspan(1))
      x.emplace_back(tensor.value(i));
    const double truth = formulas().at(op.name)(x, kScalar, statistics).to_double();
    // The oracle's own error must vanish beside the radius, and beside the smallest subnormal.
    const Bounds own = allowed[i];
    ASSERT_NEAR(static_cast<double>(own.value), truth,
                0x1p-20 * (static_cast<double>(own.high - own.value) + 0x1p-149) +
                    0x1p-52 * std::abs(truth))
        << op.name << " at " << i << " of " << length << ", about " << centre << " ± " << spread;
    ASSERT_TRUE(own.admits(Scalar::from_double(DType::f32, truth)));
  }
}

TEST(Oracle, AgreesWithMpfr) {
  // The ops whose result has another shape are compared with NumPy.
  for (const auto& formula : formulas()) {
    const OpSignature& op = op_named(formula.first);
    for (const int64_t length : {1, 7, 1000}) {
      for (const auto& [centre, spread] : {std::pair{0.0, 1.0},
                                           {0, 12},
                                           {0, 120},
                                           {-95, 15},
                                           {1e4, 1},
                                           {0, 1e-20},
                                           {0, 1e-40},
                                           {0, 1e15}}) {
        expect_oracle_agrees(op, length, centre, spread);
      }
    }
  }
}

}  // namespace
}  // namespace assay
