#include "oracle/dataflow.h"

#include "core/tensor/composite.h"

namespace assay::oracle {
namespace {

using namespace tensor;

bool is_softmax(const Operation& operation) {
  return operation.is<Composite>() && mnemonic(operation).ends_with("softmax");
}

/// Whether a factor can be moved from its result to its operands, though it is no sum or product.
bool lets_factors_through(const Operation& operation) {
  return operation.is<Reduce>(Reduce::max, Reduce::min) ||
         operation.is<Binary>(Binary::max, Binary::min) || operation.is<Unary>(Unary::abs);
}

class FlowTracer {
 public:
  FlowTracer(const Program& program, const Contract& contract, Dataflow& flow)
      : program_(program), contract_(contract), origins_(flow.origins) {}

  Origin origin_of(ValueId value) const {
    const Operation& operation = program_.operation_of(value);
    Origin origin{.is_uniform = !operation.is<Iota>()};
    if (operation.is<Constant>()) origin.is_uniform = program_.uniform_constant(value).has_value();
    origin.is_broadcast = origin.is_uniform;
    for (size_t i = 0; const ValueId operand : operation.operands) {
      const Origin& own = origins_[operand];
      origin.is_uniform &= own.is_uniform;
      origin.is_broadcast &= own.is_broadcast || operation.is<Broadcast, BroadcastInDim>();
      if (is_float(program_.type_of(operand).dtype())) take_in(origin, own, value, i);
      ++i;
    }
    origin.is_mixed |= mixes_sums(operation, origin);
    if (operation.is<Reduce>(Reduce::max)) origin.shift = value;
    if (operation.is<Unary>(Unary::exp, Unary::exp2) || is_softmax(operation))
      origin.is_softmax_weight = origin.shift || is_softmax(operation);
    if (operation.is<Binary>(Binary::add, Binary::sub)) {
      const Origin& a = origins_[operation.operands[0]];
      const Origin& b = origins_[operation.operands[1]];
      origin.additions = a.additions + b.additions + 1;
      origin.addends = a.addends + b.addends;
      origin.unscaled_terms = a.unscaled_terms + b.unscaled_terms;
    }
    origin.is_product |=
        operation.is<Binary>(Binary::mul, Binary::div) || operation.is<Composite>();
    if (is_sum(operation)) origin.unscaled_terms = origin.additions = length_of(value);
    if (operation.is<DotGeneral>() && origins_[operation.operands[0]].fp8 &&
        origins_[operation.operands[1]].fp8)
      origin.fp8_terms = length_of(value);
    if (const DType dtype = program_.type_of(value).dtype(); is_half(dtype)) {
      origin.half = dtype;
      origin.has_wider_input = false;
    } else if (is_fp8(dtype)) {
      origin.fp8 = dtype;
      origin.is_quantized |= operation.is<tensor::Convert>();
    }
    return origin;
  }

  /// What becomes of an operand, given what becomes of the result.
  Fate fate_through(ValueId value, size_t operand, const Fate& after) const {
    const Operation& operation = program_.operation_of(value);
    Fate fate = after;
    fate.is_averaged = false;
    fate.is_computed_on |= !only_moves(operation, operand) && !is_narrowing(value);
    if (operation.is<Broadcast, BroadcastInDim>()) fate.repeats = 1;
    if (carries_terms(value, operand)) return fate;
    if (operation.is<Binary>(Binary::add, Binary::sub)) {
      const Origin& other = origins_[operation.operands[1 - operand]];
      fate.additions += other.additions + 1;
      fate.steps += other.addends;
      return fate;
    }
    if (operation.is<Binary>(Binary::mul, Binary::div)) return scaled(fate, operation, operand);
    if (is_sum(operation)) return summed(fate, value, operand);

    Fate ended{.is_computed_on = true, .reaches_wide_result = after.reaches_wide_result};
    if (lets_factors_through(operation)) ended.steps = ended.scales = after.scales;
    // A factor of log2(e) may come before an exponential.
    if (operation.is<Unary>(Unary::exp, Unary::exp2) || is_softmax(operation) ||
        operation.is<SparseCrossEntropy, CustomCall, Scan>())
      ended.steps = ended.scales = 1;
    return ended;
  }

