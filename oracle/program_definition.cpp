#include "oracle/program_definition.h"

#include "core/tensor/parse.h"
#include "oracle/bounds/definitions.h"
#include "oracle/program.h"

namespace assay::oracle {
namespace {

BoundsTensor operand_named(const std::string& name, const OpSignature& op, const BoundsCall& call) {
  if (const BufferSpec* buffer = find_named(op.buffers, name))
    return call.inputs.at(buffer - &op.main_input());
  const Bounds scalar = Bounds::exactly(call.scalars.at(name));
  return BoundsTensor::derived(1, {}, [scalar](int64_t) { return scalar; });
}

}  // namespace

void define_by_program(const OpSignature& op, const std::string& text) {
  add_definition(op.name, [op, text](const BoundsCall& call) {
    const tensor::Program program = tensor::parse_program(text, {.sizes = call.sizes}).program;
    if (program.type_of(program.outputs().front()).shape() != op.result().shape(call.sizes))
      throw InputError("the output of {} does not follow its sizes at {}", op.name,
                       format_sizes(op.sizes, call.sizes));
    Results operands;
    for (size_t i = 0; i < program.parameters().size(); ++i)
      operands.push_back(operand_named(program.parameter_name(i), op, call));
    return evaluate_program(program, operands, {.contract = call.arithmetic.contract()}).front();
  });
}

}  // namespace assay::oracle
