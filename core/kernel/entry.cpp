#include "core/kernel/entry.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/util/enum_names.h"

namespace assay {
namespace {

using Problem = std::optional<std::string>;

Problem check_buffers(const Entry& entry, const OpSignature& op) {
  const Specialization& declared = entry.descriptor.specialization;
  const std::span parameters = entry.program.kernel().op_parameters();
  if (declared.inputs.size() + declared.outputs.size() != op.buffers.size()) {
    return fmt::format("it does not declare the {} buffers of {}", op.buffers.size(), op.name);
  }
  for (size_t i = 0; i < op.buffers.size(); ++i) {
    const BufferSpec& spec = op.buffers[i];
    const DType dtype = spec.dtype(declared.dtype);
    if (i >= parameters.size() || parameters[i] != ir::Parameter{spec.name, dtype, true}) {
      return fmt::format("parameter {} is not the {} buffer '{}'", i, name_of(dtype), spec.name);
    }
    const BufferShape* shape =
        find_named(is_result(spec.role) ? declared.outputs : declared.inputs, spec.name);
    if (!shape || shape->dtype != dtype ||
        !std::ranges::equal(shape->axes, spec.axes, {}, &NamedAxis::name)) {
      return fmt::format("its shape for '{}' is not that of {}", spec.name, op.name);
    }
  }
  for (const ir::Parameter& parameter : parameters.subspan(op.buffers.size())) {
    const auto& name = parameter.name;
    if (parameter.is_buffer || (!find_named(op.sizes, name) && !find_named(op.scalars, name))) {
      return fmt::format("parameter '{}' is no size or scalar of {}", name, op.name);
    }
  }
  return std::nullopt;
}

Problem check_schedule(const Entry& entry) {
  const std::optional<Schedule>& declared = entry.descriptor.specialization.schedule;
  const std::optional<Schedule>& applied = entry.program.kernel().snapshot;
  if ((entry.descriptor.layer == Layer::logical) != applied.has_value()) {
    return fmt::format("its program is not {}", name_of(entry.descriptor.layer));
  }
  if (declared == applied) return std::nullopt;
  const auto describe = [](const std::optional<Schedule>& schedule) {
    return schedule ? fmt::format("{} {}", schedule->variant, to_string(*schedule)) : "none";
  };
  return fmt::format("it declares schedule {}, but its body was built with {}", describe(declared),
                     describe(applied));
}

Problem check_declared_launch(const Entry& entry) {
  const Specialization& declared = entry.descriptor.specialization;
  if (!declared.launch) return std::nullopt;
  try {
    const Launch actual = entry.program.kernel().launch.resolve(declared.sizes());
    if (actual == *declared.launch) return std::nullopt;
    return fmt::format("it declares {}, but its program launches {}", to_string(*declared.launch),
                       to_string(actual));
  } catch (const LaunchError& error) {
    return error.what();
  }
}

}  // namespace

std::string_view name_of(Layer layer) { return enum_names<Layer>("logical", "authored")[layer]; }

Sizes Specialization::sizes() const {
  Sizes result;
  for (const auto* shapes : {&inputs, &outputs}) {
    for (const BufferShape& shape : *shapes) {
      for (const NamedAxis& axis : shape.axes) {
        if (axis.extent) result[axis.name] = *axis.extent;
      }
    }
  }
  return result;
}

std::string device_symbol(std::string_view target) {
  std::string symbol(target);
  std::ranges::replace(symbol, '.', '_');
  return symbol;
}

std::optional<std::string> find_inconsistency(const Entry& entry) {
  const OpSignature* op = find_op(entry.descriptor.op);
  if (!op) return fmt::format("'{}' is not an op", entry.descriptor.op);
  if (entry.program.kernel().name != device_symbol(entry.descriptor.target)) {
    return fmt::format("its symbol {} does not follow from its target",
                       entry.program.kernel().name);
  }
  if (Problem problem = check_buffers(entry, *op)) return problem;
  if (Problem problem = check_schedule(entry)) return problem;
  return check_declared_launch(entry);
}

}  // namespace assay
