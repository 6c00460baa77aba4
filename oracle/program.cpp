#include "oracle/program.h"

#include "core/tensor/rewrite.h"
#include "oracle/bounds/tensor_ops.h"
#include "oracle/custom_call.h"

namespace assay {
namespace {

using namespace tensor;

/// Each overload gives the operation's value.
class Evaluator {
 public:
  Evaluator(const tensor::Program& program, const Operation& operation,
            const std::vector<Results>& values, const Promises& promises, const Contract& contract)
      : program_(program),
        operation_(operation),
        values_(values),
        promises_(promises),
        result_(infer_type(program, operation)),
        arithmetic_(result_.dtype(), contract) {}

  Results operator()(const Parameter& op) const {
    throw InputError("{} has no value but the one given", op.name);
  }

  Results operator()(const Constant& op) const {
    if (const std::optional<Scalar> element = op.uniform()) {
      // Rounding changes nothing, unless the contract lets a subnormal be flushed.
      const Bounds bounds = arithmetic_.rounded(Bounds::exactly(to_real(*element)));
      return each({}, [=](int64_t) { return bounds; });
    }
    return each({}, [payload = op.payload(), math = arithmetic_](int64_t i) {
      return math.rounded(Bounds::exactly(to_real(payload.at(i))));
    });
  }

  Results operator()(const Unary& op) const { return {elementwise(arithmetic_, op.op, in(0))}; }
  Results operator()(const Binary& op) const {
    return {elementwise(arithmetic_, op.op, in(0), in(1))};
  }
  Results operator()(const Compare& op) const {
    return each({in(0), in(1)}, [op, a = in(0), b = in(1)](int64_t i) {
      return oracle::compare(op.op, a[i], b[i]);
    });
  }
  Results operator()(const Select& /*op*/) const {
    return each({in(0), in(1), in(2)}, [p = in(0), a = in(1), b = in(2)](int64_t i) {
      return oracle::select(p[i % p.size()], a[i], b[i]);
    });
  }

  Results operator()(const Iota& op) const {
    const int64_t stride = strides_of(result_.shape())[result_.position_of(op.axis)];
    return each({}, [stride, extent = result_.axis(op.axis).extent, math = arithmetic_](int64_t i) {
      const int64_t coordinate = i / stride % extent;
      return math.rounded(Bounds::exactly(static_cast<Real>(coordinate)));
    });
  }

  Results operator()(const Broadcast& /*op*/) const { return rearranged(); }
  Results operator()(const BroadcastInDim& /*op*/) const { return rearranged(); }
  Results operator()(const Transpose& /*op*/) const { return rearranged(); }
  Results operator()(const Reshape& /*op*/) const { return {in(0)}; }

  Results operator()(const Reduce& op) const {
    const Axes reduced = type(0).axes_named(op.axes);
    return {reduce_rows(arithmetic_, op.op, ordered(0, {result_.axes(), reduced}),
                        result_.elements(), product_of(reduced), in(1)[0])};
  }
  Results operator()(const Gather& op) const { return {gather(in(0), in(1), around(op.axis))}; }
  Results operator()(const ScatterAdd& op) const {
    return {scatter_add(arithmetic_, in(0), in(1), in(2), around(op.axis))};
  }
  Results operator()(const SparseCrossEntropy& op) const {
    const tensor::Axis& classes = type(0).axis(op.axis);
    return {
        cross_entropy(arithmetic_, ordered(0, {result_.axes(), {classes}}), in(1), classes.extent)};
  }

  Results operator()(const DotGeneral& op) const {
    const Axes batch = type(0).axes_named(op.batch.left);
    const Axes summed = type(0).axes_named(op.contract.left);
    const Axes left = op.left_free(type(0));
    const Axes right = op.right_free(type(1));
    return {matmul(arithmetic_, ordered(0, {batch, left, summed}),
                   ordered(1, {type(1).axes_named(op.batch.right),
                               type(1).axes_named(op.contract.right), right}),
                   {product_of(batch), product_of(left), product_of(right), product_of(summed)})};
  }

  Results operator()(const CustomCall& op) const {
    return {oracle::evaluate_call(bind_call(program_, operation_, promises_.signatures(op)),
                                  operands(), promises_.contract)};
  }

