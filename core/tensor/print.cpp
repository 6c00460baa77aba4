#include "core/tensor/print.h"

#include <fmt/ranges.h>

#include <charconv>
#include <set>
#include "core/tensor/composite.h"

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

/// Each overload spells one type of keyword's value.
struct Spelling {
  std::string operator()(const std::string& axis) const { return format_name(axis); }
  std::string operator()(const Names& names) const { return format_names(names); }
  std::string operator()(const AxisPairs& pairs) const { return format_pairs(pairs); }
  std::string operator()(const Axes& axes) const { return to_string(axes); }
  std::string operator()(const Type& type) const { return to_string(type); }
  std::string operator()(DType dtype) const { return std::string(name_of(dtype)); }
  std::string operator()(Rounding way) const { return std::string(kRoundingNames[way]); }
  std::string operator()(std::integral auto number) const { return fmt::to_string(number); }
  std::string operator()(const Integers& numbers) const {
    return fmt::format("[{}]", fmt::join(numbers, ", "));
  }
  /// An empty spelling leaves the keyword out.
  std::string operator()(std::optional<int64_t> number) const {
    return number ? fmt::to_string(*number) : "";
  }
};

/// What follows the operands in a call.
template <class Kind>
Words format_arguments(const Kind& op) {
  Words words;
  if constexpr (std::is_same_v<Kind, Parameter>) words = {op.name, to_string(op.type)};
  if constexpr (std::is_same_v<Kind, Constant>) words = {to_string(op.type()), format_elements(op)};
  if constexpr (std::is_same_v<Kind, Iota> || std::is_same_v<Kind, Unspecified>)
    words = {to_string(op.type)};
  for_each_keyword(op, [&](std::string_view name, const auto& field, bool /*is_required*/) {
    std::string text = Spelling()(field);
    if (name == "target" && is_identifier(text)) text = quoted(text);
    if (!text.empty()) words.push_back(fmt::format("{}={}", name, text));
  });
  return words;
}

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
      const bool states_its_type = operation.is<Constant, Unspecified, Iota, CustomCall>();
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
  std::ranges::move(
      std::visit([](const auto& op) { return format_arguments(op); }, operation.attributes),
      std::back_inserter(operands));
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
