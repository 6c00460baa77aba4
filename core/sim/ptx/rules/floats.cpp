// Floating-point arithmetic.

#include <numbers>

#include "core/sim/ptx/rules/reals.h"

namespace assay::ptx {
namespace {

Type take_float(Reader& r) {
  const Type type = r.take_type();
  r.support(type.is_float() && type.kind != Type::tensor);
  return type;
}

/// A value of at most 32 bits, in arithmetic whose result is rounded to its format afterwards.
struct Longer {
  double value;

  Longer operator-() const { return {-value}; }
  Longer operator+(Longer other) const { return {value + other.value}; }
  Longer operator-(Longer other) const { return {value - other.value}; }
  Longer operator*(Longer other) const { return {value * other.value}; }
  Longer operator/(Longer other) const { return {value / other.value}; }
};

Longer fma(Longer a, Longer b, Longer c) {
  return {sum_rounded_to_odd(a.value * b.value, c.value)};
}
Longer sqrt(Longer a) { return {std::sqrt(a.value)}; }
using std::fma;
using std::sqrt;

/// Where several operands are NaN, PTX does not say which an f64 result is. This is an H100's
/// choice.
std::optional<Cell> pick_nan(std::span<const Cell> operands, bool prefers_first) {
  for (size_t i = 0; i < operands.size(); ++i) {
    const Cell operand = operands[(i + (prefers_first ? 0 : 1)) % operands.size()];
    if (std::isnan(to_f64(operand))) return quiet_nan(operand, kF64, kF64);
  }
  return std::nullopt;
}

/// A result that is the smallest normal only for lack of digits is flushed too.
Formula without_false_normals(const Formula& formula, const Formula& is_tiny, Type type) {
  const auto magnitude = static_cast<uint32_t>(magnitude_mask(type));
  const auto normal = static_cast<uint32_t>(smallest_normal_of(type));
  return Formula::vectorized(true, [=](const Inputs& in, Row& out) {
    Row result;
    formula(in, result);
    Lanes smallest = 0;
    for (int lane = 0; lane < kWarpSize; ++lane)
      smallest |= (result.low[lane] & magnitude) == normal ? sim::kLaneBits[lane] : 0;
    for (const int lane : EachBit{smallest & in.lanes}) {
      if (is_tiny({in.rows, sim::lane_bit(lane)})[lane] != 0) result.low[lane] &= magnitude + 1;
    }
    out.low = result.low;
  });
}

/// For pairs of f32: once over the low words, and once over the high ones.
Formula in_words(const Formula& formula, size_t operands) {
  return {false, [=](const Inputs& in, Row& out) {
            std::array<Row, 4> upper;
            Inputs of_upper = in;
            for (size_t i = 0; i < operands; ++i) {
              upper[i].low = upper[i].high = in.rows[i]->high;
              of_upper.rows[i] = &upper[i];
            }
            out = {formula(in).low, formula(of_upper).low};
          }};
}

/// How an instruction that IEEE 754 defines is to be computed.
struct Exact {
  explicit Exact(Reader& r)
      : rounding(take_rounding(r)),
        finish(Finish::take(r)),
        is_packed(r.take("f32x2")),
        type(is_packed ? kF32 : take_float(r)) {
    if (type == kF32 && (r.names("f16") || r.names("bf16"))) half = take_float(r);
    r.support(!type.is_half() || rounding.value_or(Rounding::nearest) == Rounding::nearest);
  }

