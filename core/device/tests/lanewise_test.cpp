// Every back end must give each lane-wise operation the same meaning, at every vector width.

#include "core/device/tests/every_device.h"
#include "core/kernel/print.h"

namespace assay {
namespace {

using ir::Binary;
using ir::Unary;
using testing::ElementsAre;
using Formula = std::function<Value(const Value&, const Value&)>;

constexpr std::array kDTypes{DType::i1,   DType::i32, DType::i64, DType::f16,
                             DType::bf16, DType::f32, DType::f64};

/// Values at the edges of every dtype, some of them just off a midpoint of a narrower one.
HostTensor awkward_values(DType dtype) {
  std::vector<Scalar> values;
  for (const double value : {0.0,
                             1.0,
                             2.5,
                             7.0,
                             33.0,
                             0.1,
                             0x1p-149,
                             0x1p-25,
                             0x1.8p-24,
                             65519.99999,
                             65520.0,
                             0x1p-10,
                             0x1.8p-9,
                             0x1.8p-16,
                             1.0625,
                             1.125,
                             464.0,
                             61440.0,
                             0x1.00200001p0,
                             0x1.01000001p0,
                             0x1p31,
                             0x1p63,
                             3.4e38,
                             1e300,
                             kInf,
                             kNaN}) {
    values.push_back(Scalar::from_double(dtype, value));
    values.push_back(Scalar::from_double(dtype, -value));
  }
  for (const int64_t value :
       {(1L << 60) + (1L << 52) + 1, (1L << 60) + (1L << 36) + 1, (1L << 30) + (1L << 22) + 1}) {
    values.push_back(Scalar::from_integer(dtype, value));
    values.push_back(Scalar::from_integer(dtype, -value));
  }
  HostTensor tensor(dtype, {std::ssize(values)});
  for (int64_t i = 0; i < tensor.size(); ++i) tensor.put(i, values[i]);
  return tensor;
}

/// Two tensors that between them hold every pair of those.
std::pair<HostTensor, HostTensor> awkward_pairs(DType dtype) {
  const HostTensor values = awkward_values(dtype);
  std::pair pairs{HostTensor(dtype, {values.size() * values.size()}),
                  HostTensor(dtype, {values.size() * values.size()})};
  for (int64_t i = 0; i < pairs.first.size(); ++i) {
    pairs.first.put(i, values.at(i / values.size()));
    pairs.second.put(i, values.at(i % values.size()));
  }
  return pairs;
}

Plan lanewise_plan(const Formula& formula, const HostTensor& a, DType result, int64_t lanes) {
  const auto body = [&](Builder& k) {
    k.buffer<Value>("dst", result);
    k.buffer<Value>("a", a.dtype());
    k.buffer<Value>("b", a.dtype());
    // Beneath Buffer, which would widen halves.
    k.for_each(k.size("n"), [&](const Index& i) {
      k.store({ir::Space::global, 0}, i,
              formula(k.load({ir::Space::global, 1}, i), k.load({ir::Space::global, 2}, i)));
    });
  };
  Plan plan{{{"dst", result, a.shape(), BufferRole::output},
             {"a", a.dtype(), a.shape(), BufferRole::input},
             {"b", a.dtype(), a.shape(), BufferRole::input}}};
  plan.add_step(LogicalProgram{"lanewise", body}.apply({{32}, lanes}), {{"n", a.size()}});
  return plan;
}

/// Ignores the bits of a NaN, and optionally the sign of a zero.
void expect_same(const HostTensor& got, const HostTensor& expected, bool is_zero_signed = true) {
  for (int64_t i = 0; i < got.size(); ++i) {
    if (std::isnan(got.value(i)) && std::isnan(expected.value(i))) continue;
    if (!is_zero_signed && got.value(i) == 0 && expected.value(i) == 0) continue;
    ASSERT_EQ(got.at(i).bits, expected.at(i).bits)
        << "at " << i << ": " << got.value(i) << " for " << expected.value(i);
  }
}

class Lanewise : public EveryDevice {
 protected:
  static HostTensor apply(const Formula& formula, const HostTensor& a, const HostTensor& b,
                          int64_t lanes = 1, std::optional<DType> result = {}) {
    return run(lanewise_plan(formula, a, result.value_or(a.dtype()), lanes), {{}, a, b});
  }

  static std::vector<double> apply(Binary::Op op, DType dtype, const std::vector<double>& a,
                                   const std::vector<double>& b) {
    const Shape shape{std::ssize(a)};
    return apply([=](const Value& x, const Value& y) { return binary(op, x, y); },
                 {dtype, shape, a}, {dtype, shape, b})
        .values();
  }

