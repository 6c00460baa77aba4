#include "properties/subjects/program/shrink_program.h"

#include "core/lower/callees.h"
#include "core/tensor/rewrite.h"
#include "oracle/judge/judge.h"
#include "properties/subjects/program/axis_edits.h"

namespace assay {
namespace {

using namespace tensor;

/// Each edit is made only when it is tried, and throws InputError if it leaves an ill-typed
/// program.
template <class Edited>
using Edits = std::vector<std::function<Edited()>>;

/// Emits what stands for an operation, whose operands are already those of the new program.
using Replacement = std::function<ValueId(const Emitter&, Operation)>;

/// Every edit must lower this, or shrinking might not end.
std::array<int64_t, 5> complexity(const tensor::Program& program) {
  std::array<int64_t, 5> measure{0, 0, std::ssize(program.outputs()), 0, 0};
  walk(program, [&](const tensor::Program& owner, ValueId value) {
    const Operation& operation = owner.operation_of(value);
    measure[0] += operation.is<Parameter>() ? 0 : 1;
    measure[1] += operation.is<tensor::Constant>() ? 1 : 2;
    if (const auto* scan = operation.as<Scan>()) measure[3] += scan->length;
    for (const int64_t extent : owner.type_of(value).shape()) measure[4] += 1 + extent;
  });
  return measure;
}

tensor::Program replacing(const tensor::Program& program, ValueId replaced,
                          const Replacement& replacement) {
  Recorder recorder(program.name());
  const Emitter emitter(recorder);
  const auto copy = [&](ValueId value, Operation operation) {
    if (const auto* parameter = operation.as<Parameter>(); parameter && value != replaced)
      return emitter.parameter(parameter->name, parameter->type);
    return value == replaced ? replacement(emitter, std::move(operation))
                             : emitter.emit(std::move(operation));
  };
  return without_dead_code(recorder.finish(translate(program, program.outputs(), copy)));
}

/// Within the body the carry becomes a constant.
tensor::Program without_carry(const tensor::Program& program, ValueId scan, size_t carry) {
  Operation shorter = program.operation_of(scan);
  Scan& attributes = std::get<Scan>(shorter.attributes);
  const tensor::Program& body = *attributes.body;
  Recorder inner(body.name());
  const Emitter in_body(inner);
  ValueIds arguments(body.parameters().size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (i != carry)
      arguments[i] = in_body.parameter(body.parameter_name(i), body.type_of(body.parameters()[i]));
  }
  const Type& type = body.type_of(body.parameters()[carry]);
  arguments[carry] = in_body.constant(type.axes(), Scalar::from_integer(type.dtype(), 1));
  ValueIds outputs = emit_inline(in_body, body, arguments);
  outputs.erase(outputs.begin() + static_cast<int64_t>(carry));
  attributes.body =
      std::make_shared<const tensor::Program>(without_dead_code(inner.finish(outputs)));

  Recorder recorder(program.name());
  const Emitter emitter(recorder);
  const auto copy = [&](ValueId value, Operation operation) {
    if (value == scan) {
      operation.attributes = attributes;
      operation.operands.erase(operation.operands.begin() + static_cast<int64_t>(carry));
    }
    const auto* projection = operation.as<Projection>();
    if (!projection || program.operation_of(value).operands[0] != scan || projection->carry < carry)
      return emitter.emit(std::move(operation));
    const size_t moved = projection->carry - 1;
    return moved == 0 ? operation.operands[0] : emitter.projection(operation.operands[0], moved);
  };
  return without_dead_code(recorder.finish(translate(program, program.outputs(), copy)));
}

Edits<tensor::Program> edits_keeping_signature(const tensor::Program& program);

void add_scan_edits(const tensor::Program& program, ValueId value, Edits<tensor::Program>& edits) {
  const Scan& scan = *program.operation_of(value).as<Scan>();
  const auto with = [&program, value](const Scan& other) {
    return replacing(program, value, [&](const Emitter& emitter, const Operation& operation) {
      return emitter.emit({other, operation.operands});
    });
  };
  for (const int64_t length : {int64_t{1}, int64_t{2}, scan.length - 1})
    edits.emplace_back([=] { return with({scan.body, length}); });
  for (size_t carry = 0; carry < scan.body->parameters().size(); ++carry)
    edits.emplace_back([=, &program] { return without_carry(program, value, carry); });
  for (const auto& edit : edits_keeping_signature(*scan.body)) {
    edits.emplace_back(
        [=] { return with({std::make_shared<const tensor::Program>(edit()), scan.length}); });
  }
}

/// These suit a body as well as a program.
Edits<tensor::Program> edits_keeping_signature(const tensor::Program& program) {
  Edits<tensor::Program> edits;
  const auto offer = [&](ValueId value, const Replacement& replacement) {
    edits.emplace_back([=, &program] { return replacing(program, value, replacement); });
  };
  for (ValueId value = program.value_count(); value-- > 0;) {
    const Operation& operation = program.operation_of(value);
    const Type& type = program.type_of(value);
    if (operation.is<Parameter>()) continue;
    for (size_t i = 0; i < operation.operands.size(); ++i) {
      if (program.operand_type(value, i) == type)
        offer(value, [i](const Emitter&, const Operation& own) { return own.operands[i]; });
    }
    // Ids before the replaced value do not change.
    for (const ValueId parameter : program.parameters()) {
      if (parameter < value && program.type_of(parameter) == type)
        offer(value, [=](const Emitter&, const Operation&) { return parameter; });
    }
    offer(value, [&type](const Emitter& emitter, const Operation&) {
      return emitter.constant(type.axes(), Scalar::from_integer(type.dtype(), 1));
    });
    if (operation.is<Scan>()) add_scan_edits(program, value, edits);
  }
  return edits;
}

/// Makes the value a parameter that holds its true result.
Specimen cut_at(const Specimen& specimen, ValueId value) {
  const Specimen upstream = specimen.pruned_to({value});
  Results inputs;
  for (size_t i = 0; i < upstream.program.parameters().size(); ++i)
    inputs.push_back(BoundsTensor::of(*upstream.inputs.at(upstream.program.parameter_name(i))));
  const Registry registry = lower::registry_for(upstream.program);
  const Type& type = specimen.program.type_of(value);
  const Results truth = Formula(upstream.program, inputs, {},
                                {lower::signatures_in(registry), {}, Contract::strict()})
                            .evaluate();

  std::string name = "p0";
  for (int i = 1; specimen.inputs.contains(name); ++i) name = fmt::format("p{}", i);
  Specimen cut{
      replacing(specimen.program, value,
                [&](const Emitter& e, const Operation&) { return e.parameter(name, type); }),
      specimen.inputs};
  cut.inputs[name] = make_literal(truth.front().true_values(type.dtype(), type.shape()));
  return cut;
}

/// Boldest first.
Edits<Specimen> edits_of(const Specimen& specimen) {
  const tensor::Program& program = specimen.program;
  Edits<Specimen> edits;
  for (ValueId value = 0; value < program.value_count(); ++value)
    edits.emplace_back([&, value] { return specimen.pruned_to({value}); });
  for (size_t i = 0; i < program.outputs().size(); ++i) {
    ValueIds others = program.outputs();
    others.erase(others.begin() + static_cast<int64_t>(i));
    edits.emplace_back([&, others] { return specimen.pruned_to(others); });
  }
  for (ValueId value = program.value_count(); value-- > 0;) {
    if (!program.operation_of(value).is<Parameter>())
      edits.emplace_back([&, value] { return cut_at(specimen, value); });
  }
  edits.emplace_back([&] { return Specimen{rewrite(program, {unroll_scans}), specimen.inputs}; });
  for (const auto& edit : edits_keeping_signature(program))
    edits.emplace_back([&, edit] { return Specimen{edit(), specimen.inputs}; });
  for (const auto& [name, extent] : longest_extents(program)) {
    edits.emplace_back([&, axis = name] { return without_axis(specimen, axis); });
    for (const int64_t shorter : std::set<int64_t>{1, 2, extent / 2, extent - 1}) {
      if (shorter > 0 && shorter < extent)
        edits.emplace_back(
            [&, shorter, axis = name] { return shortened(specimen, axis, shorter); });
    }
  }
  return edits;
}

/// Nothing if the edit leaves no valid program, or no simpler one.
std::optional<Specimen> try_edit(const std::function<Specimen()>& edit, const Specimen& original) {
  try {
    const Specimen edited = edit();
    Specimen pruned = edited.pruned_to(edited.program.outputs());
    if (complexity(pruned.program) >= complexity(original.program)) return std::nullopt;
    lower::check_calls(lower::registry_for(pruned.program), pruned.program);
    return pruned;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

}  // namespace

Specimen shrink_program(Specimen failing, const std::function<bool(const Specimen&)>& still_fails) {
  constexpr int kMostProgramAttempts = 2000;
  int attempts = 0;
  const auto find_simpler = [&]() -> std::optional<Specimen> {
    for (const auto& edit : edits_of(failing)) {
      std::optional<Specimen> simpler = try_edit(edit, failing);
      if (simpler && ++attempts <= kMostProgramAttempts && still_fails(*simpler)) return simpler;
    }
    return std::nullopt;
  };
  while (std::optional<Specimen> simpler = find_simpler()) failing = std::move(*simpler);
  return failing;
}

}  // namespace assay
