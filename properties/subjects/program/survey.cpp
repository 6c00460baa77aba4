#include "properties/subjects/program/survey.h"

#include <algorithm>

#include "core/catalog/catalog.h"
#include "core/lower/support.h"
#include "core/tensor/rewrite.h"

namespace assay {
namespace {

using namespace tensor;

/// The axis along which the operation's second operand picks positions, if it does.
const tensor::Axis* indexed_axis(const tensor::Program& program, ValueId value) {
  return std::visit(
      [&]<class Kind>(const Kind& op) -> const tensor::Axis* {
        if constexpr (std::is_same_v<Kind, Gather> || std::is_same_v<Kind, ScatterAdd> ||
                      std::is_same_v<Kind, Scatter> || std::is_same_v<Kind, SparseCrossEntropy>) {
          return &program.operand_type(value, 0).axis(op.axis);
        } else {
          return nullptr;
        }
      },
      program.operation_of(value).attributes);
}

/// The parameter that a value merely rearranges, or widens if it is an integer. It may be null.
const Parameter* parameter_behind(const tensor::Program& program, ValueId value) {
  const Operation& operation = program.operation_of(value);
  const bool is_widening =
      operation.is<Convert>() && is_integer(program.operand_type(value, 0).dtype());
  return operation.is_view() || is_widening ? parameter_behind(program, operation.operands[0])
                                            : operation.as<Parameter>();
}

bool is_served_by_catalog(DType dtype) {
  return std::ranges::any_of(all_families(), [&](const Family& family) {
    return std::ranges::count(family.variants.front().dtypes, dtype, [&](DType own) {
             return family.signature().result().dtype(own);
           }) > 0;
  });
}

}  // namespace

std::string size_behind(const ParsedProgram& parsed, const tensor::Axis& axis) {
  const tensor::Program& program = parsed.program;
  for (size_t i = 0; i < program.parameters().size(); ++i) {
    const Type& type = program.type_of(program.parameters()[i]);
    if (type.has(axis.name) && type.axis(axis.name) == axis)
      return parsed.parameter_sizes[i][type.position_of(axis.name)];
  }
  const DeclaredSize* size = find_named(parsed.sizes, axis.name);
  return size && size->value == axis.extent ? size->name : std::to_string(axis.extent);
}

OpSignature signature_of(const ParsedProgram& parsed) {
  const tensor::Program& program = parsed.program;
  OpSignature op{.name = program.name(), .merges_leading_axes = false};
  for (const auto& [name, value] : parsed.sizes)
    op.sizes.push_back({.name = name, .default_value = value});
  for (size_t i = 0; i < program.parameters().size(); ++i) {
    op.buffers.push_back({program.parameter_name(i), BufferRole::input, parsed.parameter_sizes[i],
                          program.type_of(program.parameters()[i]).dtype(), "",
                          ValueRange::gentle});
    if (const auto range = parsed.ranges.find(op.buffers.back().name); range != parsed.ranges.end())
      op.buffers.back().range = range->second;
  }
  for (ValueId value = 0; value < program.value_count(); ++value) {
    const tensor::Axis* axis = indexed_axis(program, value);
    if (!axis) continue;
    if (const auto* indices = parameter_behind(program, program.operation_of(value).operands[1])) {
      BufferSpec& spec = op.buffers[indices->index];
      if (spec.indexed_axis.empty() && !spec.range) spec.indexed_axis = size_behind(parsed, *axis);
    }
  }
  return op;
}

void mark_binned_inputs(const ParsedProgram& parsed, OpSignature& op) {
  const tensor::Program& program = parsed.program;
  const auto input_behind = [&](ValueId value) -> std::string {
    const Parameter* parameter = parameter_behind(program, value);
    return parameter ? program.parameter_name(parameter->index) : "";
  };
  const auto number_of = [&](ValueId value, ScalarRole role) -> std::optional<Binning::Number> {
    if (const std::optional<Scalar> constant = program.uniform_constant(value))
      return static_cast<float>(constant->to_double());
    const auto scalar = std::ranges::find(op.scalars, input_behind(value), &ScalarSpec::name);
    if (scalar == op.scalars.end()) return std::nullopt;
    scalar->role = role;
    return scalar->name;
  };
  for (ValueId value = 0; value < program.value_count(); ++value) {
    const Operation& operation = program.operation_of(value);
    if (mnemonic(operation) != "histogram") continue;
    const auto origin = number_of(operation.operands[2], ScalarRole::bin_origin);
    const auto width = number_of(operation.operands[3], ScalarRole::bin_width);
    const auto data =
        std::ranges::find(op.buffers, input_behind(operation.operands[0]), &BufferSpec::name);
    if (origin && width && data != op.buffers.end() && is_float(data->dtype(DType::f32)))
      data->binning = {size_behind(parsed, program.type_of(value).axes().front()), *origin, *width};
  }
}

double estimate_steps(const tensor::Program& program) {
  // What a launch costs, however small.
  constexpr double kLaunch = 64;
  double total = 0;
  for (ValueId value = 0; value < program.value_count(); ++value) {
    const Operation& operation = program.operation_of(value);
    auto steps = static_cast<double>(program.type_of(value).elements());
    if (const auto* dot = operation.as<DotGeneral>()) {
      steps *= 1 + static_cast<double>(
                       product_of(program.operand_type(value, 0).axes_named(dot->contract.left)));
    } else if (const auto* composite = operation.as<Composite>()) {
      steps = estimate_steps(*composite->body);
    } else if (const auto* scan = operation.as<Scan>()) {
      steps = static_cast<double>(scan->length) * estimate_steps(*scan->body);
    }
    total += kLaunch + steps;
  }
  return total;
}

std::set<Cell> cells_run_by(const tensor::Program& program) {
  const std::vector<bool> is_live = find_live(program, program.outputs());
  std::set<Cell> cells;
  for (ValueId value = 0; value < program.value_count(); ++value) {
    const Operation& operation = program.operation_of(value);
    const Type& type =
        operation.is<Compare>() ? program.operand_type(value, 0) : program.type_of(value);
    if (!is_live[value] || type.elements() == 0) continue;
    if (!is_storage_only(type.dtype()))
      cells.insert({std::string(mnemonic(operation)), type.dtype()});
    if (const auto* scan = operation.as<Scan>(); scan && scan->length > 0)
      cells.merge(cells_run_by(*scan->body));
  }
  return cells;
}

std::vector<Cell> valid_cells() {
  std::vector<Cell> cells;
  for (const Operation& operation : all_operations()) {
    const std::string_view op = mnemonic(operation);
    // Of the composites, random programs have only these. They are made of the other operations.
    if (!lower::can_lower(operation) || (operation.is<Composite>() && op != "pad" && op != "flip"))
      continue;
    for (const DType dtype : arithmetic_dtypes()) {
      if (accepts(op, dtype) && (op != "custom_call" || is_served_by_catalog(dtype)))
        cells.push_back({std::string(op), dtype});
    }
  }
  return cells;
}

}  // namespace assay
