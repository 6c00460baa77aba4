#include "oracle/evaluate.h"

#include "core/tensor/composite.h"
#include "core/tensor/parse.h"

namespace assay::oracle {
namespace {

using namespace tensor;

/// `x`, which has this type, over other axes. It is repeated along those that it lacks.
BoundsTensor arranged(const BoundsTensor& x, const Type& type, std::initializer_list<Axes> groups) {
  const Shape own = strides_of(type.shape());
  Shape shape;
  Shape strides;
  for (const Axes& group : groups) {
    for (const auto& [name, extent] : group) {
      shape.push_back(extent);
      strides.push_back(type.has(name) ? own[type.position_of(name)] : 0);
    }
  }
  return x.strided(shape, strides);
}

/// Each overload gives the operation's value.
struct Evaluator {
  const Step& step;
  const Program& program;
  ValueId value;
  const Results& in;
  const Promises& promises;
  const Answer& answer;

  const Type& result() const { return program.type_of(value); }
  const Type& type(size_t operand) const { return program.operand_type(value, operand); }
  BoundsTensor ordered(size_t operand, std::initializer_list<Axes> groups) const {
    return arranged(in[operand], type(operand), groups);
  }

  // Views. Formula itself sees to parameters and projections.
  BoundsTensor operator()(const auto& /*view*/) const { return view_of(program, value, in[0]); }

  BoundsTensor operator()(const Constant& op) const {
    if (const std::optional<Scalar> element = op.uniform())
      return BoundsTensor::uniform(result().elements(), Bounds::exactly(to_real(*element)));
    const auto payload = std::make_shared<const HostTensor>(op.payload());
    return BoundsTensor::derived(payload->size(), {}, [payload](const Positions& wanted) {
      return BoundsTensor::of(*payload).read(wanted);
    });
  }

  BoundsTensor operator()(const Unspecified& /*op*/) const {
    const Bounds any =
        is_float(result().dtype()) ? Bounds::unspecified() : step.math.any_integer(0);
    return BoundsTensor::uniform(result().elements(),
                                 {0, any.low, any.high, any.may_be_nan, 0, true});
  }

  BoundsTensor operator()(const Iota& op) const {
    const int64_t stride = strides_of(result().shape())[result().position_of(op.axis)];
    const int64_t extent = result().axis(op.axis).extent;
    return BoundsTensor::derived(result().elements(), {}, [=](const Positions& wanted) {
      Tile tile(wanted.size());
      for (int64_t i = 0; i < tile.size(); ++i)
        tile.set(i, Ball{static_cast<double>(wanted[i] / stride % extent)});
      return tile;
    });
  }

  BoundsTensor operator()(const Unary& op) const {
    const auto apply = [&](const BoundsTensor& x) { return elementwise(step, op.op, x); };
    const bool is_whole = op.op == Unary::round || op.op == Unary::floor;
    return is_whole ? quantized(step, in[0], DType::i64, apply) : apply(in[0]);
  }

  BoundsTensor operator()(const Binary& op) const {
    const ValueIds& operands = program.operation_of(value).operands;
    // The noise of x - x cancels in a sample, but not in a kernel that computes x in two ways.
    if (operands[0] == operands[1] && (op.op == Binary::sub || op.op == Binary::div))
      step.seen->defies_noise = true;
    if (const auto start = step.leeway.start_of_fp8_sum; start && step.pass.gives_bounds()) {
      Results own = in;
      own[*start] = as_start_of_fp8_sum(in[*start], in[1 - *start]);
      return elementwise(step, op.op, own[0], own[1]);
    }
    const bool is_square = operands[0] == operands[1] && step.leeway.operands.empty();
    return elementwise(step, op.op, in[0], is_square ? std::nullopt : std::optional(in[1]));
  }

  BoundsTensor operator()(const Compare& op) const { return compare(step, op.op, in[0], in[1]); }

  BoundsTensor operator()(const Select& /*op*/) const {
    return select(step, ordered(0, {result().axes()}), in[1], in[2]);
  }

  BoundsTensor operator()(const Convert& op) const {
    return convert(step, op, type(0).dtype(), in[0]);
  }

  BoundsTensor operator()(const Bitcast& op) const {
    return bitcast(step, type(0).dtype(), op.to, in[0]);
  }

  BoundsTensor operator()(const Concat& op) const { return concat(in, around(op.axis).outer); }

  BoundsTensor operator()(const Reduce& op) const {
    const Axes reduced = type(0).axes_named(op.axes);
    // The softmax of one element is x / x.
    if (step.leeway.is_rescaled && product_of(reduced) == 1) step.seen->defies_noise = true;
    return reduce_rows(step, op.op, ordered(0, {result().axes(), reduced}), result().elements(),
                       product_of(reduced), in[1]);
  }