 private:
  /// Whether the operand's terms are the result's, with nothing done to them that could round.
  bool carries_terms(ValueId value, size_t operand) const {
    const Operation& operation = program_.operation_of(value);
    return only_moves(operation, operand) || operation.is<Unary>(Unary::neg) ||
           (operation.is<Convert>() && size_of(program_.type_of(value).dtype()) > 1 &&
            is_float(program_.type_of(value).dtype()));
  }

  /// Whether it takes some elements from a source that has fewer terms than the result may have.
  /// Zeros and infinities, as in a mask or a padding, never round.
  bool mixes_sums(const Operation& operation, const Origin& result) const {
    for (size_t i = 0; const ValueId operand : operation.operands) {
      if (!only_moves(operation, i++)) continue;
      const std::optional<Scalar> number = program_.uniform_constant(operand);
      if (number && (number->to_double() == 0 || std::isinf(number->to_double()))) continue;
      const Origin& own = origins_[operand];
      if (own.additions < result.additions || own.addends < result.addends) return true;
    }
    return false;
  }

  /// A conversion that rounds as a store does needs no rounding before it.
  bool is_narrowing(ValueId value) const {
    const auto* convert = program_.operation_of(value).as<Convert>();
    return convert != nullptr && is_float(convert->to) && !convert->saturates &&
           convert->rounding == Rounding::usual && convert->to != DType::f32 &&
           size_of(convert->to) > 1 && program_.operand_type(value, 0).dtype() == DType::f32;
  }

  void take_in(Origin& origin, const Origin& own, ValueId value, size_t operand) const {
    const Operation& operation = program_.operation_of(value);
    if (own.half && origin.half != DType::bf16) origin.half = own.half;
    origin.has_wider_input |= own.has_wider_input;
    if (is_sum(operation)) return;
    origin.shift = std::max(origin.shift, own.shift);
    const bool is_scaled =
        operation.is<Binary>(Binary::mul) || (operation.is<Binary>(Binary::div) && operand == 0);
    if (carries_terms(value, operand) || lets_factors_through(operation))
      origin.unscaled_terms = std::max(origin.unscaled_terms, own.unscaled_terms);
    if (!carries_terms(value, operand) && !is_scaled) return;
    origin.additions = std::max(origin.additions, own.additions);
    origin.addends = std::max(origin.addends, own.addends);
    origin.scaled_terms =
        std::max({origin.scaled_terms, own.scaled_terms, is_scaled ? own.unscaled_terms : 1});
    origin.fp8_terms = std::max(origin.fp8_terms, own.fp8_terms);
    origin.is_mixed |= own.is_mixed;
    origin.is_product |= own.is_product;
    origin.is_quantized |= own.is_quantized;
    if (own.fp8 && (!is_scaled || origins_[operation.operands[1 - operand]].is_broadcast))
      origin.fp8 = own.fp8;
    origin.is_softmax_weight |= own.is_softmax_weight;
  }

  Fate scaled(Fate fate, const Operation& operation, size_t operand) const {
    ++fate.scales;
    ++fate.steps;
    const Origin& factor = origins_[operation.operands[1 - operand]];
    if (!factor.is_broadcast) ++fate.varied_steps;
    fate.is_averaged = factor.is_uniform;
    fate.is_summed_evenly &= factor.is_broadcast;
    if (!fate.is_averaged) fate.repeats = 1;
    if (operation.is<Binary>(Binary::mul) || operand == 0) return fate;
    // A divisor's terms cannot join those of the quotient.
    return {.scales = fate.scales,
            .steps = fate.scales,
            .is_computed_on = true,
            .reaches_wide_result = fate.reaches_wide_result};
  }

  Fate summed(Fate fate, ValueId value, size_t operand) const {
    const Operation& operation = program_.operation_of(value);
    const double length = capped(length_of(value) * fate.repeats);
    fate.additions += length * origins_[operation.operands[operand]].addends;
    fate.repeats = operation.is<DotGeneral>() ? 1 : length;
    // This sum's own terms take the factors. Those that go further back have been merged into one.
    fate.scales = std::min(fate.scales, 1.0);
    // A partial sum is an accumulator, and so is no step that may be rounded to a half.
    fate.steps = fate.scales;
    fate.varied_steps = 0;
    fate.is_summed = true;
    fate.is_summed_evenly =
        !operation.is<DotGeneral>() || origins_[operation.operands[1 - operand]].is_uniform;
    return fate;
  }

