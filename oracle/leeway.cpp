#include "oracle/leeway.h"

#include "oracle/bounds/functions.h"
#include "oracle/dataflow.h"
#include "oracle/error_model.h"

namespace assay::oracle {
namespace {

using namespace tensor;

/// The roundings that a rewrite may add to a step, as when it splits a constant in two.
constexpr double kRewriteUnits = 2;
/// Those that it may add to a term of a sum, as when it writes a weighted mean as a lerp.
constexpr double kTermUnits = 4;

bool rounds(const Operation& operation) {
  if (const auto* unary = operation.as<Unary>()) return function_of(unary->op).units > 0;
  if (operation.is<Binary>()) return !operation.is<Binary>(Binary::max, Binary::min);
  return is_sum(operation) ||
         operation.is<Constant, Iota, Cumulative, SparseCrossEntropy, Composite, CustomCall>();
}

/// Whether a number is so short that it can only be meant exactly, as 0.5 or 127 is.
bool is_short(double number) {
  int exponent = 0;
  const double digits = std::ldexp(std::frexp(number, &exponent), 12);
  return !std::isfinite(number) || digits == std::floor(digits);
}

/// Works out the leeway of one value whose result is a float.
class Allowance {
 public:
  Allowance(const Program& program, ValueId value, const Dataflow& flow, const Contract& contract)
      : program_(program),
        value_(value),
        operation_(program.operation_of(value)),
        flow_(flow),
        fate_(flow.fates[value]),
        contract_(contract) {}

  Leeway find(DType computed_in) && {
    const DType declared = program_.type_of(value_).dtype();
    const Origin& origin = flow_.origins[value_];
    leeway_.dtype = computed_in;
    leeway_.is_only_stored = !fate_.is_computed_on;
    // As in PyTorch, a step that takes in an f32 tensor is done in f32. Where its results end up
    // in halves all the same, kernels do not keep to that.
    if (is_half(declared) ||
        (contract_.rounds_between_steps && (!origin.has_wider_input || !fate_.reaches_wide_result)))
      leeway_.half = origin.half;
    leeway_.may_use_tensor_cores = operation_.is<DotGeneral>() && computed_in == DType::f32 &&
                                   contract_.accuracy == Accuracy::tf32;
    if (const auto* convert = operation_.as<Convert>()) leeway_.is_optional = is_optional(*convert);
    // A large whole number may be no half.
    const bool is_whole = leeway_.half && operation_.is<Unary>(Unary::round, Unary::floor);
    leeway_.has_new_result = rounds(operation_) || leeway_.is_optional || is_whole;
    if (!leeway_.has_new_result) return std::move(leeway_);

    // A function's error and a sum's already count their last rounding.
    const bool is_counted = !operation_.is<Binary>(Binary::add, Binary::sub, Binary::mul) &&
                            !operation_.is<Constant, Iota, Convert>();
    leeway_.own = {is_counted ? 0.0 : 1.0, leeway_.half ? 1.0 : 0.0, leeway_.half, true};
    leeway_.own.stays_apart = !fate_.meets_others;
    if (contract_.allows_rewrites() && !operation_.is<Constant, Iota, Convert>() && !is_whole)
      allow_rewrites();
    return std::move(leeway_);
  }

 private:
  const Origin& origin_of(size_t operand) const {
    return flow_.origins[operation_.operands[operand]];
  }

  bool is_optional(const Convert& convert) const {
    if (convert.rounding == Rounding::optional) return true;
    const DType from = program_.operand_type(value_, 0).dtype();
    if (!contract_.allows_rewrites() || convert.saturates || !is_float(from) ||
        (convert.rounding != Rounding::usual && convert.rounding != Rounding::nearest))
      return false;
    return is_half(convert.to) ? origin_of(0).half == convert.to : convert.to == DType::f32;
  }

  void add(size_t operand, Slack slack) {
    slack.stays_apart = !fate_.meets_others && operation_.is_elementwise();
    if (!slack.is_none()) leeway_.operands.emplace_back(operand, slack);
  }

  bool is_square(ValueId value) const {
    const Operation& step = program_.operation_of(value);
    if (step.is<Binary>(Binary::mul)) return step.operands[0] == step.operands[1];
    return step.is<Binary>(Binary::pow) && is_number(step.operands[1], 2);
  }

  bool is_number(ValueId value, double number) const {
    const std::optional<Scalar> constant = program_.uniform_constant(value);
    return constant && constant->to_double() == number;
  }

  /// Roundings to the step's half, if it has one.
  double in_half(double count) const { return leeway_.half ? count : 0; }

