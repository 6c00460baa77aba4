#pragma once

// Handles to the values of a kernel under construction, and the operators on them. Mixing kinds
// (Float with Int) does not compile; mixing dtypes is a BuildError, as there is no promotion.
// A literal takes the type of the other operand, and a scalar is spread over a vector's lanes.

#include <concepts>
#include <optional>

#include "core/kernel/ir.h"

namespace assay {

class Builder;

/// A value of any type.
class Value {
 public:
  Value(Builder& builder, ir::ValueId id, ir::Type type)
      : builder_(&builder), id_(id), type_(type) {}

  Builder& builder() const { return *builder_; }
  ir::ValueId id() const { return id_; }
  ir::Type type() const { return type_; }
  DType dtype() const { return type_.dtype; }
  int lanes() const { return type_.lanes; }

 private:
  Builder* builder_;
  ir::ValueId id_;
  ir::Type type_;
};

/// The constructors throw BuildError for a value of another kind.
struct Bool : Value {
  explicit Bool(const Value& value);
};
struct Int : Value {
  explicit Int(const Value& value);
};
/// Arithmetic on f16 and bf16 goes through f32 and rounds back after each operation.
struct Float : Value {
  explicit Float(const Value& value);
};

/// A value or a literal.
template <class Kind, class Literal>
struct Operand {
  Operand(const Kind& operand) : value(operand) {}
  Operand(Literal number) : literal(number) {}

  std::optional<Kind> value;
  Literal literal{};
};
using IntArg = Operand<Int, int64_t>;
using FloatArg = Operand<Float, double>;

/// `operand` as a value of `type`'s dtype; only a literal adapts.
Int materialize(Builder& builder, const IntArg& operand, ir::Type type);
Float materialize(Builder& builder, const FloatArg& operand, ir::Type type);

Value unary(ir::Unary::Op op, const Value& a);
Value binary(ir::Binary::Op op, const Value& a, const Value& b);
Bool compare(ir::Compare::Op op, const Value& a, const Value& b);
Value choose_value(const Bool& condition, const Value& a, const Value& b);
Value cast(const Value& a, DType dtype);
Value splat(const Value& a, int lanes);
Value slice_value(const Value& a, int first, int lanes);
/// A vector of these scalars.
Value from_lanes(int lanes, const std::function<Value(int)>& scalar);
Value shuffle_value(ir::Shuffle::Mode mode, const Value& a, const IntArg& n);

Float operator-(const Float& a);
Float operator+(const FloatArg& a, const FloatArg& b);
Float operator-(const FloatArg& a, const FloatArg& b);
Float operator*(const FloatArg& a, const FloatArg& b);
Float operator/(const FloatArg& a, const FloatArg& b);
Float min(const FloatArg& a, const FloatArg& b);
Float max(const FloatArg& a, const FloatArg& b);
Float pow(const FloatArg& a, const FloatArg& b);
Float fma(const FloatArg& a, const FloatArg& b, const FloatArg& c);
Float select(const Bool& condition, const FloatArg& a, const FloatArg& b);
Bool operator<(const FloatArg& a, const FloatArg& b);
Bool operator<=(const FloatArg& a, const FloatArg& b);
Bool operator>(const FloatArg& a, const FloatArg& b);
Bool operator>=(const FloatArg& a, const FloatArg& b);
Bool operator==(const FloatArg& a, const FloatArg& b);
Bool operator!=(const FloatArg& a, const FloatArg& b);

inline Float abs(const Float& a) { return Float(unary(ir::Unary::abs, a)); }
inline Float sqrt(const Float& a) { return Float(unary(ir::Unary::sqrt, a)); }
inline Float rsqrt(const Float& a) { return Float(unary(ir::Unary::rsqrt, a)); }
inline Float exp(const Float& a) { return Float(unary(ir::Unary::exp, a)); }
inline Float exp2(const Float& a) { return Float(unary(ir::Unary::exp2, a)); }
inline Float log(const Float& a) { return Float(unary(ir::Unary::log, a)); }
inline Float tanh(const Float& a) { return Float(unary(ir::Unary::tanh, a)); }
inline Float sin(const Float& a) { return Float(unary(ir::Unary::sin, a)); }
inline Float cos(const Float& a) { return Float(unary(ir::Unary::cos, a)); }
inline Float tan(const Float& a) { return Float(unary(ir::Unary::tan, a)); }

Int operator-(const Int& a);
Int operator+(const IntArg& a, const IntArg& b);
Int operator-(const IntArg& a, const IntArg& b);
Int operator*(const IntArg& a, const IntArg& b);
Int operator/(const IntArg& a, const IntArg& b);
Int operator%(const IntArg& a, const IntArg& b);
Int operator&(const IntArg& a, const IntArg& b);
Int operator|(const IntArg& a, const IntArg& b);
Int operator^(const IntArg& a, const IntArg& b);
Int operator<<(const IntArg& a, const IntArg& b);
Int operator>>(const IntArg& a, const IntArg& b);
Int min(const IntArg& a, const IntArg& b);
Int max(const IntArg& a, const IntArg& b);
Int select(const Bool& condition, const IntArg& a, const IntArg& b);
Bool operator<(const IntArg& a, const IntArg& b);
Bool operator<=(const IntArg& a, const IntArg& b);
Bool operator>(const IntArg& a, const IntArg& b);
Bool operator>=(const IntArg& a, const IntArg& b);
Bool operator==(const IntArg& a, const IntArg& b);
Bool operator!=(const IntArg& a, const IntArg& b);

/// Both sides are always evaluated, hence & and | rather than && and ||.
Bool operator&(const Bool& a, const Bool& b);
Bool operator|(const Bool& a, const Bool& b);
Bool operator!(const Bool& a);

inline Int to_i32(const Value& a) { return Int(cast(a, DType::i32)); }
inline Int to_i64(const Value& a) { return Int(cast(a, DType::i64)); }
inline Float to_f32(const Value& a) { return Float(cast(a, DType::f32)); }

template <std::derived_from<Value> Kind>
Kind slice(const Kind& a, int first, int lanes = 1) {
  return Kind(slice_value(a, first, lanes));
}

template <std::derived_from<Value> Kind>
Kind shuffle(ir::Shuffle::Mode mode, const Kind& a, const IntArg& n) {
  return Kind(shuffle_value(mode, a, n));
}

}  // namespace assay
