#include "core/tensor/composite.h"

#include "core/tensor/composites/tensor.h"
#include "core/tensor/rewrite.h"

namespace assay::tensor {
namespace {

/// Definitions compute with these numbers, which must not overflow.
void check_magnitudes(const Composite& composite) {
  for_each_keyword(composite, [](std::string_view name, const auto& field, bool /*is_required*/) {
    const auto check = [&](int64_t number) {
      if (number < -INT32_MAX || number > INT32_MAX)
        throw InputError("{}={} is over the limit of {}", name, number, INT32_MAX);
    };
    using Field = std::decay_t<decltype(field)>;
    if constexpr (std::is_same_v<Field, int64_t>) check(field);
    if constexpr (std::is_same_v<Field, Integers>) std::ranges::for_each(field, check);
  });
}

Program expand(const Composite& composite, const Program& program, const ValueIds& operands) {
  const Definition& definition = *composite.definition;
  check_magnitudes(composite);
  Recorder recorder(std::string(definition.name), Limits::none());
  const Emitter emitter(recorder);
  Definition::Operands parameters;
  for (const ValueId operand : operands) {
    parameters.emplace_back(emitter, emitter.parameter(fmt::format("x{}", parameters.size()),
                                                       program.type_of(operand)));
  }
  return recorder.finish({definition.expand(parameters, composite).id()});
}

class ExpandComposites final : public RewritingLayer {
 public:
  ExpandComposites(Layer& next, const KeepsWhole& keeps_whole)
      : RewritingLayer(next), keeps_whole_(keeps_whole) {}

  ValueId bind(Operation operation, Type type) override {
    const auto* composite = operation.as<Composite>();
    if (!composite || (keeps_whole_ && keeps_whole_(recorded(), operation)))
      return RewritingLayer::bind(std::move(operation), std::move(type));
    return emit_inline(Emitter(*this), *composite->body, operation.operands).front();
  }

 private:
  const KeepsWhole& keeps_whole_;
};

}  // namespace

const std::vector<Definition>& all_definitions() {
  static const std::vector<Definition> all = [] {
    std::vector<Definition> found;
    for (const auto group : {layer_definitions, position_definitions, window_definitions})
      std::ranges::move(group(), std::back_inserter(found));
    return found;
  }();
  return all;
}

Composite composite_named(std::string_view name, CompositeOptions options) {
  return {std::move(options), find_operation(name)->as<Composite>()->definition};
}

Program expansion_of(const Composite& composite, const Program& program, const ValueIds& operands) {
  try {
    return expand(composite, program, operands);
  } catch (const TypeError& error) {
    throw TypeError(error.cause, "{}: {}", composite.definition->name, error.what());
  } catch (const InputError& error) {
    throw TypeError(TypeError::bad_attribute, "{}: {}", composite.definition->name, error.what());
  }
}

Program expand_composites(const Program& program, const KeepsWhole& keeps_whole) {
  return rewrite(program, {[&](Layer& next) {
                   return std::make_unique<ExpandComposites>(next, keeps_whole);
                 }});
}

}  // namespace assay::tensor