  template <size_t Operands, class Rule>
  Formula formula(Rule rule) const {
    const Rounding mode = rounding.value_or(Rounding::nearest);
    const Type one = type.element();
    const auto longer = [=](auto... a) { return rule(Longer{widen(a, one)}...).value; };
    Formula plain = dense32<Operands>([=](auto... a) { return bits_of(rule(to_f32(a)...)); });
    if (type == kF64) {
      plain = sparse<Operands>([=](auto... a) {
        return pick_nan(std::array{a...}, std::is_same_v<Rule, std::divides<>>)
            .value_or(bits_of(rule(to_f64(a)...)));
      });
    } else if (type.is_half() && Operands < 3) {
      // An f32 has over twice the digits, so one operation may be rounded to it first.
      plain = then(prepared(plain, Operands, half_to_single(one)), single_to_half(one));
    } else if (type.is_half()) {
      plain = sparse<Operands>([=](auto... a) { return narrow(longer(a...), one); });
    }
    plain = rounded(plain, mode);
    if (finish.flushes && type != kF64) {
      plain = without_false_normals(
          plain, sparse<Operands>([=](auto... a) { return underflows(longer(a...), one, mode); }),
          one);
    }
    return finished(plain, Operands, type, finish);
  }

  template <size_t Operands, class Rule>
  void emit(Reader& r, Rule rule) const {
    if (is_packed) {
      r.compute(in_words(formula<Operands>(rule), Operands), std::vector(Operands + 1, kB64));
    } else if (half) {
      std::vector types(Operands + 1, *half);
      types.front() = types.back() = type;
      r.compute(prepared(formula<Operands>(rule), Operands - 1, half_to_single(*half)), types);
    } else {
      r.compute(formula<Operands>(rule), std::vector(Operands + 1, type));
    }
    std::get<Compute>(r.last_op().operation).rounds = true;
  }

  void allow_fusion(Reader& r, std::array<Formula, 2> fused = {}) const {
    if (rounding || is_packed || half) return;
    std::get<Compute>(r.last_op().operation).fusible =
        std::make_shared<const Fusible>(Fusible{type, finish.flushes, std::move(fused)});
  }

