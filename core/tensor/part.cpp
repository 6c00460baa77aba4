#include "core/tensor/part.h"

#include <map>
#include <set>

#include "core/tensor/composite.h"
#include "core/tensor/demand.h"
#include "core/tensor/emitter.h"

namespace assay::tensor {
namespace {

/// Records the operations again, each once for every window of it that is needed.
class PartWriter {
 public:
  explicit PartWriter(const Program& program) : program_(program) {
    for (size_t i = 0; i < program.parameters().size(); ++i)
      names_.emplace(program.parameter_name(i));
  }

  ValueId write(ValueId value, const Demand& demand, ValueIds operands) {
    Operation operation{demand.attributes, std::move(operands)};
    const Window& window = demand.computed;
    const Type& whole = program_.type_of(value);
    Axes axes = whole.axes();
    for (size_t axis = 0; axis < axes.size(); ++axis) axes[axis].extent = window.shape[axis];

    if (const auto* parameter = operation.as<Parameter>()) {
      sources_.push_back({parameter->index, window});
      // Only a tensor can be read in several windows. A scalar is passed by name, so it keeps that.
      std::string name = parameter->name;
      if (!axes.empty()) name = fmt::format("window{}", sources_.size());
      while (!axes.empty() && names_.contains(name)) name += '_';
      return emitter_.parameter(name, Type(whole.dtype(), axes));
    }
    if (const auto* constant = operation.as<Constant>()) return cut(*constant, window, axes);
    if (const auto* iota = operation.as<Iota>()) return count(*iota, window, axes);
    if (operation.is<Unspecified>()) return emitter_.emit({Unspecified{Type(whole.dtype(), axes)}});
    std::visit(
        [&](auto& op) {
          if constexpr (requires { op.sizes; }) op.sizes = axes;
        },
        operation.attributes);
    return emitter_.emit(std::move(operation));
  }

  /// Cuts a value that holds the window `held` down to one within it.
  ValueId crop(ValueId value, const Window& held, const Window& wanted) const {
    for (size_t axis = 0; axis < held.shape.size(); ++axis) {
      if (held.shape[axis] == wanted.shape[axis]) continue;
      const int64_t start = wanted.first[axis] - held.first[axis];
      const std::string& name = emitter_.type_of(value).axes()[axis].name;
      value = emitter_.emit({Slice{name, start, start + wanted.shape[axis]}, {value}});
    }
    return value;
  }

  Part finish(ValueId output) && { return {recorder_.finish({output}), std::move(sources_)}; }

 private:
  ValueId cut(const Constant& constant, const Window& window, const Axes& axes) const {
    if (const std::optional<Scalar> element = constant.uniform())
      return emitter_.constant(axes, *element);
    HostTensor values = constant.payload();
    for (size_t axis = 0; axis < axes.size(); ++axis)
      values = values.crop(axis, window.first[axis], window.shape[axis]);
    return emitter_.constant_bytes(Type(values.dtype(), axes), values.bytes());
  }

  ValueId count(const Iota& iota, const Window& window, const Axes& axes) const {
    const Type type(iota.type.dtype(), axes);
    const int64_t first = window.first[type.position_of(iota.axis)];
    const ValueId from_zero = emitter_.iota(type, iota.axis);
    if (first == 0) return from_zero;
    return emitter_.binary(Binary::add, from_zero,
                           emitter_.constant(axes, Scalar::from_integer(type.dtype(), first)));
  }

  const Program& program_;
  std::set<std::string> names_;
  Recorder recorder_{program_.name(), Limits::none()};
  Emitter emitter_{recorder_};
  std::vector<Part::Source> sources_;
};

/// The windows of one value that are needed, and those that are computed to give them.
struct Uses {
  /// Each wanted window, and the computed one that holds it.
  std::map<Window, Window> wanted;
  std::map<Window, Demand> computed;
  std::map<Window, ValueId> written;
};

Part part_of_expanded(const Program& program, size_t output, const Window& window) {
  // A value that is needed in more windows than this gains nothing from being cut.
  constexpr size_t kMostWindows = 16;
  const ValueId last = program.outputs().at(output);
  std::vector<Uses> uses(last + 1);
  uses[last].wanted[window];
  for (ValueId value = last + 1; value-- > 0;) {
    Uses& own = uses[value];
    const Window whole = Window::whole(program.type_of(value).shape());
    for (auto& [wanted, holder] : own.wanted) {
      Demand demand = demand_of(program, value, own.wanted.size() > kMostWindows ? whole : wanted);
      holder = demand.computed;
      for (size_t i = 0; const Window& read : demand.operands)
        uses[program.operation_of(value).operands[i++]].wanted[read];
      own.computed.emplace(holder, std::move(demand));
    }
  }

  PartWriter writer(program);
  for (ValueId value = 0; value <= last; ++value) {
    std::map<Window, ValueId> held;
    for (const auto& [computed, demand] : uses[value].computed) {
      ValueIds operands;
      for (const Window& read : demand.operands)
        operands.push_back(
            uses[program.operation_of(value).operands[operands.size()]].written.at(read));
      held[computed] = writer.write(value, demand, std::move(operands));
    }
    for (const auto& [wanted, holder] : uses[value].wanted)
      uses[value].written[wanted] = writer.crop(held.at(holder), holder, wanted);
  }
  return std::move(writer).finish(uses[last].written.at(window));
}

}  // namespace

Part part_of(const Program& program, size_t output, const Window& window) {
  const auto has_rule = [](const Program& /*owner*/, const Operation& operation) {
    return operation.as<Composite>()->definition->has_rule;
  };
  return part_of_expanded(expand_composites(program, has_rule), output, window);
}

}  // namespace assay::tensor