  /// The worst error in ULP of the true result.
  static double worst_error(const Formula& formula, const HostTensor& a, const HostTensor& b,
                            int64_t lanes,
                            const std::function<long double(long double, long double)>& truth) {
    const HostTensor got = apply(formula, a, b, lanes);
    const FloatFormat format = format_of(a.dtype());
    double worst = 0;
    for (int64_t i = 0; i < got.size(); ++i) {
      const long double exact = truth(a.value(i), b.value(i));
      const double nearest = round_to(a.dtype(), static_cast<double>(exact));
      if (got.value(i) == nearest || (std::isnan(nearest) && std::isnan(got.value(i)))) continue;
      if (!std::isfinite(nearest) || !std::isfinite(got.value(i))) {
        ADD_FAILURE() << got.value(i) << " for " << nearest << ", from " << a.value(i) << " and "
                      << b.value(i);
        return kInf;
      }
      const int exponent = std::max(std::ilogb(nearest), format.min_exponent());
      worst = std::max(worst, std::abs(got.value(i) - nearest) /
                                  std::ldexp(1.0, exponent - format.fraction_bits));
    }
    return worst;
  }
};
ASSAY_TEST_ON_EVERY_DEVICE(Lanewise);

TEST_P(Lanewise, CastsBetweenAllDTypes) {
  for (const DType from : all_dtypes()) {
    const HostTensor values = awkward_values(from);
    for (const DType to : all_dtypes()) {
      for (const int64_t lanes : {1, 4}) {
        SCOPED_TRACE(fmt::format("{} to {}, {} lanes", name_of(from), name_of(to), lanes));
        expect_same(apply([=](const Value& x, const Value&) { return cast(x, to); }, values, values,
                          lanes, to),
                    values.cast(to));
      }
    }
  }
}

TEST_P(Lanewise, LoadsWidenAndStoreAtEveryWidth) {
  for (const DType dtype : kDTypes) {
    const auto [a, b] = awkward_pairs(dtype);

    for (int64_t lanes = 2; lanes <= kMaxLanes; lanes *= 2) {
      SCOPED_TRACE(fmt::format("{}, {} lanes", name_of(dtype), lanes));
      for (const DType to : {dtype, DType::f32, DType::f64}) {
        expect_same(
            apply([=](const Value&, const Value& y) { return cast(y, to); }, a, b, lanes, to),
            b.cast(to));
      }
    }
  }
}

TEST_P(Lanewise, IntegersWrapAndDivideWithoutTrapping) {
  const DType i32 = DType::i32;
  EXPECT_THAT(apply(Binary::add, i32, {INT32_MAX}, {1}), ElementsAre(INT32_MIN));
  EXPECT_THAT(apply(Binary::sub, i32, {INT32_MIN}, {1}), ElementsAre(INT32_MAX));
  EXPECT_THAT(apply(Binary::mul, i32, {65537}, {65537}), ElementsAre(131073));
  EXPECT_THAT(apply(Binary::div, i32, {-7, 5, INT32_MIN}, {2, 0, -1}),
              ElementsAre(-3, -1, INT32_MIN));
  EXPECT_THAT(apply(Binary::div, DType::i64, {5, -0x1p63}, {0, -1}), ElementsAre(-1, -0x1p63));
  EXPECT_THAT(apply(Binary::rem, i32, {-7, 5, INT32_MIN}, {2, 0, -1}), ElementsAre(-1, 5, 0));
  EXPECT_THAT(apply(Binary::shr, i32, {-8, 8}, {1, 33}), ElementsAre(-4, 4));
}

TEST_P(Lanewise, MinAndMaxIgnoreOneNan) {
  EXPECT_THAT(apply(Binary::max, DType::f32, {kNaN, 1, kNaN}, {-2, kNaN, kNaN}),
              ElementsAre(-2, 1, testing::IsNan()));
  EXPECT_THAT(apply(Binary::min, DType::f16, {kNaN, 1, 3}, {-2, kNaN, 2}), ElementsAre(-2, 1, 2));
}

TEST_P(Lanewise, FusesOnlyWhenAsked) {
  const HostTensor x(DType::f32, {1}, {1 + 0x1p-12});
  const HostTensor y(DType::f32, {1}, {-1 - 0x1p-11});
  EXPECT_THAT(
      apply([](const Value& a, const Value& b) { return Float(a) * Float(a) + Float(b); }, x, y)
          .values(),
      ElementsAre(0));
  EXPECT_THAT(
      apply([](const Value& a, const Value& b) { return fma(Float(a), Float(a), Float(b)); }, x, y)
          .values(),
      ElementsAre(0x1p-24));
}

TEST_P(Lanewise, MathsFunctionsKeepTheirBounds) {
  using Truth = long double (*)(long double);
  const std::vector<std::tuple<Unary::Op, Truth, double>> functions{
      {Unary::sqrt, sqrtl, 0},       {Unary::rsqrt, [](long double x) { return 1 / sqrtl(x); }, 2},
      {Unary::exp, expl, 2},         {Unary::exp2, exp2l, 2},
      {Unary::log, logl, 2},         {Unary::tanh, tanhl, 2},
      {Unary::sin, sinl, 2},         {Unary::cos, cosl, 2},
      {Unary::tan, tanl, 4},         {Unary::erf, erfl, 2},
      {Unary::expm1, expm1l, 2},     {Unary::log1p, log1pl, 2},
      {Unary::round, nearbyintl, 0}, {Unary::floor, floorl, 0}};
  // A stride through all f32 bit patterns, then a dense run over the range where exp is finite.
  constexpr int64_t kCount = 1 << 16;
  HostTensor singles(DType::f32, {2 * kCount});
  for (int64_t i = 0; i < kCount; ++i) {
    singles.put(i, {DType::f32, static_cast<uint32_t>(i * 65537 + 12345)});
    singles.set(kCount + i, 160 * std::pow(2.0 * static_cast<double>(i) / kCount - 1, 3));
  }
  for (int64_t i = 0; const double value : awkward_values(DType::f32).values())
    singles.set(i++, value);

  for (const auto& [dtype, lanes] : {std::pair{DType::f32, 1}, {DType::f32, 8}, {DType::f64, 4}}) {
    const HostTensor x = singles.cast(dtype);
    for (const auto& [op, truth, bound] : functions) {
      // Long double is too short to say how an f64 root rounds.
      const double allowed = dtype == DType::f64 ? std::max(bound, 1.0) : bound;
      EXPECT_LE(worst_error([which = op](const Value& a, const Value&) { return unary(which, a); },
                            x, x, lanes,
                            [function = truth](long double a, long double) { return function(a); }),
                allowed)
          << ir::mnemonic(Unary{op}) << " of " << name_of(dtype) << "x" << lanes;
    }
    const auto [a, b] = awkward_pairs(dtype);
    // In double, because the x87 powl gives inf for (-inf)^(-2^63).
    const auto power = [](double base, double exponent) { return std::pow(base, exponent); };
    EXPECT_LE(worst_error([](const Value& p, const Value& q) { return binary(Binary::pow, p, q); },
                          a, b, lanes, power),
              4);
  }
}

class Compiled : public Lanewise {
 protected:
  static void expect_as_simulated(const Formula& formula, DType dtype, DType result,
                                  bool is_zero_signed = true) {
    const auto [a, b] = awkward_pairs(dtype);
    for (const int64_t lanes : {1, 8}) {
      const Plan plan = lanewise_plan(formula, a, result, lanes);
      const std::vector<HostTensor> contents{{}, a, b};
      expect_same(run(plan, contents),
                  test_device("sim").execute(Task::of(plan, contents)).results.at(0),
                  is_zero_signed);
    }
  }
};
ASSAY_TEST_ON(Compiled, "cpu", "cuda");

TEST_P(Compiled, ExactOperationsMatchTheSimulator) {
  for (const DType dtype : {DType::i32, DType::i64, DType::f32, DType::f64}) {
    for (int code = Binary::add; code <= (is_float(dtype) ? Binary::max : Binary::bit_xor);
         ++code) {
      const auto op = static_cast<Binary::Op>(code);
      if (op == Binary::pow) continue;
      SCOPED_TRACE(fmt::format("{} of {}", ir::mnemonic(Binary{op}), name_of(dtype)));
      expect_as_simulated([=](const Value& x, const Value& y) { return binary(op, x, y); }, dtype,
                          dtype, op != Binary::min && op != Binary::max);
    }
    for (int code = ir::Compare::lt; code <= ir::Compare::ne; ++code) {
      SCOPED_TRACE(fmt::format("comparison {} of {}", code, name_of(dtype)));
      const auto pick = [=](const Value& x, const Value& y) {
        return choose_value(compare(static_cast<ir::Compare::Op>(code), x, y), unary(Unary::neg, x),
                            unary(Unary::abs, y));
      };
      expect_as_simulated(pick, dtype, dtype);
    }
  }
}

}  // namespace
}  // namespace assay