  Results operator()(const Scan& op) const {
    Results carries = operands();
    for (int64_t trip = 0; trip < op.length; ++trip)
      carries = evaluate_program(*op.body, carries, promises_);
    return carries;
  }
  Results operator()(const Projection& op) const {
    return {values_[operation_.operands[0]][op.carry]};
  }

 private:
  const BoundsTensor& in(size_t i) const { return values_[operation_.operands[i]].front(); }
  const Type& type(size_t i) const { return program_.type_of(operation_.operands[i]); }

  Results operands() const {
    Results all;
    for (size_t i = 0; i < operation_.operands.size(); ++i) all.push_back(in(i));
    return all;
  }

  Results each(const Results& sources, BoundsTensor::Element element) const {
    return {BoundsTensor::derived(result_.elements(), sources, std::move(element))};
  }

  Results rearranged() const {
    const Shape own = strides_of(type(0).shape());
    Shape strides(result_.rank());
    for (size_t i = 0; const size_t destination : destinations(operation_, type(0), result_)) {
      strides[destination] = type(0).axes()[i].extent == 1 ? 0 : own[i];
      ++i;
    }
    return {in(0).strided(result_.shape(), strides)};
  }

  /// An operand with its axes in the order of these groups.
  BoundsTensor ordered(size_t i, std::initializer_list<Axes> groups) const {
    const Shape own = strides_of(type(i).shape());
    Shape shape;
    Shape strides;
    for (const Axes& group : groups) {
      for (const auto& [name, extent] : group) {
        shape.push_back(extent);
        strides.push_back(own[type(i).position_of(name)]);
      }
    }
    return in(i).strided(shape, strides);
  }

  oracle::Indexed around(const std::string& axis) const {
    const Axes& axes = type(0).axes();
    const auto at = axes.begin() + static_cast<int64_t>(type(0).position_of(axis));
    return {product_of({axes.begin(), at}), at->extent, product_of({at + 1, axes.end()})};
  }

  const tensor::Program& program_;
  const Operation& operation_;
  const std::vector<Results>& values_;
  const Promises& promises_;
  Type result_;
  oracle::Arithmetic arithmetic_;
};

}  // namespace

Results evaluate_operation(const tensor::Program& program, const Operation& operation,
                           const std::vector<Results>& values, const Promises& promises,
                           std::optional<int64_t> sum_depth) {
  Contract contract = promises.contract;
  if (sum_depth) contract.sum_depth = sum_depth;
  return std::visit(Evaluator(program, operation, values, promises, contract),
                    operation.attributes);
}

Results evaluate_program(const tensor::Program& program, const Results& inputs,
                         const Promises& promises) {
  const std::vector<bool> is_live = find_live(program, program.outputs());
  std::vector<int64_t> uses_left(program.value_count());
  for (ValueId value = 0; value < program.value_count(); ++value) {
    for (const ValueId operand : program.operation_of(value).operands)
      uses_left[operand] += is_live[value] ? 1 : 0;
  }
  for (const ValueId output : program.outputs()) ++uses_left[output];

  std::vector<Results> values(program.value_count());
  for (ValueId value = 0; value < program.value_count(); ++value) {
    if (!is_live[value]) continue;
    const Operation& operation = program.operation_of(value);
    const auto* parameter = operation.as<Parameter>();
    const auto depth = promises.sum_depth ? promises.sum_depth(program, value) : std::nullopt;
    values[value] = parameter ? Results{inputs.at(parameter->index)}
                              : evaluate_operation(program, operation, values, promises, depth);
    for (const ValueId operand : operation.operands) {
      if (--uses_left[operand] == 0) values[operand].clear();
    }
  }
  Results outputs;
  for (const ValueId output : program.outputs()) outputs.push_back(values[output].front());
  return outputs;
}

Results evaluate_program(const tensor::Program& program, std::span<const HostTensor> inputs,
                         const Promises& promises) {
  Results exact;
  for (size_t i = 0; i < program.parameters().size(); ++i) {
    const Type& type = program.type_of(program.parameters()[i]);
    if (i >= inputs.size() ||
        (inputs[i].dtype() != type.dtype() &&
         (!is_half(inputs[i].dtype()) || type.dtype() != DType::f32)) ||
        inputs[i].shape() != type.shape())
      throw InputError("{} must be {}", program.parameter_name(i), to_string(type));
    exact.push_back(oracle::operand(inputs[i], promises.contract));
  }
  return evaluate_program(program, exact, promises);
}

}  // namespace assay