  BoundsTensor operator()(const Cumulative& op) const {
    return along(op.axis, [&](const BoundsTensor& x, int64_t /*rows*/, int64_t cols) {
      return accumulate_rows(step, op.op, x, cols);
    });
  }

  BoundsTensor operator()(const Sort& op) const {
    return along(op.axis, [&](const BoundsTensor& x, int64_t rows, int64_t cols) {
      if (op.op == Sort::indices) step.seen->has_jump = true;
      if (answer.empty() && step.pass.kind == Pass::worst_case)
        step.seen->open_choices[&program.operation_of(value)] =
            right_answers(step, op, x, rows, cols);
      return sort_rows(step, op, x, rows, cols, answer);
    });
  }

  BoundsTensor operator()(const Gather& op) const {
    return gather(step, in[0], ordered(1, {result().axes()}), indexed(op.axis));
  }

  BoundsTensor operator()(const ScatterAdd& op) const { return scattered(op.axis, true); }
  BoundsTensor operator()(const Scatter& op) const { return scattered(op.axis, false); }

  BoundsTensor operator()(const SparseCrossEntropy& op) const {
    const tensor::Axis& classes = type(0).axis(op.axis);
    return cross_entropy(step, ordered(0, {result().axes(), {classes}}), in[1], classes.extent);
  }

  BoundsTensor operator()(const DotGeneral& op) const {
    const Axes batch = type(0).axes_named(op.batch.left);
    const Axes summed = type(0).axes_named(op.contract.left);
    const Axes left = op.left_free(type(0));
    const Axes right = op.right_free(type(1));
    BoundsTensor a = ordered(0, {batch, left, summed});
    BoundsTensor b = ordered(
        1, {type(1).axes_named(op.batch.right), right, type(1).axes_named(op.contract.right)});
    if (step.leeway.may_use_tensor_cores) {
      const auto place = static_cast<uint32_t>(step.leeway.operands.size());
      a = for_tensor_cores(step, a, place + 1);
      b = for_tensor_cores(step, b, place + 2);
    }
    return matmul(step, a, b,
                  {product_of(batch), product_of(left), product_of(right), product_of(summed)});
  }

  BoundsTensor operator()(const Composite& op) const {
    RuleCall call{step, in, product_of(type(0).axes_named(op.over))};
    for (size_t i = 2; !op.over.empty() && i < in.size(); ++i)
      call.operands[i] = ordered(i, {result().axes()});
    return find_rule(program, program.operation_of(value))->evaluate(call);
  }

  // A call is judged by its op's definition, and never by the kernel behind it. That kernel may use
  // its op's usual algorithms, which on inexact operands only the general bounds cover.
  BoundsTensor operator()(const CustomCall& op) const {
    const CallBinding binding =
        bind_call(program, program.operation_of(value), promises.signatures(op));
    const OpSignature& callee = *binding.op;
    const std::shared_ptr<const Program> definition = definition_of(callee, binding.sizes);
    Promises own{.contract = promises.contract};
    Results inputs;
    for (size_t i = 0; i < definition->parameters().size(); ++i) {
      const std::string& name = definition->parameter_name(i);
      const BufferSpec* buffer = find_named(callee.buffers, name);
      if (buffer && buffer != &callee.result()) {
        inputs.push_back(in.at(buffer - &callee.main_input()));
        if (!inputs.back().traits.is_exact) own.contract.rewrites = Rewrites::stable;
        continue;
      }
      inputs.push_back(
          BoundsTensor::uniform(buffer ? result().elements() : 1,
                                Bounds::exactly(buffer ? 0 : binding.scalars.at(name))));
      inputs.back().traits.is_exact = true;
    }
    return Formula(*definition, inputs, {}, own).evaluate(step.pass, step.seen).front();
  }

  Indexed around(const std::string& axis) const {
    const Axes& axes = type(0).axes();
    const auto at = axes.begin() + static_cast<int64_t>(type(0).position_of(axis));
    return {product_of({axes.begin(), at}), at->extent, product_of({at + 1, axes.end()})};
  }

  /// The axes of the indices that the first operand does not share.
  Axes own_index_axes(const std::string& axis) const {
    Axes own = type(1).axes();
    std::erase_if(
        own, [&](const tensor::Axis& one) { return one.name != axis && type(0).has(one.name); });
    return own;
  }

  Indexed indexed(const std::string& axis) const {
    Indexed layout = around(axis);
    layout.count = product_of(own_index_axes(axis));
    return layout;
  }

  BoundsTensor scattered(const std::string& axis, bool adds) const {
    const bool shares_axes = own_index_axes(axis).size() < type(1).rank();
    return scatter(step, adds, in[0], shares_axes ? ordered(1, {type(2).axes()}) : in[1], in[2],
                   indexed(axis));
  }