  std::optional<Rounding> rounding;
  Finish finish;
  /// For `.f32x2`.
  bool is_packed;
  Type type;
  /// For mixed precision: the type of each operand but the last.
  std::optional<Type> half;
};

constexpr auto kFma = [](auto a, auto b, auto c) { return fma(a, b, c); };

void add_floats(Reader& r) {
  const Exact exact(r);
  exact.emit<2>(r, std::plus());
  exact.allow_fusion(r, {exact.formula<3>(kFma), exact.formula<3>(kFma)});
}

void subtract_floats(Reader& r) {
  const Exact exact(r);
  exact.emit<2>(r, std::minus());
  exact.allow_fusion(r, {exact.formula<3>([](auto a, auto b, auto c) { return fma(a, b, -c); }),
                         exact.formula<3>([](auto a, auto b, auto c) { return fma(-a, b, c); })});
}

void multiply_floats(Reader& r) {
  const Exact exact(r);
  exact.emit<2>(r, std::multiplies());
  if (!exact.finish.saturates) exact.allow_fusion(r);
}

void fused_multiply_add(Reader& r) { Exact(r).emit<3>(r, kFma); }

void divide_floats(Reader& r) {
  const bool is_rough = r.take_one_of({"approx", "full"}) == 0;
  const Exact exact(r);
  if (!is_rough) {
    exact.emit<2>(r, std::divides());
    return;
  }
  r.support(exact.type == kF32);
  // It multiplies by a reciprocal, which is 0 for the largest divisors.
  const Formula quotient = dense32<2>([](Cell a, Cell b) {
    const float divisor = to_f32(b);
    const float vanished = to_f32(a) * std::copysign(0.0F, divisor);
    const float divided = to_f32(a) / divisor;
    return bits_of(std::abs(divisor) > 0x1p126F ? vanished : divided);
  });
  r.compute(finished(quotient, 2, kF32, exact.finish), {kF32, kF32, kF32});
}

/// The `.approx.ftz` forms for f64 read and write only the upper word, and have one NaN.
void emit_unary(Reader& r, Formula formula, Type type, bool flushes) {
  if (type == kF64 && flushes) {
    const Formula upper = dense<1>([](Cell a) { return a >> 32 << 32; });
    const Formula one_nan =
        dense<1>([](Cell a) { return std::isnan(to_f64(a)) ? Cell{INT32_MAX} << 32 : a; });
    formula = then(prepared(formula, 1, then(upper, one_nan)), upper);
  }
  r.compute(formula, {type, type});
}

void reciprocal(Reader& r) {
  r.take("approx");
  const Exact exact(r);
  emit_unary(r, exact.formula<1>([]<class Real>(Real a) { return Real{1} / a; }), exact.type,
             exact.finish.flushes);
}

void square_root(Reader& r) {
  r.take("approx");
  Exact(r).emit<1>(r, [](auto a) { return sqrt(a); });
}

double to_multiple(double value, double step) { return std::nearbyint(value / step) * step; }

// Where the manual allows far more than a last place, these make about a quarter of that error, so
// that a kernel which needs better fails here as it would on a GPU.
double rough_log2(double a) {
  return a > 0.5 && a < 2 ? to_multiple(std::log2(a), 0x1p-23) : std::log2(a);
}
double rough_sin(double a) { return to_multiple(std::sin(a), 0x1p-22); }
double rough_cos(double a) { return to_multiple(std::cos(a), 0x1p-22); }
double rough_tanh(double a) {
  const double exact = std::tanh(a);
  return std::abs(exact) >= 0x1p-12 ? to_multiple(exact, std::ldexp(0x1p-12, std::ilogb(exact)))
                                    : exact;
}

/// Within 1e-14 of exp2 over the range of an f32. Unlike the C library's, it vectorises.
double power_of_two(double a) {
  constexpr double kRounder = 0x1.8p52;
  constexpr auto kTaylor = [] {
    std::array<double, 12> terms{1};
    for (size_t i = 1; i < terms.size(); ++i)
      terms[i] = terms[i - 1] * std::numbers::ln2 / static_cast<double>(i);
    return terms;
  }();
  const double bounded = std::min(std::max(a, -200.0), 200.0);
  const double whole = bounded + kRounder;
  const double fraction = bounded - (whole - kRounder);
  double sum = kTaylor.back();
#pragma GCC unroll 12
  for (size_t i = 2; i <= kTaylor.size(); ++i) sum = sum * fraction + kTaylor[kTaylor.size() - i];
  return sum * to_f64((bits_of(whole) + 1023) << 52);
}

double reciprocal_root(double a) { return 1 / std::sqrt(a); }

template <double (*Function)(double), bool Vectorises = false>
void approximate(Reader& r) {
  r.support(r.take("approx"));
  const Finish finish{.flushes = r.take("ftz")};
  const Type type = take_float(r);
  const auto single = [](Cell a) { return bits_of(static_cast<float>(Function(to_f32(a)))); };
  Formula formula;
  if (type != kF32) {
    formula =
        sparse<1>([one = type.element()](Cell a) { return narrow(Function(widen(a, one)), one); });
  } else if constexpr (Vectorises) {
    formula = dense32<1>(single);
  } else {
    formula = sparse<1>(single);
  }
  emit_unary(r, finished(formula, 1, type, finish), type, finish.flushes);
}

void change_sign(Reader& r) {
  const Finish finish{.flushes = r.take("ftz")};
  const Type type = take_float(r);
  const Type one = type.element();
  const Cell kept = r.opcode() == "abs" ? magnitude_mask(one) : one.mask();
  const Cell flipped = r.opcode() == "abs" ? 0 : one.top_bit();
  const Cell infinity = infinity_of(one);
  const Cell kept_of_nan = one == kF64 ? ~Cell{0} : 0;
  const Cell set_in_nan = one == kF64 ? Cell{1} << 51 : magnitude_mask(one);
  const Formula formula = dense_for<1>(one.bits, [=]<class Word>(Word a) {
    const bool is_nan = static_cast<Word>(a & magnitude_mask(one)) > static_cast<Word>(infinity);
    return is_nan ? static_cast<Word>((a & kept_of_nan) | set_in_nan)
                  : static_cast<Word>((a & kept) ^ flipped);
  });
  r.compute(finished(formula, 1, type, finish), {type, type});
}

void copy_sign(Reader& r) {
  const Type type = take_float(r);
  r.compute(dense_for<2>(
                type.bits,
                [=](Cell a, Cell b) { return (a & type.top_bit()) | (b & magnitude_mask(type)); }),
            {type, type, type}, Spread::bitwise);
}

/// The commonest form, in a way that vectorises.
template <bool IsMax>
Formula single_extremum() {
  return dense32<2>([](uint32_t a, uint32_t b) {
    const float x = to_f32(a);
    const float y = to_f32(b);
    const bool is_beyond = IsMax ? x > y : x < y;
    const float beyond = is_beyond ? x : y;
    const float picked = std::isnan(y) ? x : beyond;
    return bits_of(x == y ? to_f32(IsMax ? a & b : a | b) : picked);
  });
}

Formula any_extremum(Type one, bool is_max, bool keeps_nan, bool is_of_magnitudes) {
  return sparse<2>([=, infinity = infinity_of(one)](Cell a, Cell b) {
    const Cell magnitude = magnitude_mask(one);
    const Cell sign = is_of_magnitudes ? (a ^ b) & one.top_bit() : 0;
    const Cell compared = is_of_magnitudes ? magnitude : one.mask();
    a &= compared;
    b &= compared;
    // As integers, with -0 below +0.
    const auto ordinal = [=](Cell x) { return x ^ (x > magnitude ? one.mask() : one.top_bit()); };
    const bool is_a_nan = (a & magnitude) > infinity;
    const bool is_b_nan = (b & magnitude) > infinity;
    const bool takes_b = is_a_nan || (!is_b_nan && (ordinal(a) < ordinal(b)) == is_max);
    const bool gives_nan = keeps_nan ? is_a_nan || is_b_nan : is_a_nan && is_b_nan;
    const Cell for_nan = one == kF64 ? b | Cell{1} << 51 : magnitude;
    return gives_nan ? for_nan : (takes_b ? b : a) | sign;
  });
}

void float_extremum(Reader& r) {
  const Finish finish{.flushes = r.take("ftz")};
  const bool joins_signs = r.take("xorsign");
  const bool drops_signs = r.take("abs");
  const Type type = take_float(r);
  const Formula formula =
      finished(take_float_extremum(r, type, r.opcode() == "max", joins_signs), 2, type, finish);
  if (r.operand_count() != 4) {
    r.support(joins_signs == drops_signs);
    r.compute(formula, {type, type, type});
    return;
  }
  r.support(type == kF32 && !joins_signs);
  r.expect_operands(4);
  const uint32_t kept = drops_signs ? INT32_MAX : UINT32_MAX;
  const Formula of_two = prepared(formula, 2, dense32<1>([=](uint32_t a) { return a & kept; }));
  const Ref first = r.compute(r.temporary(32), of_two, {r.source(1, type), r.source(2, type)});
  r.compute(r.result(0, type), of_two, {first, r.source(3, type)});
}

}  // namespace

Formula take_float_extremum(Reader& r, Type type, bool is_max, bool is_of_magnitudes) {
  const bool keeps_nan = r.take("NaN");
  if (type == kF32 && !keeps_nan && !is_of_magnitudes)
    return is_max ? single_extremum<true>() : single_extremum<false>();
  return any_extremum(type.element(), is_max, keeps_nan, is_of_magnitudes);
}

const Rules& float_rules() {
  static const Rules rules{{"add", add_floats},
                           {"sub", subtract_floats},
                           {"mul", multiply_floats},
                           {"fma", fused_multiply_add},
                           {"mad", fused_multiply_add},
                           {"div", divide_floats},
                           {"rcp", reciprocal},
                           {"sqrt", square_root},
                           {"rsqrt", approximate<reciprocal_root, true>},
                           {"ex2", approximate<power_of_two, true>},
                           {"lg2", approximate<rough_log2>},
                           {"sin", approximate<rough_sin>},
                           {"cos", approximate<rough_cos>},
                           {"tanh", approximate<rough_tanh>},
                           {"abs", change_sign},
                           {"neg", change_sign},
                           {"copysign", copy_sign},
                           {"min", float_extremum},
                           {"max", float_extremum}};
  return rules;
}

}  // namespace assay::ptx
