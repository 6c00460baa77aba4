#include "properties/subjects/program/specimen.h"

#include "core/tensor/rewrite.h"

namespace assay {

Specimen Specimen::pruned_to(const tensor::ValueIds& outputs) const {
  const std::vector<bool> is_live = find_live(program, outputs);
  tensor::Recorder recorder(program.name());
  const tensor::Emitter emitter(recorder);
  Named<Literal> kept;
  const auto keep = [&](tensor::ValueId value, tensor::Operation operation) -> tensor::ValueId {
    if (!is_live[value]) return 0;
    const auto* parameter = operation.as<tensor::Parameter>();
    if (!parameter) return emitter.emit(std::move(operation));
    kept.emplace(parameter->name, inputs.at(parameter->name));
    return emitter.parameter(parameter->name, parameter->type);
  };
  tensor::Program pruned = recorder.finish(translate(program, outputs, keep));
  return {std::move(pruned), std::move(kept)};
}

}  // namespace assay
