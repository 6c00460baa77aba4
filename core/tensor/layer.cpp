#include "core/tensor/layer.h"

#include <algorithm>
#include "core/tensor/emitter.h"

namespace assay::tensor {
namespace {

void check_limit(std::string_view what, int64_t amount, int64_t limit) {
  if (amount > limit)
    throw TypeError(TypeError::over_limit, "{} {} are over the limit of {}", amount, what, limit);
}

Census grown(Census census, const Operation& operation) {
  constexpr int64_t kSaturated = int64_t{1} << 61;
  ++census.operations;
  ++census.executed;
  if (const auto* scan = operation.as<Scan>()) {
    const Census& body = scan->body->census();
    census.operations += body.operations;
    census.executed += std::min(scan->length, kSaturated / body.executed) * body.executed;
    census.executed = std::min(census.executed, kSaturated);
    census.nesting = std::max(census.nesting, body.nesting + 1);
  }
  return census;
}

}  // namespace

ValueId Recorder::bind(Operation operation, Type type) {
  if (const auto* composite = operation.as<Composite>(); composite && !composite->body)
    return Emitter(*this).emit(std::move(operation));
  if (const Type inferred = infer_type(program_, operation); inferred != type) {
    throw TypeError(TypeError::bad_attribute, "{} gives {}, not {}", mnemonic(operation),
                    to_string(inferred), to_string(type));
  }
  int64_t bytes = size_of(type.dtype());
  for (const Axis& axis : type.axes()) bytes *= std::max<int64_t>(axis.extent, 1);
  check_limit(type.elements() > 0 ? "bytes in one value" : "bytes in one value, were it not empty,",
              bytes, limits_.value_bytes);
  const Census census = grown(program_.census_, operation);
  check_limit("operations", census.operations, limits_.operations);
  check_limit("levels of scans", census.nesting, limits_.nesting);
  check_limit("operations run, with every trip of every scan,", census.executed, limits_.executed);

  const ValueId value = program_.value_count();
  if (const auto* parameter = operation.as<Parameter>()) {
    if (!parameter_names_.insert(parameter->name).second)
      throw TypeError(TypeError::bad_attribute, "two parameters are named {}", parameter->name);
    program_.parameters_.push_back(value);
  }
  program_.census_ = census;
  program_.types_.push_back(std::move(type));
  program_.operations_.push_back(std::move(operation));
  return value;
}

Program Recorder::finish(ValueIds outputs) {
  if (outputs.empty()) throw TypeError(TypeError::bad_operand, "a program needs an output");
  check_limit("outputs", std::ssize(outputs), limits_.operations);
  for (const ValueId output : outputs) program_.type_of(output);
  program_.outputs_ = std::move(outputs);
  return std::move(program_);
}

}  // namespace assay::tensor
