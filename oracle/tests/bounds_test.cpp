// Whatever real arithmetic makes of operands within their bounds must be within the result's.

#include <random>

#include "core/base/tests/support.h"
#include "oracle/ops/summation.h"

namespace assay::oracle {
namespace {

using tensor::Binary;
using tensor::Compare;
using tensor::Unary;

/// Bounds, and one value that a kernel might hold for them.
template <class T>
struct Sample {
  Bounds bounds;
  T held;
};

template <class T>
class Sampler {
 public:
  T number() {
    using Limits = std::numeric_limits<T>;
    const std::array<T, 14> edges{0,
                                  -T{0},
                                  1,
                                  -1,
                                  2,
                                  -3,
                                  Limits::max(),
                                  Limits::lowest(),
                                  Limits::min(),
                                  Limits::denorm_min(),
                                  Limits::infinity(),
                                  static_cast<T>(-Limits::infinity()),
                                  Limits::quiet_NaN(),
                                  static_cast<T>(1.5707963)};
    if (random_() % 3 == 0) return edges.at(random_() % edges.size());
    const double unit = static_cast<double>(random_()) * 0x1p-63 - 1;
    return static_cast<T>(
        std::ldexp(unit, static_cast<int>(random_() % (random_() % 4 == 0 ? 30 : 5))));
  }

  Sample<T> sample() {
    const T held = number();
    Bounds bounds = Bounds::exactly(held);
    if (std::is_floating_point_v<T> && std::isfinite(held) && random_() % 3 == 0) {
      // A ball, with what is held at its very edge.
      const Real offset =
          std::ldexp(random_() % 2 == 0 ? held : -held, -static_cast<int>(random_() % 24));
      return {Bounds::around(held + offset, std::abs(offset)), held};
    }
    for (uint64_t others = random_() % 3; others > 0; --others) {
      const bool is_near = std::is_floating_point_v<T> && random_() % 2 == 0;
      bounds.include(is_near ? held * (1 + static_cast<Real>(number()) * 1e-3L) : number());
    }
    return {bounds, held};
  }

 private:
  std::mt19937_64 random_{5};
};

/// One step as it is written, with its rounding, on single elements.
struct OneStep {
  Step step;

  explicit OneStep(DType dtype)
      : step{{dtype, Contract::strict()}, {dtype}, {}, 0, std::make_shared<Sightings>()} {}

  static BoundsTensor of(const Bounds& x) { return BoundsTensor::uniform(1, x); }
  Bounds rounded(const BoundsTensor& x) const {
    Bounds result = is_float(step.math.dtype())
                        ? loosened(step, x, {.units = 1, .is_of_itself = true}, 0)[0]
                        : x[0];
    result.free_zero_sign();
    return result;
  }
  Bounds unary(Unary::Op op, const Bounds& x) const {
    return rounded(elementwise(step, op, of(x)));
  }
  Bounds binary(Binary::Op op, const Bounds& a, const Bounds& b) const {
    return rounded(elementwise(step, op, of(a), of(b)));
  }
  Bounds sum(std::initializer_list<Bounds> terms) const {
    Summation total(step);
    for (const Bounds& term : terms) total.add(of(term).read(0, 1), 0, 1);
    Tile tile(1);
    total.total(tile, 0);
    return rounded(of(tile.bounds(0)));
  }
};

template <class T>
void expect_float_bounds_hold(DType dtype) {
  const OneStep arithmetic(dtype);
  Sampler<T> sampler;
  for (int i = 0; i < 20000; ++i) {
    const auto [a, x] = sampler.sample();
    const auto [b, y] = sampler.sample();
    const std::array<T, 16> unary{-x,
                                  std::abs(x),
                                  std::exp(x),
                                  std::log(x),
                                  std::sqrt(x),
                                  static_cast<T>(std::tanh(Real{x})),
                                  std::sin(x),
                                  std::cos(x),
                                  std::tan(x),
                                  std::erf(x),
                                  1 / std::sqrt(x),
                                  std::exp2(x),
                                  std::expm1(x),
                                  std::log1p(x),
                                  std::nearbyint(x),
                                  std::floor(x)};
    for (size_t op = 0; op < unary.size(); ++op) {
      ASSERT_TRUE(arithmetic.unary(static_cast<Unary::Op>(op), a).contains(unary.at(op)))
          << Unary::kNames.names.at(op) << " of " << x << " in " << to_string(a);
    }
    const std::array<T, 7> binary{x + y,           x - y,           x * y,         x / y,
                                  std::fmax(x, y), std::fmin(x, y), std::pow(x, y)};
    for (size_t op = 0; op < binary.size(); ++op) {
      ASSERT_TRUE(arithmetic.binary(static_cast<Binary::Op>(op), a, b).contains(binary.at(op)))
          << Binary::kNames.names.at(op) << " of " << x << " in " << to_string(a) << " and " << y
          << " in " << to_string(b);
    }
    const std::array holds{(x < y), x <= y, (x > y), x >= y, x == y, x != y};
    for (size_t op = 0; op < holds.size(); ++op) {
      ASSERT_TRUE(
          compare(arithmetic.step, static_cast<Compare::Op>(op), OneStep::of(a), OneStep::of(b))[0]
              .contains(holds.at(op) ? 1 : 0));
    }

    const auto [c, z] = sampler.sample();
    const Bounds chained = arithmetic.binary(Binary::add, arithmetic.binary(Binary::mul, a, b), c);
    ASSERT_TRUE(chained.contains(std::fma(x, y, z)) && chained.contains(x * y + z))
        << x << " " << y << " " << z;
    const Bounds sum = arithmetic.sum({a, b, c});
    for (const T total : {x + y + z, x + z + y, y + z + x})
      ASSERT_TRUE(sum.contains(total)) << x << " " << y << " " << z << " " << to_string(sum);
  }
}

TEST(Bounds, HoldForF32) { expect_float_bounds_hold<float>(DType::f32); }
TEST(Bounds, HoldForF64) { expect_float_bounds_hold<double>(DType::f64); }

TEST(Bounds, HoldForIntegersThatWrap) {
  const OneStep arithmetic(DType::i32);
  Sampler<int32_t> sampler;
  for (int i = 0; i < 20000; ++i) {
    const auto [a, narrow_x] = sampler.sample();
    const auto [b, narrow_y] = sampler.sample();
    const int64_t x = narrow_x;
    const int64_t y = narrow_y;
    const std::array wide{x + y, x - y, x * y, y == 0 ? -1 : x / y, std::max(x, y), std::min(x, y)};
    for (size_t op = 0; op < wide.size(); ++op) {
      ASSERT_TRUE(arithmetic.binary(static_cast<Binary::Op>(op), a, b)
                      .contains(static_cast<int32_t>(wide.at(op))))
          << Binary::kNames.names.at(op) << " of " << x << " and " << y;
    }
    const std::array bitwise{y == 0 ? x : x % y, x << (y & 31), x >> (y & 31), x & y, x | y, x ^ y};
    for (size_t op = 0; op < bitwise.size(); ++op) {
      ASSERT_TRUE(arithmetic.binary(static_cast<Binary::Op>(Binary::rem + op), a, b)
                      .contains(static_cast<int32_t>(bitwise.at(op))))
          << Binary::kNames.names.at(Binary::rem + op) << " of " << x << " and " << y;
    }
    ASSERT_TRUE(arithmetic.unary(Unary::abs, a).contains(static_cast<int32_t>(std::abs(x))));
  }
}

}  // namespace
}  // namespace assay::oracle