  double capped(double length) const {
    return std::min(length, static_cast<double>(contract_.sum_depth.value_or(INT64_MAX)));
  }

  /// The most terms in one of a sum's elements, or the depth that the contract promises.
  double length_of(ValueId value) const {
    const Operation& operation = program_.operation_of(value);
    const Type& x = program_.operand_type(value, 0);
    int64_t length = 1;
    if (const auto* reduce = operation.as<Reduce>())
      length = product_of(x.axes_named(reduce->axes));
    if (const auto* dot = operation.as<DotGeneral>())
      length = product_of(x.axes_named(dot->contract.left));
    if (const auto* running = operation.as<Cumulative>()) length = x.axis(running->axis).extent;
    if (operation.is<ScatterAdd>()) length += program_.operand_type(value, 1).elements();
    return std::max(capped(static_cast<double>(length)), 1.0);
  }

  const Program& program_;
  const Contract& contract_;
  const std::vector<Origin>& origins_;
};

Origin origin_of_input(const Type& type, DType stored) {
  Origin origin{.is_uniform = type.rank() == 0};
  origin.is_broadcast = origin.is_uniform;
  if (is_half(stored)) origin.half = stored;
  if (is_fp8(stored)) origin.fp8 = stored;
  origin.has_wider_input = is_float(stored) && size_of(stored) > 2 && !origin.is_uniform;
  return origin;
}

}  // namespace

void Fate::merge(const Fate& other) {
  scales = std::max(scales, other.scales);
  additions = std::max(additions, other.additions);
  const double common_steps = std::max(steps - varied_steps, other.steps - other.varied_steps);
  steps = std::max(steps, other.steps);
  varied_steps = steps - common_steps;
  repeats = std::max(repeats, other.repeats);
  meets_others |= other.meets_others;
  is_summed |= other.is_summed;
  is_summed_evenly |= other.is_summed_evenly;
  is_averaged |= other.is_averaged;
  is_computed_on |= other.is_computed_on;
  reaches_wide_result |= other.reaches_wide_result;
}

Dataflow::Dataflow(const Program& program, std::span<const BoundsTensor> inputs,
                   std::span<const DType> results, const Contract& contract)
    : fates(program.value_count()) {
  const FlowTracer tracer(program, contract, *this);
  for (ValueId value = 0; value < program.value_count(); ++value) {
    const auto* parameter = program.operation_of(value).as<Parameter>();
    origins.push_back(parameter
                          ? origin_of_input(parameter->type, inputs[parameter->index].traits.stored)
                          : tracer.origin_of(value));
  }
  std::vector<bool> is_live(program.value_count());
  for (size_t i = 0; const ValueId output : program.outputs()) {
    const bool is_wide = !results.empty() && is_float(results[i]) && size_of(results[i]) > 2;
    fates[output].merge({.is_computed_on = results.empty(), .reaches_wide_result = is_wide});
    is_live[output] = true;
    ++i;
  }
  for (ValueId value = program.value_count(); value-- > 0;) {
    if (!is_live[value]) continue;
    const std::optional<Scalar> number = program.uniform_constant(value);
    if (number && is_float(program.type_of(value).dtype()) && std::isfinite(number->to_double()))
      constants.insert(std::abs(number->to_double()));
    for (size_t i = 0; const ValueId operand : program.operation_of(value).operands) {
      fates[operand].merge(tracer.fate_through(value, i++, fates[value]));
      fates[operand].meets_others |=
          fates[value].meets_others || !program.operation_of(value).is_elementwise();
      is_live[operand] = true;
    }
  }
}

bool is_sum(const Operation& operation) {
  return operation.is<Reduce>(Reduce::sum) || operation.is<Cumulative>(Cumulative::sum) ||
         operation.is<DotGeneral, ScatterAdd>();
}

bool only_moves(const Operation& operation, size_t operand) {
  if (operation.is<Select>()) return operand > 0;
  if (operation.is<Gather, Scatter>()) return operand != 1;
  return operation.is_view() || operation.is<Concat, Projection>();
}

}  // namespace assay::oracle
