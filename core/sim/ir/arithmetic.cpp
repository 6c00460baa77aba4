#include "core/sim/ir/arithmetic.h"

#include <bit>
#include <cmath>
#include <concepts>

namespace assay::sim {
namespace {

using ir::Binary;
using ir::Compare;
using ir::Unary;

template <class T>
using Bits = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

template <class T>
T decode(uint64_t cell) {
  return std::bit_cast<T>(static_cast<Bits<T>>(cell));
}

template <class T>
uint64_t encode(T value) {
  return std::bit_cast<Bits<T>>(value);
}
uint64_t encode(bool value) { return value ? 1 : 0; }

template <class T, class Function, class... Sources>
void map(Cells out, Function function, Sources... sources) {
  for (size_t i = 0; i < out.size(); ++i) out[i] = encode(function(decode<T>(sources[i])...));
}

/// Calls `visit` with a value of the dtype's C++ type. The bitwise operations take i1 as i32.
template <class Visit>
void with_type(DType dtype, Visit visit) {
  switch (dtype) {
    case DType::f32: return visit(float{});
    case DType::f64: return visit(double{});
    case DType::i64: return visit(int64_t{});
    default: return visit(int32_t{});
  }
}

template <std::integral T>
T negate(T a) {
  return static_cast<T>(Bits<T>{0} - static_cast<Bits<T>>(a));
}

template <std::integral T>
void unary(Unary::Op op, Cells out, Source a) {
  map<T>(out, [op](T x) { return op == Unary::neg || x < 0 ? negate(x) : x; }, a);
}

template <std::floating_point T>
void unary(Unary::Op op, Cells out, Source a) {
  const auto each = [&](auto function) { map<T>(out, function, a); };
  switch (op) {
    case Unary::neg: return each([](T x) { return -x; });
    case Unary::abs: return each([](T x) { return std::abs(x); });
    case Unary::sqrt: return each([](T x) { return std::sqrt(x); });
    case Unary::rsqrt: return each([](T x) { return 1 / std::sqrt(x); });
    case Unary::exp: return each([](T x) { return std::exp(x); });
    case Unary::exp2: return each([](T x) { return std::exp2(x); });
    case Unary::log: return each([](T x) { return std::log(x); });
    // In higher precision, since the C library's tanh can be over 2 ULP out.
    case Unary::tanh:
      return each([](T x) { return static_cast<T>(std::tanh(static_cast<long double>(x))); });
    case Unary::sin: return each([](T x) { return std::sin(x); });
    case Unary::cos: return each([](T x) { return std::cos(x); });
    case Unary::tan: return each([](T x) { return std::tan(x); });
    case Unary::erf: return each([](T x) { return std::erf(x); });
    case Unary::expm1: return each([](T x) { return std::expm1(x); });
    case Unary::log1p: return each([](T x) { return std::log1p(x); });
    case Unary::round: return each([](T x) { return std::nearbyint(x); });
    case Unary::floor: return each([](T x) { return std::floor(x); });
  }
}

template <std::integral T>
T divide(T a, T b) {
  if (b == 0) return -1;
  return b == -1 ? negate(a) : a / b;
}

template <std::integral T>
T remainder(T a, T b) {
  if (b == 0) return a;
  return b == -1 ? 0 : a % b;
}

template <std::integral T>
void binary(Binary::Op op, Cells out, Source a, Source b) {
  using U = Bits<T>;
  constexpr int kCountMask = 8 * sizeof(T) - 1;
  const auto as_signed = [&](auto function) { map<T>(out, function, a, b); };
  const auto as_unsigned = [&](auto function) { map<U>(out, function, a, b); };
  switch (op) {
    case Binary::add: return as_unsigned(std::plus());
    case Binary::sub: return as_unsigned(std::minus());
    case Binary::mul: return as_unsigned(std::multiplies());
    case Binary::div: return as_signed(divide<T>);
    case Binary::rem: return as_signed(remainder<T>);
    case Binary::min: return as_signed([](T x, T y) { return std::min(x, y); });
    case Binary::max: return as_signed([](T x, T y) { return std::max(x, y); });
    case Binary::shl: return as_unsigned([](U x, U y) { return x << (y & kCountMask); });
    case Binary::shr: return as_signed([](T x, T y) { return x >> (y & kCountMask); });
    case Binary::bit_and: return as_unsigned(std::bit_and());
    case Binary::bit_or: return as_unsigned(std::bit_or());
    default: return as_unsigned(std::bit_xor());
  }
}

template <std::floating_point T>
void binary(Binary::Op op, Cells out, Source a, Source b) {
  const auto each = [&](auto function) { map<T>(out, function, a, b); };
  switch (op) {
    case Binary::add: return each(std::plus());
    case Binary::sub: return each(std::minus());
    case Binary::mul: return each(std::multiplies());
    case Binary::div: return each(std::divides());
    // Not fmin and fmax, which do not ignore a signalling NaN.
    case Binary::min: return each([](T x, T y) { return y < x || std::isnan(x) ? y : x; });
    case Binary::max: return each([](T x, T y) { return y > x || std::isnan(x) ? y : x; });
    default: return each([](T x, T y) { return std::pow(x, y); });
  }
}

template <class T>
void compare(Compare::Op op, Cells out, Source a, Source b) {
  switch (op) {
    case Compare::lt: return map<T>(out, std::less(), a, b);
    case Compare::le: return map<T>(out, std::less_equal(), a, b);
    case Compare::gt: return map<T>(out, std::greater(), a, b);
    case Compare::ge: return map<T>(out, std::greater_equal(), a, b);
    case Compare::eq: return map<T>(out, std::equal_to(), a, b);
    case Compare::ne: return map<T>(out, std::not_equal_to(), a, b);
  }
}

}  // namespace

void evaluate(Unary op, DType dtype, Cells out, Source a) {
  with_type(dtype, [&]<class T>(T /*type*/) { unary<T>(op.op, out, a); });
}

void evaluate(Binary op, DType dtype, Cells out, Source a, Source b) {
  with_type(dtype, [&]<class T>(T /*type*/) { binary<T>(op.op, out, a, b); });
}

void evaluate(Compare op, DType dtype, Cells out, Source a, Source b) {
  with_type(dtype, [&]<class T>(T /*type*/) { compare<T>(op.op, out, a, b); });
}

void evaluate_fma(DType dtype, Cells out, Source a, Source b, Source c) {
  const auto fused = [](auto x, auto y, auto z) { return std::fma(x, y, z); };
  if (dtype == DType::f32) {
    map<float>(out, fused, a, b, c);
  } else {
    map<double>(out, fused, a, b, c);
  }
}

void evaluate_cast(DType from, DType to, Cells out, Source a) {
  // Every index takes this cast.
  if (from == DType::i32 && to == DType::i64) {
    map<int32_t>(out, [](int32_t x) { return int64_t{x}; }, a);
    return;
  }
  if (!is_float(from) || !is_float(to)) {
    for (size_t i = 0; i < out.size(); ++i) out[i] = Scalar{from, a[i]}.cast(to).bits;
    return;
  }
  with_constant_dtype(from, [&](auto source) {
    with_constant_dtype(to, [&](auto target) {
      for (size_t i = 0; i < out.size(); ++i)
        out[i] = Scalar::from_double(target, Scalar{source, a[i]}.to_double()).bits;
    });
  });
}

}  // namespace assay::sim
