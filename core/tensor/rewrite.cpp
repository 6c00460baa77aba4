#include "core/tensor/rewrite.h"

#include <ranges>

namespace assay::tensor {

ValueIds translate(const Program& program, const ValueIds& wanted, const Translator& translator) {
  ValueIds values;
  for (ValueId value = 0; value < program.value_count(); ++value) {
    Operation operation = program.operation_of(value);
    for (ValueId& operand : operation.operands) operand = values[operand];
    values.push_back(translator(value, std::move(operation)));
  }
  ValueIds outputs;
  for (const ValueId value : wanted) outputs.push_back(values[value]);
  return outputs;
}

ValueIds emit_inline(const Emitter& emitter, const Program& program, const ValueIds& arguments) {
  return translate(program, program.outputs(), [&](ValueId /*original*/, Operation operation) {
    const auto* parameter = operation.as<Parameter>();
    return parameter ? arguments.at(parameter->index) : emitter.emit(std::move(operation));
  });
}

Program rewrite(const Program& program, const std::vector<LayerFactory>& layers) {
  // The program was within its limits, and a layer may need room for what it then leaves dead.
  std::vector<std::unique_ptr<Layer>> stack;
  stack.push_back(std::make_unique<Recorder>(program.name(), Limits::none()));
  for (const LayerFactory& make : std::views::reverse(layers)) stack.push_back(make(*stack.back()));
  Layer& top = *stack.back();
  return without_dead_code(
      top.finish(translate(program, program.outputs(), [&](ValueId original, Operation operation) {
        if (auto* scan = std::get_if<Scan>(&operation.attributes))
          scan->body = std::make_shared<const Program>(rewrite(*scan->body, layers));
        return top.bind(std::move(operation), program.type_of(original));
      })));
}

std::vector<bool> find_live(const Program& program, const ValueIds& wanted) {
  std::vector<bool> is_live(program.value_count());
  for (const ValueId value : wanted) is_live[value] = true;
  for (ValueId value = program.value_count(); value-- > 0;) {
    if (!is_live[value]) continue;
    for (const ValueId operand : program.operation_of(value).operands) is_live[operand] = true;
  }
  return is_live;
}

Program without_dead_code(const Program& program) {
  const std::vector<bool> is_live = find_live(program, program.outputs());
  Recorder recorder(program.name(), Limits::none());
  return recorder.finish(
      translate(program, program.outputs(), [&](ValueId original, Operation operation) {
        const bool is_kept = is_live[original] || operation.is<Parameter>();
        return is_kept ? recorder.bind(std::move(operation), program.type_of(original)) : 0;
      }));
}

}  // namespace assay::tensor
