#include "oracle/formula.h"

#include "core/tensor/composite.h"
#include "core/tensor/rewrite.h"
#include "oracle/dataflow.h"
#include "oracle/evaluate.h"

namespace assay {
namespace {

using namespace tensor;
using oracle::Pass;
using oracle::Step;

/// Decides which composites a sharp rule serves.
struct RuleChooser {
  const Results& inputs;
  const Contract& contract;
  /// The parameters of a scan's body are no inputs.
  bool has_scan;

  bool is_exact(const Program& program, ValueId value) const {
    const Operation& operation = program.operation_of(value);
    if (const auto* parameter = operation.as<Parameter>())
      return !has_scan && inputs[parameter->index].traits.is_exact;
    return operation.is_view() ? is_exact(program, operation.operands[0])
                               : operation.is<Constant>();
  }

  bool operator()(const Program& program, const Operation& operation) const {
    const oracle::Rule* rule = oracle::find_rule(program, operation);
    const auto is_stored_in_half = [](const BoundsTensor& x) { return is_half(x.traits.stored); };
    if (!rule || is_half(contract.accumulator) ||
        (contract.rounds_between_steps && std::ranges::any_of(inputs, is_stored_in_half)))
      return false;
    return !rule->needs_exact_operands ||
           std::ranges::all_of(operation.operands, [&](ValueId x) { return is_exact(program, x); });
  }
};

/// Whether a kernel gets the true result from true operands.
bool keeps_exactness(const Operation& operation, const oracle::Leeway& leeway) {
  if (operation.is<Scatter, Sort, Unspecified, Bitcast, Composite, CustomCall, Scan, Projection>())
    return false;
  return operation.is<Constant>() || (!leeway.has_new_result && !operation.is<Convert, Reduce>());
}

std::vector<int64_t> count_uses(const Program& program, const std::vector<bool>& is_live,
                                std::span<const oracle::Leeway> leeways) {
  std::vector<int64_t> uses(program.value_count());
  for (ValueId value = 0; value < program.value_count(); ++value) {
    for (const ValueId operand : program.operation_of(value).operands)
      uses[operand] += is_live[value] ? 1 : 0;
    if (const std::optional<ValueId> shift = leeways[value].shift) ++uses[*shift];
  }
  return uses;
}

BoundsTensor::Traits traits_of(const Step& step, const Operation& operation,
                               const Results& operands) {
  BoundsTensor::Traits traits{keeps_exactness(operation, step.leeway), true,
                              step.leeway.half.value_or(step.leeway.dtype)};
  // One operation on exact operands gives a zero one sign. A sum or a maximum may give either.
  const bool is_single = !step.contract().allows_rewrites() &&
                         (operation.is<Unary>() ||
                          operation.is<Binary>(Binary::add, Binary::sub, Binary::mul, Binary::div));
  for (size_t i = 0; const BoundsTensor& operand : operands) {
    const bool is_moved = oracle::only_moves(operation, i++) || operation.is<Unary>(Unary::neg);
    const bool is_choice = operation.is<Select, Gather>() && !is_moved;
    traits.is_exact &= operand.traits.is_exact;
    traits.has_signed_zeros &= is_choice ? operand.traits.is_exact
                                         : operand.traits.has_signed_zeros &&
                                               (is_moved || (is_single && operand.traits.is_exact));
  }
  traits.has_signed_zeros &= !operation.is<Projection>();
  return traits;
}

/// A softmax is the same with any shift, so a wide error in that brings it no nearer to a pole.
BoundsTensor as_shift(const BoundsTensor& peaks) {
  constexpr double kWidest = 0.125;
  return BoundsTensor::derived(peaks.size(), {peaks}, [=](const Positions& wanted) {
    Tile tile = peaks.read(wanted);
    for (int64_t i = 0; i < tile.size(); ++i) {
      if (tile[i].radius > kWidest) tile.set(i, Ball{tile[i].value, kWidest, tile[i].reach});
    }
    return tile;
  });
}

/// Each element is its own place, were the axis the last one.
BoundsTensor counted_by_rows(const Type& type, const std::string& axis) {
  const int64_t extent = type.axis(axis).extent;
  const int64_t inner = strides_of(type.shape())[type.position_of(axis)];
  return BoundsTensor::derived(type.elements(), {}, [=](const Positions& wanted) {
    Tile tile(wanted.size());
    for (int64_t i = 0; i < tile.size(); ++i) {
      const int64_t row = wanted[i] / (extent * inner) * inner + wanted[i] % inner;
      tile.set(i, Ball{static_cast<double>(row * extent + wanted[i] / inner % extent)});
    }
    return tile;
  });
}

}  // namespace

Formula::Formula(const Program& program, Results inputs, std::vector<DType> results,
                 Promises promises)
    : given_(&program),
      inputs_(std::move(inputs)),
      results_(std::move(results)),
      promises_(std::move(promises)) {
  const RuleChooser keeps_whole{inputs_, promises_.contract, program.contains_scan()};
  for (ValueId value = 0; value < program.value_count() && !expanded_; ++value) {
    const Operation& operation = program.operation_of(value);
    if (operation.is<Composite>() && !keeps_whole(program, operation))
      expanded_ = expand_composites(program, keeps_whole);
  }
  leeways_ = oracle::leeway_of(this->program(), inputs_, results_, promises_.contract);
}

Results Formula::evaluate(const Pass& pass, const std::shared_ptr<oracle::Sightings>& seen,
                          const Answers& answers) const {
  const Program& own = program();
  const std::vector<bool> is_live = find_live(own, own.outputs());
  std::vector<int64_t> uses_left = count_uses(own, is_live, leeways_);

  std::vector<Results> values(own.value_count());
  std::map<size_t, BoundsTensor> outputs;
  for (ValueId value = 0; value < own.value_count(); ++value) {
    if (!is_live[value]) continue;
    const Operation& operation = own.operation_of(value);
    Contract contract = promises_.contract;
    if (const auto depth = promises_.sum_depth ? promises_.sum_depth(own, value) : std::nullopt)
      contract.sum_depth = depth;
    const Step step{
        {leeways_[value].dtype, contract}, leeways_[value], pass, pass.first_id + value, seen};

    Results& results = values[value] = results_of(step, value, values, answers);
    const BoundsTensor unrounded = results.front();
    results.front() = rounded_result(step, operation, unrounded);
    const bool is_stored = pass.gives_bounds() && !results_.empty() && !operation.is<Parameter>();
    for (size_t i = 0; i < own.outputs().size(); ++i) {
      if (own.outputs()[i] == value)
        outputs.emplace(i, as_output(step, i, is_stored ? unrounded : results.front()));
    }
    // A small tensor that is read more than once is best worked out once.
    if (uses_left[value] > 1 && results.front().size() <= 16 * Tile::kLength)
      results.front() = results.front().kept();
    for (const ValueId operand : operation.operands) {
      if (--uses_left[operand] == 0) values[operand].clear();
    }
  }
  Results ordered;
  for (auto& [index, output] : outputs) ordered.push_back(std::move(output));
  return ordered;
}

Results Formula::results_of(const Step& step, ValueId value, const std::vector<Results>& values,
                            const Answers& answers) const {
  const Operation& operation = program().operation_of(value);
  if (const auto* parameter = operation.as<Parameter>()) return {inputs_.at(parameter->index)};
  if (const auto* projection = operation.as<Projection>())
    return {values[operation.operands[0]][projection->carry]};
  Results operands;
  for (const ValueId operand : operation.operands) operands.push_back(values[operand].front());
  const BoundsTensor::Traits traits = traits_of(step, operation, operands);
  for (const auto& [operand, dtype] : step.leeway.fp8_factors) {
    if (step.pass.gives_bounds())
      operands[operand] = oracle::with_subnormals_lined_up(operands[operand], dtype);
  }
  for (uint32_t place = 1; const auto& [operand, slack] : step.leeway.operands)
    operands[operand] = loosened(step, operands[operand], slack, place++);
  const auto answer = answers.find(value);
  Results results = evaluate_step(step, program(), value, operands, promises_,
                                  answer == answers.end() ? oracle::Answer() : answer->second);
  // In the worst case, the slack on each weight covers this.
  if (step.leeway.shift && step.pass.kind >= Pass::likely)
    results.front() =
        oracle::through_logarithm(results.front(), values[*step.leeway.shift].front());
  const auto is_shifted_by_it = [&](const oracle::Leeway& later) { return later.shift == value; };
  if (step.pass.kind == Pass::likely && step.leeway.half && operation.is<Reduce>(Reduce::max) &&
      std::ranges::any_of(leeways_, is_shifted_by_it))
    results.front() = as_shift(results.front());
  results.front().traits = traits;
  return results;
}

BoundsTensor Formula::as_output(const Step& step, size_t index, const BoundsTensor& x) const {
  if (results_.empty() || !is_float(step.math.dtype()) || !step.pass.gives_bounds()) return x;
  // A result that is computed in f32 is an f32 before it is stored as anything wider.
  if (results_[index] == DType::f64 && step.math.dtype() == DType::f32)
    return loosened(step, x, {.units = 1, .is_of_itself = true}, 0);
  return step.math.has_intrinsics() ? loosened(step, x, {}, 0) : x;
}

Formula::Answers Formula::answers_in(std::span<const HostTensor* const> results) const {
  const Program& own = program();
  Answers answers;
  for (size_t index = 0; index < results.size(); ++index) {
    ValueIds path{own.outputs()[index]};
    const auto last = [&]() -> const Operation& { return own.operation_of(path.back()); };
    while (last().is_view() ||
           (last().is<Convert>() && is_integer(own.type_of(path.back()).dtype())))
      path.push_back(last().operands[0]);
    if (!last().is<Sort>(Sort::indices)) continue;

    // The same views of a tensor that counts its own elements tell where each one has gone.
    BoundsTensor places = counted_by_rows(own.type_of(path.back()), last().as<Sort>()->axis);
    for (auto value = path.rbegin() + 1; value != path.rend(); ++value) {
      if (own.operation_of(*value).is_view()) places = oracle::view_of(own, *value, places);
    }
    oracle::Answer& answer = answers[path.back()];
    answer.resize(own.type_of(path.back()).elements());
    places.for_each_tile(0, places.size(), [&](int64_t offset, const Tile& tile) {
      for (int64_t i = 0; i < tile.size(); ++i)
        answer[static_cast<size_t>(tile[i].value)] = results[index]->at(offset + i).to_integer();
    });
  }
  return answers;
}

std::vector<Formula::Answers> Formula::continuations(const Answers& answers,
                                                     const oracle::Sightings& seen) const {
  std::vector<Answers> all;
  for (ValueId value = 0; value < program().value_count() && all.empty(); ++value) {
    const auto open = seen.open_choices.find(&program().operation_of(value));
    if (open == seen.open_choices.end() || answers.contains(value)) continue;
    for (const oracle::Answer& answer : open->second) all.emplace_back(answers)[value] = answer;
  }
  return all;
}

Results evaluate_alone(const Program& program, const Operation& operation,
                       const std::vector<Results>& values, const Promises& promises) {
  if (const auto* projection = operation.as<Projection>())
    return {values[operation.operands[0]][projection->carry]};
  Recorder recorder("alone", Limits::none());
  const Emitter emitter(recorder);
  Operation own = operation;
  Results inputs;
  for (ValueId& operand : own.operands) {
    if (program.operation_of(operand).is<Constant>()) {
      operand = emitter.emit(program.operation_of(operand));
    } else {
      inputs.push_back(values[operand].front());
      operand = emitter.parameter(fmt::format("x{}", inputs.size()), program.type_of(operand));
    }
  }
  ValueIds outputs{emitter.emit(std::move(own))};
  for (size_t carry = 1; operation.is<Scan>() && carry < operation.operands.size(); ++carry)
    outputs.push_back(emitter.projection(outputs.front(), carry));
  const Program alone = recorder.finish(outputs);
  Results results = Formula(alone, std::move(inputs), {}, promises).evaluate();
  for (BoundsTensor& result : results) result = result.kept();
  return results;
}

}  // namespace assay
