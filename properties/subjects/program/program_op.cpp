#include "properties/subjects/program/program_op.h"

#include <algorithm>

#include "properties/subjects/program/survey.h"
#include "properties/subjects/reference.h"

namespace assay {
namespace {

void refuse_custom_call(const tensor::Program& /*program*/, const tensor::Operation& /*call*/) {
  throw InputError("an op's definition cannot have a custom_call");
}

BufferSpec result_of(const tensor::ParsedProgram& parsed) {
  const tensor::Program& program = parsed.program;
  if (program.outputs().size() != 1 || program.type_of(program.outputs()[0]).dtype() != DType::f32)
    throw InputError("the op {} must have one output, of f32", program.name());
  BufferSpec result{"dst", BufferRole::output};
  for (const tensor::Axis& axis : program.type_of(program.outputs()[0]).axes())
    result.axes.push_back(size_behind(parsed, axis));
  return result;
}

}  // namespace

ProgramOp::ProgramOp(std::string text) : text_(std::move(text)) {
  const BufferSpec result =
      result_of(tensor::parse_program(text_, {.check_call = refuse_custom_call}));
  op_ = Reference::of_program(text_, {}, {})->signature();
  op_.definition = text_;
  op_.is_added = true;
  op_.merges_leading_axes = true;
  for (BufferSpec& buffer : op_.buffers) buffer.values = ValueRange::edges;
  if (op_.buffers.empty()) throw InputError("the op {} has no input with axes", op_.name);
  op_.buffers.insert(op_.buffers.begin(), result);
  for (SizeSpec& size : op_.sizes)
    typical_sizes_[size.name] = *std::exchange(size.default_value, std::nullopt);
  check_signature();
}

void ProgramOp::check_signature() const {
  if (std::ranges::count(op_.buffers, "dst", &BufferSpec::name) > 1)
    throw InputError("in the op {}, no input may be named dst", op_.name);
  for (const SizeSpec& size : op_.sizes) {
    if (Schedule().knobs().contains(size.name))
      throw InputError("in the op {}, the size {} has the name of a knob", op_.name, size.name);
  }
  for (const BufferSpec& buffer : op_.buffers) {
    const auto is_size = [&](const std::string& axis) { return typical_sizes_.contains(axis); };
    if (buffer.axes.empty() || !std::ranges::all_of(buffer.axes, is_size))
      throw InputError("in the op {}, {} must have axes that are all declared sizes", op_.name,
                       buffer.name);
    if (buffer.fixed_dtype.value_or(DType::i32) != DType::i32)
      throw InputError("in the op {}, {} must be of f32 or i32", op_.name, buffer.name);
  }
}

void ProgramOp::add() const { add_signature(op_); }

}  // namespace assay
