#include "properties/tests/formulas/rewriter.h"

#include <numbers>

#include "core/tensor/composite.h"
#include "core/tensor/composites/tensor.h"
#include "core/tensor/rewrite.h"

namespace assay::trials {
namespace {

using tensor::Binary;
using tensor::DotGeneral;
using tensor::Operation;
using tensor::Reduce;
using tensor::Tensor;
using tensor::Unary;
using tensor::ValueId;

/// Records the program again. It tries each rewrite on each operation, whose operands it has
/// rewritten already.
class Rewriter {
 public:
  Rewriter(const tensor::Program& program, Random& random)
      : program_(program), random_(random), eagerness_(random.among<int>({20, 50, 90})) {}

  Rewritten run(DType stored) && {
    const tensor::ValueIds outputs =
        translate(program_, program_.outputs(), [&](ValueId original, const Operation& operation) {
          return translated_.emplace_back(rewrite_one(original, operation, stored));
        });
    Rewritten result{recorder_.finish(outputs)};
    const int rounding = is_half(stored) ? random_.among<int>({0, 50, 100}) : 0;
    std::vector<bool> has_input;
    for (ValueId value = 0; value < result.program.value_count(); ++value) {
      const Operation& operation = result.program.operation_of(value);
      has_input.push_back(operation.is<tensor::Parameter>() &&
                          result.program.type_of(value).rank() > 0);
      for (const ValueId operand : operation.operands)
        has_input.back() = has_input.back() || has_input[operand];
      Habit& habit = result.habits.emplace_back(
          Habit{static_cast<Habit::Order>(random_.below(4)), random_.chance(50)});
      habit.ulps = static_cast<int>(random_.between(-2, 2));
      // A rewrite that overflows an f16 where the formula does not is a fault.
      habit.avoids_overflow = stored == DType::f16 && !kinds_.empty();
      if (has_input.back() && !accumulators_.contains(value) && random_.chance(rounding))
        habit.result = stored;
    }
    if (rounding > 0) kinds_.insert("rounding between steps");
    result.kinds = std::move(kinds_);
    return result;
  }

 private:
  using Choice = std::optional<Tensor>;

  ValueId rewrite_one(ValueId original, const Operation& operation, DType stored) {
    // A mean is one step, as in PyTorch. An f16 could not hold the sum within it.
    if (operation.is<Binary>(Binary::div) && stored == DType::f16 &&
        program_.operation_of(program_.operation_of(original).operands[0]).is<Reduce>())
      accumulator(at(operation.operands[0]));
    const ValueId first = recorder_.recorded().value_count();
    Choice other = of_softmax(program_.operation_of(original));
    if (!other) other = try_rewrites(operation);
    // Whatever is made of a partial sum on the way to this result is partial too.
    for (ValueId value = first; other && value < other->id(); ++value) {
      for (const ValueId source : made_by(at(value)).operands) {
        if (accumulators_.contains(source)) accumulators_.insert(value);
      }
    }
    return other ? other->id() : emitter_.emit(operation);
  }

  Tensor at(ValueId value) const { return {emitter_, value}; }
  const Operation& made_by(const Tensor& x) const {
    return emitter_.recorded().operation_of(x.id());
  }
  Tensor operand(const Tensor& x, size_t i) const { return at(made_by(x).operands[i]); }
  bool is_sum(const Tensor& x) const { return made_by(x).is<Reduce>(Reduce::sum); }
  bool is_add(const Tensor& x) const { return made_by(x).is<Binary>(Binary::add, Binary::sub); }
  Tensor like(const Tensor& pattern, const Tensor& a, const Tensor& b) const {
    return a.combine(made_by(pattern).attributes, b);
  }

  /// `x` without the broadcasts that made it.
  Tensor core(const Tensor& x) const {
    if (const std::optional<Scalar> number = emitter_.recorded().uniform_constant(x.id()))
      return x.number(number->to_double());
    return made_by(x).is<tensor::BroadcastInDim>() ? core(operand(x, 0)) : x;
  }