  void allow_rewrites() {
    const bool has_compound_operand = std::ranges::any_of(
        operation_.operands, [&](ValueId operand) { return flow_.origins[operand].is_compound(); });
    bool is_rewritten = fate_.scales > 0 || has_compound_operand;
    if (operation_.is<Binary>(Binary::add, Binary::sub)) {
      is_rewritten |= fate_.additions > 0;
      if (is_rewritten) allow_regrouped_terms();
    } else if (operation_.is<Binary>(Binary::mul, Binary::div)) {
      is_rewritten = allow_regrouped_factors(is_rewritten);
      if (flow_.origins[value_].fp8 && fate_.is_summed && !fate_.is_summed_evenly)
        note_fp8_factors();
    } else if (is_sum(operation_)) {
      is_rewritten = fate_.scales > 0 || fate_.additions > 0;
      allow_regrouped_sum();
    } else {
      is_rewritten = true;
      // The argument may be multiplied by log2(e) first. The terms of a sum have paid for that.
      if (operation_.is<Unary>(Unary::exp) && origin_of(0).may_be_one_addend())
        add(0, {.half_units = in_half(1), .half = leeway_.half});
      // These may take two steps.
      if (operation_.is<Unary>(Unary::rsqrt) || operation_.is<Binary>(Binary::pow))
        leeway_.own.half_units *= 2;
    }
    leeway_.is_regrouped = is_rewritten || (has_compound_operand && is_sum(operation_));
    if (is_rewritten) {
      leeway_.own.units += kRewriteUnits;
      leeway_.own.is_of_itself = false;
    }
    for (size_t operand = 0; operand < operation_.operands.size(); ++operand) allow_at_use(operand);
  }

  /// Each term that is no sum itself pays for every addition that it could be part of.
  void allow_regrouped_terms() {
    for (size_t i = 0; i < 2; ++i) {
      const Origin& own = origin_of(i);
      const Origin& other = origin_of(1 - i);
      Slack slack{.half = leeway_.half};
      if (own.may_be_no_sum()) {
        slack.units = kTermUnits + kQuotient * fate_.scales + other.additions + fate_.additions;
      }
      // Where each term is summed by itself, that sum's error is common to its elements. Either
      // sum is at most the whole plus the other, so a term that is broadcast can stand for both.
      const double shares = 1 + (own.is_broadcast ? 1 : 0) - (other.is_broadcast ? 1 : 0);
      if (fate_.is_summed && (own.may_be_no_sum() || shares > 1))
        slack.common_units = 3 * shares * std::sqrt(fate_.additions);
      // That may be a sum of equal terms, whose errors all add up.
      if (fate_.is_summed_evenly) slack.common_units = fate_.additions / 2;
      if (other.fp8_terms > 0 && own.fp8_terms == 0) {
        leeway_.start_of_fp8_sum = i;
        // Each term may be cut to 13 bits of the start, and all towards zero.
        slack.common_units += 0x1p11 * (other.fp8_terms + 1);
      }
      if (own.may_be_one_addend()) {
        slack.half_units = in_half(fate_.steps + other.addends - 1);
        slack.is_of_products = own.is_uniform;
        if (own.is_uniform)
          slack.common_half_units = slack.half_units - in_half(fate_.varied_steps);
      }
      add(i, slack);
    }
  }

  /// Returns whether the step may be rewritten, given whether that is known already.
  bool allow_regrouped_factors(bool is_rewritten) {
    // A common factor may be taken out of a sum, which changes what is rounded to a half.
    is_rewritten |= leeway_.half && fate_.additions > 0;
    const bool is_quotient = operation_.is<Binary>(Binary::div);
    if (is_quotient) allow_reciprocal();
    // A divisor's terms cannot be taken one by one.
    const double terms = is_quotient ? 1 : origin_of(1).unscaled_terms;
    leeway_.has_terms = origin_of(0).additions > 0 || (!is_quotient && origin_of(1).additions > 0);
    double most_terms = std::max(origin_of(0).unscaled_terms, terms);
    for (size_t i = 0; i < (is_quotient ? 1 : 2); ++i) {
      if (origin_of(1 - i).is_uniform) most_terms = std::max(most_terms, origin_of(i).scaled_terms);
    }
    is_rewritten |= most_terms > 1;
    if (is_rewritten) leeway_.terms_in_half = in_half(most_terms);
    if (leeway_.is_in_f16()) leeway_.ends_reach = {origin_of(0).unscaled_terms > 1, terms > 1};
    return is_rewritten;
  }

  void allow_reciprocal() {
    const Origin& divisor = origin_of(1);
    leeway_.has_product_below = divisor.is_product && divisor.additions == 0;
    add(1, {.half_units = in_half(1),
            .half = leeway_.half,
            .is_of_reciprocal = true,
            .common_half_units = divisor.is_uniform ? in_half(1) : 0});
  }

  void note_fp8_factors() {
    for (const size_t operand : {0, 1}) {
      if (const Origin& own = origin_of(operand); own.fp8 && !own.is_product)
        leeway_.fp8_factors.emplace_back(operand, *own.fp8);
    }
  }

