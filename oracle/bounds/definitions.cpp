#include "oracle/bounds/definitions.h"

#include "oracle/bounds/tensor_ops.h"

namespace assay::oracle {
namespace {

using tensor::Binary;
using tensor::Reduce;
using tensor::Unary;

/// A tensor of the call's main shape, with operators, so that a formula reads as it is written.
struct Formula {
  const BoundsCall* call;
  BoundsTensor x;

  Formula(const BoundsCall& owner, BoundsTensor values) : call(&owner), x(std::move(values)) {}
  explicit Formula(const BoundsCall& owner, size_t input = 0)
      : Formula(owner, owner.inputs[input]) {}

  Formula number(Real value) const {
    const Bounds bounds = call->arithmetic.rounded(Bounds::exactly(value));
    return {*call, BoundsTensor::derived(x.size(), {}, [=](int64_t) { return bounds; })};
  }
  Formula apply(Unary::Op op) const { return {*call, elementwise(call->arithmetic, op, x)}; }
  Formula apply(Binary::Op op, const Formula& b) const {
    return {*call, elementwise(call->arithmetic, op, x, b.x)};
  }

  Shape shape() const { return {call->sizes.at("rows"), call->sizes.at("cols")}; }
  BoundsTensor of_rows(Reduce::Op op, Real init, bool is_read_once = true) const {
    return reduce_rows(call->arithmetic, op, x, shape()[0], shape()[1], Bounds::exactly(init),
                       is_read_once);
  }
  /// The row's sum or maximum, at each of its elements.
  Formula across(Reduce::Op op) const {
    return {*call,
            of_rows(op, op == Reduce::sum ? 0 : -kRealInfinity, false).strided(shape(), {1, 0})};
  }
  Formula per_column(size_t input) const {
    return {*call, call->inputs[input].strided(shape(), {0, 1})};
  }
};

Formula operator+(const Formula& a, const Formula& b) { return a.apply(Binary::add, b); }
Formula operator-(const Formula& a, const Formula& b) { return a.apply(Binary::sub, b); }
Formula operator*(const Formula& a, const Formula& b) { return a.apply(Binary::mul, b); }
Formula operator/(const Formula& a, const Formula& b) { return a.apply(Binary::div, b); }

Formula scaled(const Formula& x) { return x.number(x.call->scalars.at("alpha")) * x; }

Formula gated(const Formula& x, const Formula& t) {
  return x / (x.number(1) + t.apply(Unary::neg).apply(Unary::exp));
}

Formula gelu(const Formula& x) {
  return gated(x, x.number(2 * 0.7978845608028654L) * (x + x.number(0.044715L) * x * x * x));
}

Formula softmax(const Formula& x) {
  const Formula weight = (x - x.across(Reduce::max)).apply(Unary::exp);
  return weight / weight.across(Reduce::sum);
}

Formula log_softmax(const Formula& x) {
  const Formula shifted = x - x.across(Reduce::max);
  return shifted - shifted.apply(Unary::exp).across(Reduce::sum).apply(Unary::log);
}

Formula mean(const Formula& x) {
  return x.across(Reduce::sum) / x.number(static_cast<Real>(x.shape()[1]));
}

Formula over_rms(const Formula& x) {
  return x / (mean(x * x) + x.number(x.call->scalars.at("eps"))).apply(Unary::sqrt);
}

Formula layernorm(const Formula& x) { return over_rms(x - mean(x)); }

/// A kernel that starts from the identity gives that for a row of NaN, and one that starts from the
/// first element gives NaN.
BoundsTensor row_extremum(const BoundsCall& call, Reduce::Op op) {
  const Real identity = to_real(Reduce::identity(op, DType::f32));
  if (call.arithmetic.contract().propagates_nan) return Formula(call).of_rows(op, identity);
  const BoundsTensor found = Formula(call).of_rows(op, call.sizes.at("cols") == 0 ? identity : NAN);
  return BoundsTensor::derived(found.size(), {found}, [=](int64_t row) {
    Bounds result = found[row];
    if (result.may_be_nan) result.include(identity);
    return result;
  });
}

Indexed by_rows(const BoundsCall& call) {
  return {1, call.sizes.at("rows"), call.sizes.at("cols")};
}

Named<Definition>& definition_table() {
  using Call = const BoundsCall&;
  using F = Formula;
  static Named<Definition> definitions{
      {"add", [](Call c) { return (F(c) + F(c, 1)).x; }},
      {"axpy", [](Call c) { return (scaled(F(c)) + F(c, 1)).x; }},
      {"scale", [](Call c) { return scaled(F(c)).x; }},
      {"relu", [](Call c) { return F(c).apply(Binary::max, F(c).number(0)).x; }},
      {"gelu", [](Call c) { return gelu(F(c)).x; }},
      {"silu", [](Call c) { return gated(F(c), F(c)).x; }},
      {"swiglu", [](Call c) { return (gated(F(c), F(c)) * F(c, 1)).x; }},
      {"softmax", [](Call c) { return softmax(F(c)).x; }},
      {"log_softmax", [](Call c) { return log_softmax(F(c)).x; }},
      {"rmsnorm", [](Call c) { return (over_rms(F(c)) * F(c).per_column(1)).x; }},
      {"layernorm", [](Call c) { return layernorm(F(c)).x; }},
      {"layernorm_affine",
       [](Call c) { return (layernorm(F(c)) * F(c).per_column(1) + F(c).per_column(2)).x; }},
      {"row_sum", [](Call c) { return F(c).of_rows(Reduce::sum, 0); }},
      {"row_max", [](Call c) { return row_extremum(c, Reduce::max); }},
      {"row_min", [](Call c) { return row_extremum(c, Reduce::min); }},
      {"transpose",
       [](Call c) {
         const Shape shape = F(c).shape();
         return c.inputs[0].strided({shape[1], shape[0]}, {1, shape[1]});
       }},
      {"matmul",
       [](Call c) {
         return matmul(c.arithmetic, c.inputs[0], c.inputs[1],
                       {c.sizes.at("batch"), c.sizes.at("m"), c.sizes.at("n"), c.sizes.at("k")},
                       true);
       }},
      {"gather", [](Call c) { return gather(c.inputs[0], c.inputs[1], by_rows(c)); }},
      {"scatter_add",
       [](Call c) {
         return scatter_add(c.arithmetic, c.inputs[0], c.inputs[1], c.inputs[2], by_rows(c));
       }},
      {"cross_entropy", [](Call c) {
         return cross_entropy(c.arithmetic, c.inputs[0], c.inputs[1], c.sizes.at("cols"), true);
       }}};
  return definitions;
}

}  // namespace

Definition find_definition(std::string_view op) {
  const auto found = definition_table().find(op);
  return found == definition_table().end() ? Definition() : found->second;
}

void add_definition(const std::string& op, Definition definition) {
  definition_table().emplace(op, std::move(definition));
}

}  // namespace assay::oracle
