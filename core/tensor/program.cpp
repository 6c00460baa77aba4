#include "core/tensor/program.h"

namespace assay::tensor {

const Type& Program::type_of(ValueId value) const {
  if (value >= value_count()) {
    throw TypeError(TypeError::bad_operand, "there is no value {}, as the program has {}", value,
                    value_count());
  }
  return types_[value];
}

const Operation& Program::operation_of(ValueId value) const {
  type_of(value);
  return operations_[value];
}

const Type& Program::operand_type(ValueId value, size_t operand) const {
  return type_of(operation_of(value).operands.at(operand));
}

const std::string& Program::parameter_name(size_t index) const {
  return operations_[parameters_.at(index)].as<Parameter>()->name;
}

std::optional<HostTensor> Program::constant_payload(ValueId value) const {
  const auto* constant = operation_of(value).as<Constant>();
  return constant ? std::optional(constant->payload()) : std::nullopt;
}

bool Program::is_zero_constant(ValueId value) const {
  const auto* constant = operation_of(value).as<Constant>();
  return constant != nullptr && constant->is_all_zero_bytes();
}

std::optional<Scalar> Program::uniform_constant(ValueId value) const {
  const auto* constant = operation_of(value).as<Constant>();
  return constant ? constant->uniform() : std::nullopt;
}

Program Program::clone() const {
  Program copy = *this;
  for (Operation& operation : copy.operations_) {
    if (auto* scan = std::get_if<Scan>(&operation.attributes))
      scan->body = std::make_shared<const Program>(scan->body->clone());
  }
  return copy;
}

std::string output_name(size_t index) { return index == 0 ? "dst" : fmt::format("dst{}", index); }

void walk(const Program& program, const std::function<void(const Program&, ValueId)>& visit) {
  for (ValueId value = 0; value < program.value_count(); ++value) {
    visit(program, value);
    if (const auto* scan = program.operation_of(value).as<Scan>()) walk(*scan->body, visit);
  }
}

}  // namespace assay::tensor
