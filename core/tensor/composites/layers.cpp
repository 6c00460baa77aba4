// Activations, normalizations and attention.

#include <cmath>
#include <numbers>

#include "core/tensor/composites/tensor.h"

namespace assay::tensor {
namespace {

using Operands = Definition::Operands;

Tensor sigmoid(const Operands& in, const CompositeOptions& /*options*/) {
  const Tensor& x = in[0];
  return x.number(1) / (x.number(1) + (-x).apply(Unary::exp));
}

Tensor silu(const Operands& in, const CompositeOptions& /*options*/) {
  const Tensor& x = in[0];
  return x / (x.number(1) + (-x).apply(Unary::exp));
}

Tensor gelu(const Operands& in, const CompositeOptions& /*options*/) {
  const Tensor& x = in[0];
  const Tensor inner = x.number(0.7978845608028654) * (x + x.number(0.044715) * x * x * x);
  return x.number(0.5) * x * (x.number(1) + inner.apply(Unary::tanh));
}

Tensor gelu_erf(const Operands& in, const CompositeOptions& /*options*/) {
  const Tensor& x = in[0];
  const Tensor inner = x * x.number(std::numbers::sqrt2 / 2);
  return x.number(0.5) * x * (x.number(1) + inner.apply(Unary::erf));
}

Tensor ceil(const Operands& in, const CompositeOptions& /*options*/) {
  return -(-in[0]).apply(Unary::floor);
}

Tensor bit_not(const Operands& in, const CompositeOptions& /*options*/) {
  return in[0].combine(Binary{Binary::bit_xor}, in[0].number(-1));
}

Tensor reduce_mean(const Operands& in, const CompositeOptions& options) {
  return in[0].mean(options.over);
}

Tensor softmax(const Operands& in, const CompositeOptions& options) {
  const Tensor weights = (in[0] - in[0].reduced(Reduce::max, options.over)).apply(Unary::exp);
  return weights / weights.reduced(Reduce::sum, options.over);
}

Tensor log_softmax(const Operands& in, const CompositeOptions& options) {
  const Tensor shifted = in[0] - in[0].reduced(Reduce::max, options.over);
  return shifted - shifted.apply(Unary::exp).reduced(Reduce::sum, options.over).apply(Unary::log);
}

/// The operands after x are eps, and then perhaps a scale and a bias.
Tensor normalized(const Tensor& x, const Operands& in, const Names& over) {
  if (in[1].type().rank() > 0) throw InputError("eps, its second operand, must be a scalar");
  Tensor result = x / ((x * x).mean(over) + in[1]).apply(Unary::sqrt);
  if (in.size() > 2) result = result * in[2].spread(x.axes());
  return in.size() > 3 ? result + in[3].spread(x.axes()) : result;
}

Tensor rmsnorm(const Operands& in, const CompositeOptions& options) {
  return normalized(in[0], in, options.over);
}

Tensor layernorm(const Operands& in, const CompositeOptions& options) {
  return normalized(in[0] - in[0].mean(options.over), in, options.over);
}

/// The operands are q, k, v, and perhaps a mask: an i1 that says which keys a query sees, or a
/// float that is added to the scores.
Tensor attention(const Operands& in, const CompositeOptions& options) {
  const Tensor& q = in[0];
  const auto depth = static_cast<double>(product_of(q.type().axes_named(options.contract.left)));
  Tensor scores = q.apply(DotGeneral{options.contract, options.batch}, {in[1]}) /
                  q.number(std::sqrt(std::max(depth, 1.0)));
  if (in.size() > 3 && in[3].dtype() == DType::i1) {
    scores = in[3]
                 .spread(scores.axes())
                 .apply(Select{}, {scores, q.number(-HUGE_VAL).spread(scores.axes())});
  } else if (in.size() > 3) {
    scores = scores + in[3].spread(scores.axes());
  }
  return scores.apply(composite_named("softmax", {.over = options.over}))
      .apply(DotGeneral{{options.over, options.over}, options.batch}, {in[2]});
}

/// The operands are the data, the counts that it adds to, the lower edge and a bin's width.
Tensor histogram(const Operands& in, const CompositeOptions& options) {
  const Tensor& data = in[0];
  const Tensor& counts = in[1];
  if (data.type().rank() != 1 || counts.type().rank() != 1 || in[2].type().rank() > 0 ||
      in[3].type().rank() > 0)
    throw InputError("it takes two vectors and two scalars");
  const Tensor v = data.reshaped({{unused_name("value", in), data.type().elements()}});
  const Tensor upper = in[2] + v.number(static_cast<double>(counts.extent(options.axis))) * in[3];
  const Tensor is_counted =
      v.combine(Compare{Compare::ge}, in[2])
          .combine(Binary{Binary::bit_and}, v.combine(Compare{Compare::lt}, upper));
  return counts.apply(ScatterAdd{options.axis}, {((v - in[2]) / in[3]).apply(Convert{DType::i64}),
                                                 is_counted.apply(Convert{counts.dtype()})});
}

}  // namespace

std::vector<Definition> layer_definitions() {
  constexpr Takes kFloats = Takes::floats;
  return {{"ceil", 1, 1, kFloats, {}, {}, ceil},
          {"not", 1, 1, Takes::bits, {}, {}, bit_not},
          {"sigmoid", 1, 1, kFloats, {}, {}, sigmoid},
          {"silu", 1, 1, kFloats, {}, {}, silu, true},
          {"gelu", 1, 1, kFloats, {}, {}, gelu, true},
          {"gelu_erf", 1, 1, kFloats, {}, {}, gelu_erf, true},
          {"reduce_mean", 1, 1, kFloats, {"over"}, {}, reduce_mean},
          {"softmax", 1, 1, kFloats, {"over"}, {}, softmax, true},
          {"log_softmax", 1, 1, kFloats, {"over"}, {}, log_softmax, true},
          {"rmsnorm", 2, 3, kFloats, {"over"}, {}, rmsnorm, true},
          {"layernorm", 2, 4, kFloats, {"over"}, {}, layernorm, true},
          {"attention", 3, 4, kFloats, {"over", "contract"}, {"batch"}, attention},
          {"histogram", 4, 4, kFloats, {"axis"}, {}, histogram, true}};
}

}  // namespace assay::tensor
