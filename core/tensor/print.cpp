#include "core/tensor/print.h"

#include <fmt/ranges.h>

#include <charconv>
#include <set>

namespace assay::tensor {
namespace {

using Words = std::vector<std::string>;

std::string joined(const Words& words) { return fmt::to_string(fmt::join(words, ", ")); }

std::string format_names(const Names& names) {
  Words words;
  for (const std::string& name : names) words.push_back(format_name(name));
  return "[" + joined(words) + "]";
}

std::string format_pairs(const AxisPairs& pairs) {
  Words words;
  for (size_t i = 0; i < pairs.left.size(); ++i) {
    words.push_back(format_name(pairs.left[i]));
    if (pairs.right[i] != pairs.left[i]) words.back() += ":" + format_name(pairs.right[i]);
  }
  return "[" + joined(words) + "]";
}

/// In decimal if that reads back as the same bits, which a NaN's payload does not.
std::string format_element(Scalar element) {
  std::string text = assay::to_string(element);
  double read = 0;
  std::from_chars(text.data(), text.data() + text.size(), read);
  const bool is_exact =
      !is_float(element.dtype) || Scalar::from_double(element.dtype, read) == element;
  return is_exact ? text : fmt::format("{:#x}", element.bits);
}

std::string format_elements(const Constant& constant) {
  if (const std::optional<Scalar> element = constant.uniform()) return format_element(*element);
  const HostTensor payload = constant.payload();
  Words words;
  for (int64_t i = 0; i < payload.size(); ++i) words.push_back(format_element(payload.at(i)));
  return "[" + joined(words) + "]";
}

/// What follows the operands in a call.
struct Arguments {
  Words operator()(const auto& /*without_attributes*/) const { return {}; }
  Words operator()(const Parameter& op) const { return {op.name, to_string(op.type)}; }
  Words operator()(const Constant& op) const { return {to_string(op.type()), format_elements(op)}; }
  Words operator()(const Iota& op) const { return {to_string(op.type), along(op.axis)}; }
  Words operator()(const Broadcast& op) const { return {"to=" + to_string(op.sizes)}; }
  Words operator()(const BroadcastInDim& op) const {
    return {"to=" + to_string(op.sizes), "axes=" + format_names(op.mapping)};
  }
  Words operator()(const Reshape& op) const { return {"to=" + to_string(op.sizes)}; }
  Words operator()(const Transpose& op) const { return {"to=" + format_names(op.order)}; }
  Words operator()(const Reduce& op) const { return {"over=" + format_names(op.axes)}; }
  Words operator()(const Gather& op) const { return {along(op.axis)}; }
  Words operator()(const ScatterAdd& op) const { return {along(op.axis)}; }
  Words operator()(const SparseCrossEntropy& op) const { return {along(op.axis)}; }
  Words operator()(const DotGeneral& op) const {
    return {"contract=" + format_pairs(op.contract), "batch=" + format_pairs(op.batch)};
  }
  Words operator()(const CustomCall& op) const {
    return {"target=" + quoted(op.target), fmt::format("version={}", op.version),
            "result=" + to_string(op.type)};
  }
  Words operator()(const Projection& op) const { return {fmt::format("carry={}", op.carry)}; }

  static std::string along(const std::string& axis) { return "axis=" + format_name(axis); }
};

std::string format_operation(const Operation& operation, Words operands, const std::string& indent);

/// A parameter keeps its name, and any other value is numbered.
Words name_values(const Program& program) {
  std::set<std::string> taken;
  for (size_t i = 0; i < program.parameters().size(); ++i) taken.insert(program.parameter_name(i));
  Words names;
  for (ValueId value = 0; value < program.value_count(); ++value) {
    const auto* parameter = program.operation_of(value).as<Parameter>();
    names.push_back(parameter ? parameter->name : fmt::format("v{}", value));
    while (!parameter && taken.contains(names.back())) names.back() += '_';
  }
  return names;
}

std::string format_statements(const Program& program, ValueId first, const std::string& indent) {
  const Words names = name_values(program);
  const auto names_for = [&](const ValueIds& values) {
    Words words;
    for (const ValueId value : values) words.push_back(names[value]);
    return words;
  };
  std::string text;
  for (ValueId value = first; value < program.value_count(); ++value) {
    const Operation& operation = program.operation_of(value);
    const std::string type = to_string(program.type_of(value));
    if (operation.is<Parameter>()) {
      text += fmt::format("{}input {}: {}\n", indent, names[value], type);
    } else {
      const bool states_its_type = operation.is<Constant, Iota, CustomCall>();
      text += fmt::format("{}{}{} = {}\n", indent, names[value], states_its_type ? "" : ": " + type,
                          format_operation(operation, names_for(operation.operands), indent));
    }
  }
  return text + fmt::format("{}output {}\n", indent, joined(names_for(program.outputs())));
}

std::string format_operation(const Operation& operation, Words operands,
                             const std::string& indent) {
  if (const auto* scan = operation.as<Scan>()) {
    const Program& body = *scan->body;
    for (size_t i = 0; i < operands.size(); ++i)
      operands[i] = body.parameter_name(i) + "=" + operands[i];
    return fmt::format("scan {}({}) for {} {{\n{}{}}}", format_name(body.name()), joined(operands),
                       scan->length, format_statements(body, operands.size(), indent + "  "),
                       indent);
  }
  std::ranges::move(std::visit(Arguments{}, operation.attributes), std::back_inserter(operands));
  return fmt::format("{}({})", mnemonic(operation), joined(operands));
}

}  // namespace

std::string to_string(const Program& program) {
  return fmt::format("program {}\n{}", format_name(program.name()),
                     format_statements(program, 0, ""));
}

std::string to_string(const Operation& operation) {
  Words operands;
  for (const ValueId operand : operation.operands) operands.push_back(fmt::format("v{}", operand));
  return format_operation(operation, std::move(operands), "");
}

}  // namespace assay::tensor