  void allow_regrouped_sum() {
    const bool is_product = operation_.is<DotGeneral>();
    if (is_product && contract_.rounds_between_steps && !leeway_.half)
      operand_half_ = flow_.origins[value_].half;
    leeway_.may_use_tensor_cores |=
        is_product && flow_.origins[value_].half && leeway_.dtype == DType::f32;
    leeway_.is_of_fp8 =
        is_product && leeway_.dtype == DType::f32 && origin_of(0).fp8 && origin_of(1).fp8;
    leeway_.is_quantized =
        leeway_.is_of_fp8 && (origin_of(0).is_quantized || origin_of(1).is_quantized);
    leeway_.may_use_tensor_cores |= leeway_.is_of_fp8;
    if (leeway_.is_of_fp8) note_fp8_factors();
    leeway_.may_add_start_last = leeway_.half.has_value();
    leeway_.repeats = fate_.repeats;
    leeway_.later_additions = fate_.additions;
    leeway_.is_mean = fate_.is_averaged && operation_.is<Reduce>();
    leeway_.is_of_squares = operation_.is<Reduce>() && is_square(operation_.operands[0]) &&
                            is_number(operation_.operands[1], 0);
    // PyTorch takes a mean in one step, so the sum within it has no half's range to keep to.
    leeway_.own.may_overflow_half = !leeway_.is_mean;
    // A scale may be folded into the terms, or shared out between their two factors.
    const double scales = is_product ? fate_.scales / 2 : fate_.scales;
    for (size_t i = 0; i < operation_.operands.size(); ++i) {
      if (i == 1 && !is_product) continue;
      leeway_.is_rescaled |= origin_of(i).is_softmax_weight;
      add(i, {kQuotient * scales, in_half(scales), leeway_.half});
    }
    const std::optional<ValueId> shift = origin_of(0).shift;
    if (leeway_.is_rescaled && shift && program_.type_of(*shift) == program_.type_of(value_))
      leeway_.shift = shift;
  }

  /// An operand that is no half yet may become one. A long constant may have been worked out in
  /// another way, and a product with it may be a quotient.
  void allow_at_use(size_t operand) {
    const ValueId source = operation_.operands[operand];
    if (!is_float(program_.type_of(source).dtype())) return;
    const Origin& origin = origin_of(operand);
    const std::optional<DType> half = leeway_.half ? leeway_.half : operand_half_;
    if (half && (!origin.half || (operand_half_ && origin.has_wider_input))) {
      add(operand, {.half_units = 1,
                    .half = half,
                    .is_of_itself = true,
                    .common_half_units = origin.is_uniform ? 1.0 : 0.0});
    }
    const std::optional<Scalar> constant = program_.uniform_constant(source);
    if (!constant || is_short(constant->to_double()) || operation_.is<Composite, CustomCall>())
      return;
    const double lost = units_lost_as_complement(std::abs(constant->to_double()));
    const double units = operation_.is<Binary>(Binary::mul) ? kQuotient + 1 : kRewriteUnits;
    add(operand, {.units = units + lost, .common_units = lost});
  }

  /// A program that has both b and 1 - b, as a moving average does, leaves a kernel free to
  /// subtract the f32 that is nearest to b.
  double units_lost_as_complement(double number) const {
    const double other = round_to(DType::f32, 1 - number);
    if (number >= 0.5 || other == 1 || leeway_.dtype != DType::f32 ||
        !flow_.constants.contains(other))
      return 0;
    return std::abs(1 - other - number) / (kU * number);
  }

  const Program& program_;
  ValueId value_;
  const Operation& operation_;
  const Dataflow& flow_;
  const Fate& fate_;
  const Contract& contract_;
  Leeway leeway_;
  /// For a matrix product that does not work in a half, but whose operands may be halves.
  std::optional<DType> operand_half_;
};

}  // namespace

std::vector<Leeway> leeway_of(const Program& program, std::span<const BoundsTensor> inputs,
                              std::span<const DType> results, const Contract& contract) {
  const Dataflow flow(program, inputs, results, contract);
  // A widening cast asks for no more precision than the inputs have.
  const bool has_f64 =
      !contract.allows_rewrites() ||
      std::ranges::any_of(inputs, [](const auto& x) { return x.traits.stored == DType::f64; });
  std::vector<Leeway> all;
  all.reserve(program.value_count());
  for (ValueId value = 0; value < program.value_count(); ++value) {
    const DType dtype = program.type_of(value).dtype();
    all.push_back(is_float(dtype) ? Allowance(program, value, flow, contract)
                                        .find(dtype == DType::f64 && has_f64 ? dtype : DType::f32)
                                  : Leeway{dtype});
  }
  return all;
}

}  // namespace assay::oracle
