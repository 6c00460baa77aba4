#include "core/tensor/call_binding.h"

#include <fmt/ranges.h>

namespace assay::tensor {
namespace {

void bind_buffer(CallBinding& binding, const BufferSpec& spec, const Type& type) {
  if (type.dtype() != spec.dtype(binding.dtype)) {
    throw InputError("{} must be {}, not {}", spec.name, name_of(spec.dtype(binding.dtype)),
                     name_of(type.dtype()));
  }
  const Shape shape = fold_shape(type.shape(), spec.axes.size());
  for (size_t i = 0; i < shape.size(); ++i) {
    const int64_t known = binding.sizes.emplace(spec.axes[i], shape[i]).first->second;
    if (known != shape[i]) {
      throw InputError("{} is {}, but {} is {}", spec.axes[i], known, spec.name, to_string(type));
    }
  }
}

CallBinding bind(const Program& program, const Operation& call, const OpSignature& op) {
  Names wanted;
  for (const BufferSpec& spec : std::span(op.buffers).subspan(1)) wanted.push_back(spec.name);
  const size_t buffers = wanted.size();
  for (const ScalarSpec& spec : op.scalars) wanted.push_back(spec.name);
  if (call.operands.size() != wanted.size()) {
    throw InputError("{} takes ({}), not {} operands", op.name, fmt::join(wanted, ", "),
                     call.operands.size());
  }
  // Indices say nothing of the kernel's dtype.
  const auto is_data = [](const BufferSpec& spec) { return !spec.fixed_dtype; };
  const size_t first_data =
      std::find_if(op.buffers.begin() + 1, op.buffers.end(), is_data) - op.buffers.begin() - 1;
  CallBinding binding{&op, first_data < buffers ? program.type_of(call.operands[first_data]).dtype()
                                                : call.as<CustomCall>()->type.dtype()};
  for (size_t i = 0; i < buffers; ++i) {
    binding.inputs.push_back(call.operands[i]);
    bind_buffer(binding, op.buffers[i + 1], program.type_of(call.operands[i]));
  }
  bind_buffer(binding, op.result(), call.as<CustomCall>()->type);
  for (size_t i = buffers; i < wanted.size(); ++i) {
    const std::optional<Scalar> value = program.uniform_constant(call.operands[i]);
    if (!value || program.type_of(call.operands[i]) != Type(DType::f32))
      throw InputError("{} must be a constant f32 scalar", wanted[i]);
    binding.scalars[wanted[i]] = static_cast<float>(value->to_double());
  }
  op.check(binding.sizes);
  op.check(binding.scalars);
  return binding;
}

}  // namespace

CallBinding bind_call(const Program& program, const Operation& call, const OpSignature& op) {
  try {
    return bind(program, call, op);
  } catch (const InputError& error) {
    throw InputError("custom_call of {}: {}", quoted(call.as<CustomCall>()->target), error.what());
  }
}

}  // namespace assay::tensor
