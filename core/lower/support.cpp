#include "core/lower/support.h"

#include "core/tensor/rewrite.h"

namespace assay::lower {
namespace {

using namespace tensor;

const Operation* find_obstacle(const tensor::Program& program) {
  const std::vector<bool> is_live = find_live(program, program.outputs());
  for (ValueId value = 0; value < program.value_count(); ++value) {
    const Operation& operation = program.operation_of(value);
    if (!is_live[value] || can_lower(operation)) continue;
    const auto* scan = operation.as<Scan>();
    return scan ? find_obstacle(*scan->body) : &operation;
  }
  return nullptr;
}

}  // namespace

bool can_lower(const tensor::Operation& operation) {
  if (const auto* op = operation.as<Unary>()) return in_ir<ir::Unary>(*op).has_value();
  if (const auto* op = operation.as<Binary>()) return in_ir<ir::Binary>(*op).has_value();
  if (const auto* op = operation.as<Composite>())
    return !op->body || find_obstacle(*op->body) == nullptr;
  if (const auto* op = operation.as<Scan>())
    return !op->body || find_obstacle(*op->body) == nullptr;
  return operation.is_view() ||
         operation.is<tensor::Parameter, tensor::Constant, Compare, Select, Convert, Iota, Concat,
                      Reduce, Gather, ScatterAdd, SparseCrossEntropy, DotGeneral, CustomCall,
                      Projection>();
}

void require_lowerable(const tensor::Program& program) {
  if (const tensor::Operation* obstacle = find_obstacle(program)) {
    throw Unavailable(
        "there is no kernel for {}, so the program {} can only be a reference: name it in a "
        "manifest, or use eval with --backend oracle",
        mnemonic(*obstacle), tensor::format_name(program.name()));
  }
}

}  // namespace assay::lower