  static bool lies_within(const Tensor& x, const tensor::Axes& axes) {
    return std::ranges::all_of(
        x.axes(), [&](const auto& axis) { return std::ranges::count(axes, axis) > 0; });
  }

  bool takes(const char* kind) {
    if (!random_.chance(eagerness_)) return false;
    kinds_.insert(kind);
    return true;
  }

  /// A partial sum, which a right kernel keeps in f32.
  Tensor accumulator(const Tensor& x) {
    accumulators_.insert(x.id());
    return x;
  }

  Choice try_rewrites(const Operation& operation) {
    if (operation.operands.empty()) return std::nullopt;
    const Tensor a = at(operation.operands.front());
    const Tensor b = at(operation.operands.back());
    if (operation.is<Binary>(Binary::add)) return of_addition(a, b);
    if (operation.is<Binary>(Binary::sub) && is_add(b) && takes("regrouped sums"))
      return (a - operand(b, 0))
          .combine(Binary{made_by(b).is<Binary>(Binary::add) ? Binary::sub : Binary::add},
                   operand(b, 1));
    if (operation.is<Binary>(Binary::mul, Binary::div))
      return of_scaling(operation.attributes, a, b);
    if (operation.is<Reduce>(Reduce::sum)) return of_sum(*operation.as<Reduce>(), a);
    if (const auto* dot = operation.as<DotGeneral>()) return of_product(*dot, a, b);
    if (operation.is<Unary>(Unary::rsqrt) && takes("reciprocals"))
      return a.number(1) / a.apply(Unary::sqrt);
    if (!operation.is<Unary>(Unary::exp) || !takes("folded scales")) return std::nullopt;
    const Tensor log2e = a.number(std::numbers::log2e);
    return of_scaling(Binary{Binary::mul}, a, log2e).value_or(a * log2e).apply(Unary::exp2);
  }

  /// Backward kernels keep a row's log-sum-exp in f32, and take exp(x - lse) for its softmax.
  Choice of_softmax(const Operation& quotient) {
    const auto source = [&](const Operation& of, size_t i) -> const Operation& {
      return program_.operation_of(of.operands[i]);
    };
    if (!quotient.is<Binary>(Binary::div) || !source(quotient, 0).is<Unary>(Unary::exp))
      return std::nullopt;
    const Operation& shifted = source(source(quotient, 0), 0);
    const Tensor sum = core(at(translated_[quotient.operands[1]]));
    if (!shifted.is<Binary>(Binary::sub) || !source(quotient, 1).is<tensor::BroadcastInDim>() ||
        source(source(quotient, 1), 0).operands.front() != quotient.operands[0] ||
        !takes("softmax by its log-sum-exp"))
      return std::nullopt;
    const Tensor peak = core(at(translated_[shifted.operands[1]]));
    // A rounding of the shift would end up in the log-sum-exp, which is an accumulator.
    for (ValueId value = peak.id(); value < sum.id(); ++value) {
      if (made_by(at(value)).is<Binary>(Binary::mul) &&
          core(operand(at(value), 0)).id() == peak.id())
        accumulator(at(value));
    }
    return (at(translated_[shifted.operands[0]]) - (peak + accumulator(sum.apply(Unary::log))))
        .apply(Unary::exp);
  }

  Choice of_addition(const Tensor& a, const Tensor& b) {
    if (is_add(a) && takes("regrouped sums")) return like(a, operand(a, 0) + b, operand(a, 1));
    if (is_add(b) && takes("regrouped sums")) return like(b, a + operand(b, 0), operand(b, 1));
    if (!is_sum(a) || made_by(a).as<Reduce>()->axes.size() != 1 ||
        !takes("sums that start at a bias"))
      return std::nullopt;
    const tensor::Names over = made_by(a).as<Reduce>()->axes;
    const Tensor terms = operand(a, 0);
    return b.spread(replaced(terms.type(), over[0], {{over[0], 1}}))
        .apply(tensor::Concat{over[0]}, {terms})
        .reduced(Reduce::sum, over);
  }