  /// Applies a rule for rows along one axis.
  BoundsTensor along(const std::string& axis, const auto& rule) const {
    const Axes others = type(0).axes_without({axis});
    const BoundsTensor rows = rule(ordered(0, {others, {type(0).axis(axis)}}), product_of(others),
                                   type(0).axis(axis).extent);
    Axes axes = others;
    axes.push_back(result().axis(axis));
    return arranged(rows, Type(result().dtype(), axes), {result().axes()});
  }
};

}  // namespace

Results evaluate_step(const Step& step, const Program& program, ValueId value,
                      const Results& operands, const Promises& promises, const Answer& answer) {
  const Operation& operation = program.operation_of(value);
  // A pass of noise has no model of how a call passes errors on.
  if (operation.is<CustomCall>()) step.seen->defies_noise = true;
  const auto* scan = operation.as<Scan>();
  if (!scan) {
    return {std::visit(Evaluator{step, program, value, operands, promises, answer},
                       operation.attributes)};
  }
  Pass inner = step.pass;
  inner.first_id = (step.id + 1) * 65599;
  // A step of the body rounds once in each trip, so its roundings are not few.
  inner.bounds_few = false;
  Results carries = operands;
  for (int64_t trip = 0; trip < scan->length; ++trip) {
    carries = Formula(*scan->body, carries, {}, promises).evaluate(inner, step.seen);
    for (BoundsTensor& carry : carries) carry = carry.kept();
  }
  return carries;
}

BoundsTensor rounded_result(const Step& step, const Operation& operation, const BoundsTensor& x) {
  const Leeway& leeway = step.leeway;
  if (!is_float(step.math.dtype())) return x;
  const bool gives_bounds = step.pass.gives_bounds();
  const auto* constant = operation.as<Constant>();
  if (operation.is<Parameter>() || (constant && constant->type().dtype() != DType::f64))
    return gives_bounds && step.math.has_intrinsics() ? loosened(step, x, {}, 0) : x;
  if (!leeway.has_new_result) return x;
  if (leeway.is_only_stored) return gives_bounds ? x : loosened(step, x, {}, 0);
  return loosened(step, x, leeway.own, 0);
}

BoundsTensor view_of(const Program& program, ValueId value, const BoundsTensor& x) {
  const Operation& operation = program.operation_of(value);
  if (operation.is<Reshape>()) return x;
  const Type& source = program.operand_type(value, 0);
  const Type& result = program.type_of(value);
  const Shape own = strides_of(source.shape());
  Shape strides(result.rank());
  for (size_t i = 0; const size_t destination : destinations(operation, source, result)) {
    strides[destination] = source.axes()[i].extent == 1 ? 0 : own[i];
    ++i;
  }
  int64_t offset = 0;
  if (const auto* slice = operation.as<Slice>()) {
    int64_t& stride = strides[result.position_of(slice->axis)];
    offset = slice->first(source.axis(slice->axis).extent) * stride;
    stride *= result.axis(slice->axis).extent > 1 ? slice->step : 1;
  } else if (const auto* windows = operation.as<Windows>()) {
    int64_t& stride = strides[result.position_of(windows->axis)];
    strides.back() = stride * windows->dilation;
    stride *= windows->stride;
  }
  return x.strided(result.shape(), strides, offset);
}

const Rule* find_rule(const Program& program, const Operation& operation) {
  static const std::vector<Rule> all = [] {
    std::vector<Rule> found;
    for (const auto group : {activation_rules, softmax_rules, norm_rules, histogram_rules})
      std::ranges::copy(group(), std::back_inserter(found));
    return found;
  }();
  const Names& over = operation.as<Composite>()->over;
  const Type& x = program.type_of(operation.operands[0]);
  const auto is_mixed = [&](const tensor::Axis& axis) {
    return std::ranges::count(over, axis.name) > 0;
  };
  const auto has_usual_dtype = [&](ValueId operand) {
    return program.type_of(operand).dtype() == DType::f32 ||
           program.type_of(operand).dtype() == DType::i32;
  };
  const bool suits = std::ranges::all_of(operation.operands, has_usual_dtype) &&
                     std::all_of(x.axes().end() - std::ssize(over), x.axes().end(), is_mixed);
  return suits ? find_named(all, mnemonic(operation)) : nullptr;
}

std::shared_ptr<const Program> definition_of(const OpSignature& op, const Sizes& sizes) {
  if (op.definition.empty()) throw Unavailable("the oracle has no reference for {}", op.name);
  return std::make_shared<const Program>(
      parse_program(op.definition, {.sizes = sizes, .ambient = sizes, .limits = Limits::none()})
          .program);
}

}  // namespace assay::oracle
