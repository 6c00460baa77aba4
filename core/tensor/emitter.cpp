#include "core/tensor/emitter.h"
#include <cmath>
#include "core/tensor/composite.h"

namespace assay::tensor {

namespace {

/// Whether a composite's body was made for its operands' types. Where they cannot suit it at all,
/// no body is wanted either: the type rules will say why.
bool has_fitting_body(const Program& program, const Operation& operation) {
  const Composite& composite = *operation.as<Composite>();
  const ValueIds& operands = operation.operands;
  if (operands.size() < composite.definition->fewest_operands ||
      operands.size() > composite.definition->most_operands ||
      !includes(dtypes_taken(operation), program.type_of(operands.front()).dtype()))
    return true;
  const auto has_its_type = [&](ValueId operand, ValueId parameter) {
    return program.type_of(operand) == composite.body->type_of(parameter);
  };
  return composite.body && std::ranges::equal(operands, composite.body->parameters(), has_its_type);
}

}  // namespace

ValueId Emitter::emit(Operation operation) const {
  if (auto* composite = std::get_if<Composite>(&operation.attributes)) {
    if (!has_fitting_body(recorded(), operation)) {
      composite->body =
          std::make_shared<const Program>(expansion_of(*composite, recorded(), operation.operands));
    }
  }
  Type type = infer_type(recorded(), operation);
  return layer_->bind(std::move(operation), std::move(type));
}

ValueId Emitter::parameter(std::string name, Type type) const {
  return emit({Parameter{recorded().parameters().size(), std::move(name), std::move(type)}});
}

ValueId Emitter::constant_bytes(Type type, std::span<const std::byte> bytes) const {
  return emit({Constant(std::move(type), bytes)});
}

ValueId Emitter::full_float(const Type& type, double value) const {
  if (!is_float(type.dtype())) {
    throw TypeError(TypeError::non_float_dtype, "full_float takes a float dtype, not {}",
                    name_of(type.dtype()));
  }
  return constant(type.axes(), Scalar::from_double(type.dtype(), value));
}

ValueId Emitter::number(const Type& type, double value) const {
  const DType dtype = type.dtype();
  if (!is_half(dtype) || std::isnan(value) || round_to(dtype, value) == round_to(DType::f32, value))
    return constant(type.axes(), Scalar::from_double(dtype, value));
  return emit({Convert{dtype, Rounding::optional}, {full_float(type.with(DType::f32), value)}});
}

ValueId Emitter::iota(Type type, std::string axis) const {
  return emit({Iota{std::move(type), std::move(axis)}});
}

ValueId Emitter::compare(Compare::Op op, ValueId a, ValueId b) const {
  return emit({Compare{op}, {a, b}});
}

ValueId Emitter::select(ValueId predicate, ValueId a, ValueId b) const {
  return emit({Select{}, {predicate, a, b}});
}

ValueId Emitter::broadcast(ValueId x, Axes sizes) const {
  return emit({Broadcast{std::move(sizes)}, {x}});
}

ValueId Emitter::broadcast_in_dim(ValueId x, Axes sizes, Names mapping) const {
  return emit({BroadcastInDim{std::move(sizes), std::move(mapping)}, {x}});
}

ValueId Emitter::reshape(ValueId x, Axes sizes) const {
  return emit({Reshape{std::move(sizes)}, {x}});
}

ValueId Emitter::transpose(ValueId x, Names order) const {
  return emit({Transpose{std::move(order)}, {x}});
}

ValueId Emitter::reduce(Reduce::Op op, ValueId x, ValueId init, Names axes) const {
  return emit({Reduce{op, std::move(axes)}, {x, init}});
}

ValueId Emitter::gather(ValueId x, ValueId indices, std::string axis) const {
  return emit({Gather{std::move(axis)}, {x, indices}});
}

ValueId Emitter::scatter_add(ValueId x, ValueId indices, ValueId updates, std::string axis) const {
  return emit({ScatterAdd{std::move(axis)}, {x, indices, updates}});
}

ValueId Emitter::sparse_cross_entropy(ValueId logits, ValueId targets, std::string axis) const {
  return emit({SparseCrossEntropy{std::move(axis)}, {logits, targets}});
}

ValueId Emitter::dot_general(ValueId a, ValueId b, AxisPairs contract, AxisPairs batch) const {
  return emit({DotGeneral{std::move(contract), std::move(batch)}, {a, b}});
}

ValueId Emitter::custom_call(std::string target, ValueIds operands, Type result,
                             int version) const {
  return emit({CustomCall{std::move(target), version, std::move(result)}, std::move(operands)});
}

ValueId Emitter::scan(Program body, ValueIds inits, int64_t length) const {
  return emit({Scan{std::make_shared<const Program>(std::move(body)), length}, std::move(inits)});
}

}  // namespace assay::tensor