  /// `x` times or over `factor`.
  Choice of_scaling(const tensor::Attributes& op, const Tensor& x, const Tensor& factor) {
    const Tensor scale = core(factor);
    const bool is_quotient = std::get<Binary>(op).op == Binary::div;
    const auto scaled = [&](const Tensor& y) { return y.combine(op, scale.spread(y.axes())); };
    if (is_sum(x) && takes("folded scales"))
      return scaled(operand(x, 0)).reduced(Reduce::sum, made_by(x).as<Reduce>()->axes);
    if (made_by(x).is<DotGeneral>() && lies_within(scale, operand(x, 0).axes()) &&
        takes("folded scales"))
      return scaled(operand(x, 0)).apply(made_by(x).attributes, {operand(x, 1)});
    // Both factors of a square cannot be multiplied out: that is E[x²] - E[x]².
    if (is_add(x) && x.id() != factor.id() && takes("folded scales"))
      return like(x, scaled(operand(x, 0)), scaled(operand(x, 1)));
    if (made_by(x).is<Binary>(Binary::mul, Binary::div) && takes("regrouped products"))
      return like(x, scaled(operand(x, 0)), operand(x, 1));
    if (!is_quotient || !takes("reciprocals")) return std::nullopt;
    return x * (made_by(scale).is<Unary>(Unary::sqrt) ? operand(scale, 0).apply(Unary::rsqrt)
                                                      : x.number(1) / scale);
  }

  Choice of_sum(const Reduce& op, const Tensor& terms) {
    const tensor::Axes kept = terms.type().axes_without(op.axes);
    if (made_by(terms).is<Binary>(Binary::mul, Binary::div) &&
        lies_within(core(operand(terms, 1)), kept) && takes("folded scales"))
      return like(terms, operand(terms, 0).reduced(Reduce::sum, op.axes),
                  core(operand(terms, 1)).spread(kept));
    if (!takes("regrouped sums")) return std::nullopt;
    const auto total = [&](const Tensor& some) {
      return accumulator(some.reduced(Reduce::sum, op.axes));
    };
    if (is_add(terms)) return like(terms, total(operand(terms, 0)), total(operand(terms, 1)));
    const int64_t cut = terms.extent(op.axes[0]) / 3;
    return total(terms.apply(tensor::Slice{op.axes[0], cut})) +
           total(terms.apply(tensor::Slice{op.axes[0], 0, cut}));
  }

  /// As in flash attention, a factor that is the same along the sum comes after it.
  Choice of_product(const DotGeneral& op, const Tensor& a, const Tensor& b) {
    if (!made_by(a).is<Binary>(Binary::mul, Binary::div) ||
        !lies_within(core(operand(a, 1)), op.left_free(a.type())) || !takes("folded scales"))
      return std::nullopt;
    const Tensor sums = operand(a, 0).apply(op, {b});
    // A sum that has yet to be normalized is still an accumulator.
    return like(a, accumulator(sums), core(operand(a, 1)).spread(sums.axes()));
  }

  const tensor::Program& program_;
  Random& random_;
  /// The chance, in per cent, that it takes a rewrite that it could.
  int eagerness_;
  tensor::Recorder recorder_{"rewritten"};
  tensor::Emitter emitter_{recorder_};
  /// For each value of the original so far.
  tensor::ValueIds translated_;
  std::set<ValueId> accumulators_;
  std::set<std::string> kinds_;
};

}  // namespace

Rewritten rewrite_at_random(const tensor::Program& program, DType stored, Random& random) {
  const tensor::Program plain = tensor::expand_composites(program);
  return Rewriter(plain, random).run(stored);
}

}  // namespace assay::trials
