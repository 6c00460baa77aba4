#include "core/kernel/value.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/kernel/builder.h"
#include "core/kernel/print.h"

namespace assay {
namespace {

using ir::Binary;
using ir::Compare;

Value expect_kind(const Value& value, bool matches, std::string_view kind) {
  if (!matches) throw BuildError("expected {}, not {}", kind, to_string(value.type()));
  return value;
}

/// Turns literals into constants of the type of the operands that are values.
template <class Arg>
std::vector<Value> materialize_all(std::initializer_list<Arg> operands) {
  const Value* widest = nullptr;
  for (const Arg& operand : operands) {
    if (operand.value && (!widest || operand.value->lanes() > widest->lanes())) {
      widest = &*operand.value;
    }
  }
  if (!widest) throw BuildError("literals alone have no dtype: make one a constant");
  std::vector<Value> values;
  for (const Arg& operand : operands) {
    values.push_back(materialize(widest->builder(), operand, widest->type()));
  }
  return values;
}

int widest_lanes(const std::vector<Value>& values) {
  return std::ranges::max(values, {}, &Value::lanes).lanes();
}

/// Emits a lane-wise operation. The result has the operands' dtype unless `result` names another.
Value lanewise(const ir::Operation& operation, std::vector<Value> operands,
               std::optional<DType> result = {}) {
  const DType dtype = operands.front().dtype();
  const int lanes = widest_lanes(operands);
  const bool widen =
      is_half(dtype) && std::ranges::count(operands, dtype, &Value::dtype) == std::ssize(operands);
  for (Value& operand : operands) operand = splat(widen ? to_f32(operand) : operand, lanes);
  const ir::Type type{result.value_or(operands.front().dtype()), lanes};
  return cast(operands.front().builder().emit(operation, operands, type), result.value_or(dtype));
}

Float arithmetic(Binary::Op op, const FloatArg& a, const FloatArg& b) {
  return Float(lanewise(Binary{op}, materialize_all({a, b})));
}

Int arithmetic(Binary::Op op, const IntArg& a, const IntArg& b) {
  return Int(lanewise(Binary{op}, materialize_all({a, b})));
}

template <class Arg>
Bool comparison(Compare::Op op, const Arg& a, const Arg& b) {
  return Bool(lanewise(Compare{op}, materialize_all({a, b}), DType::i1));
}

template <class Arg>
Value selection(const Bool& condition, const Arg& a, const Arg& b) {
  const std::vector<Value> values = materialize_all({a, b});
  return choose_value(condition, values[0], values[1]);
}

}  // namespace

Bool::Bool(const Value& value) : Value(expect_kind(value, value.dtype() == DType::i1, "i1")) {}
Int::Int(const Value& value) : Value(expect_kind(value, is_integer(value.dtype()), "an integer")) {}
Float::Float(const Value& value) : Value(expect_kind(value, is_float(value.dtype()), "a float")) {}

Int materialize(Builder& builder, const IntArg& operand, ir::Type type) {
  if (operand.value) return *operand.value;
  const Scalar literal = Scalar::from_integer(type.dtype, operand.literal);
  if (literal.to_integer() != operand.literal) {
    throw BuildError("{} does not fit {}", operand.literal, name_of(type.dtype));
  }
  return Int(builder.constant(literal, type.lanes));
}

Float materialize(Builder& builder, const FloatArg& operand, ir::Type type) {
  if (operand.value) return *operand.value;
  return Float(builder.constant(Scalar::from_double(type.dtype, operand.literal), type.lanes));
}

Value unary(ir::Unary::Op op, const Value& a) { return lanewise(ir::Unary{op}, {a}); }

Value binary(Binary::Op op, const Value& a, const Value& b) { return lanewise(Binary{op}, {a, b}); }

Bool compare(Compare::Op op, const Value& a, const Value& b) {
  return Bool(lanewise(Compare{op}, {a, b}, DType::i1));
}

Value choose_value(const Bool& condition, const Value& a, const Value& b) {
  const int lanes = widest_lanes({condition, a, b});
  return a.builder().emit(ir::Select{}, {condition, splat(a, lanes), splat(b, lanes)},
                          {a.dtype(), lanes});
}

Value cast(const Value& a, DType dtype) {
  return a.dtype() == dtype ? a : a.builder().emit(ir::Cast{}, {a}, {dtype, a.lanes()});
}

Value splat(const Value& a, int lanes) {
  return a.lanes() == lanes ? a : a.builder().emit(ir::Splat{}, {a}, {a.dtype(), lanes});
}

Value slice_value(const Value& a, int first, int lanes) {
  if (first == 0 && lanes == a.lanes()) return a;
  return a.builder().emit(ir::Slice{first}, {a}, {a.dtype(), lanes});
}

Value from_lanes(int lanes, const std::function<Value(int)>& scalar) {
  Value vector = splat(scalar(0), lanes);
  for (int lane = 1; lane < lanes; ++lane)
    vector = choose_value(vector.builder().lane_index(lanes) == lane, scalar(lane), vector);
  return vector;
}

Value shuffle_value(ir::Shuffle::Mode mode, const Value& a, const IntArg& n) {
  Builder& builder = a.builder();
  return builder.emit(ir::Shuffle{mode}, {a, materialize(builder, n, {DType::i32})}, a.type());
}

Float operator-(const Float& a) { return Float(unary(ir::Unary::neg, a)); }
Float operator+(const FloatArg& a, const FloatArg& b) { return arithmetic(Binary::add, a, b); }
Float operator-(const FloatArg& a, const FloatArg& b) { return arithmetic(Binary::sub, a, b); }
Float operator*(const FloatArg& a, const FloatArg& b) { return arithmetic(Binary::mul, a, b); }
Float operator/(const FloatArg& a, const FloatArg& b) { return arithmetic(Binary::div, a, b); }
Float min(const FloatArg& a, const FloatArg& b) { return arithmetic(Binary::min, a, b); }
Float max(const FloatArg& a, const FloatArg& b) { return arithmetic(Binary::max, a, b); }
Float pow(const FloatArg& a, const FloatArg& b) { return arithmetic(Binary::pow, a, b); }
Bool operator<(const FloatArg& a, const FloatArg& b) { return comparison(Compare::lt, a, b); }
Bool operator<=(const FloatArg& a, const FloatArg& b) { return comparison(Compare::le, a, b); }
Bool operator>(const FloatArg& a, const FloatArg& b) { return comparison(Compare::gt, a, b); }
Bool operator>=(const FloatArg& a, const FloatArg& b) { return comparison(Compare::ge, a, b); }
Bool operator==(const FloatArg& a, const FloatArg& b) { return comparison(Compare::eq, a, b); }
Bool operator!=(const FloatArg& a, const FloatArg& b) { return comparison(Compare::ne, a, b); }

Float fma(const FloatArg& a, const FloatArg& b, const FloatArg& c) {
  return Float(lanewise(ir::Fma{}, materialize_all({a, b, c})));
}

Float select(const Bool& condition, const FloatArg& a, const FloatArg& b) {
  return Float(selection(condition, a, b));
}

Int operator-(const Int& a) { return Int(unary(ir::Unary::neg, a)); }
Int operator+(const IntArg& a, const IntArg& b) { return arithmetic(Binary::add, a, b); }
Int operator-(const IntArg& a, const IntArg& b) { return arithmetic(Binary::sub, a, b); }
Int operator*(const IntArg& a, const IntArg& b) { return arithmetic(Binary::mul, a, b); }
Int operator/(const IntArg& a, const IntArg& b) { return arithmetic(Binary::div, a, b); }
Int operator%(const IntArg& a, const IntArg& b) { return arithmetic(Binary::rem, a, b); }
Int operator&(const IntArg& a, const IntArg& b) { return arithmetic(Binary::bit_and, a, b); }
Int operator|(const IntArg& a, const IntArg& b) { return arithmetic(Binary::bit_or, a, b); }
Int operator^(const IntArg& a, const IntArg& b) { return arithmetic(Binary::bit_xor, a, b); }
Int operator<<(const IntArg& a, const IntArg& b) { return arithmetic(Binary::shl, a, b); }
Int operator>>(const IntArg& a, const IntArg& b) { return arithmetic(Binary::shr, a, b); }
Int min(const IntArg& a, const IntArg& b) { return arithmetic(Binary::min, a, b); }
Int max(const IntArg& a, const IntArg& b) { return arithmetic(Binary::max, a, b); }
Bool operator<(const IntArg& a, const IntArg& b) { return comparison(Compare::lt, a, b); }
Bool operator<=(const IntArg& a, const IntArg& b) { return comparison(Compare::le, a, b); }
Bool operator>(const IntArg& a, const IntArg& b) { return comparison(Compare::gt, a, b); }
Bool operator>=(const IntArg& a, const IntArg& b) { return comparison(Compare::ge, a, b); }
Bool operator==(const IntArg& a, const IntArg& b) { return comparison(Compare::eq, a, b); }
Bool operator!=(const IntArg& a, const IntArg& b) { return comparison(Compare::ne, a, b); }

Int select(const Bool& condition, const IntArg& a, const IntArg& b) {
  return Int(selection(condition, a, b));
}

Bool operator&(const Bool& a, const Bool& b) { return Bool(binary(Binary::bit_and, a, b)); }
Bool operator|(const Bool& a, const Bool& b) { return Bool(binary(Binary::bit_or, a, b)); }
Bool operator!(const Bool& a) {
  return Bool(binary(Binary::bit_xor, a, a.builder().constant({DType::i1, 1}, a.lanes())));
}

}  // namespace assay
