#include "core/tensor/rewrite.h"

namespace assay::tensor {
namespace {

class SimplifyZeros final : public RewritingLayer {
 public:
  using RewritingLayer::RewritingLayer;

  ValueId bind(Operation operation, Type type) override {
    if (const std::optional<ValueId> simpler = simplify(operation, type)) return *simpler;
    return RewritingLayer::bind(std::move(operation), std::move(type));
  }

 private:
  bool is_zero(ValueId value) const { return recorded().is_zero_constant(value); }

  /// The zero that adds nothing to any value: for floats -0.0, since -0.0 + 0.0 is 0.0.
  bool is_neutral(ValueId value) const {
    return recorded().uniform_constant(value) ==
           Scalar::from_double(recorded().type_of(value).dtype(), -0.0);
  }

  /// A float times zero is not zero: it may be NaN or -0.0.
  bool annihilates(const ValueIds& factors, const Type& type) const {
    return is_integer(type.dtype()) && (is_zero(factors[0]) || is_zero(factors[1]));
  }

  std::optional<ValueId> simplify(const Operation& operation, const Type& type) const {
    const ValueIds& in = operation.operands;
    if (const auto* binary = operation.as<Binary>()) return simplify(binary->op, in, type);
    if (operation.is_layout() && (is_zero(in[0]) || is_neutral(in[0])))
      return below.constant(type.axes(), *recorded().uniform_constant(in[0]));
    if (operation.is<Gather>() && is_zero(in[0])) return below.zeros(type);
    if (operation.is<DotGeneral>() && annihilates(in, type)) return below.zeros(type);
    if (operation.is<ScatterAdd>() && is_neutral(in[2])) return in[0];
    if (operation.is<Select>() && is_zero(in[0])) return in[2];
    return std::nullopt;
  }

  std::optional<ValueId> simplify(Binary::Op op, const ValueIds& in, const Type& type) const {
    if (op == Binary::add && is_neutral(in[1])) return in[0];
    if (op == Binary::add && is_neutral(in[0])) return in[1];
    if (op == Binary::sub && is_zero(in[1])) return in[0];
    if (op == Binary::sub && is_neutral(in[0])) return below.unary(Unary::neg, in[1]);
    if (op == Binary::mul && annihilates(in, type)) return below.zeros(type);
    if (op == Binary::pow && (is_zero(in[1]) || is_neutral(in[1])))
      return below.full_float(type, 1);
    return std::nullopt;
  }
};

}  // namespace

std::unique_ptr<Layer> simplify_zeros(Layer& next) { return std::make_unique<SimplifyZeros>(next); }

}  // namespace assay::tensor
