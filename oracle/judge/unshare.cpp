#include "oracle/judge/unshare.h"

#include <map>

#include "core/tensor/rewrite.h"

namespace assay::oracle {
namespace {

using namespace tensor;

class Unsharer {
 public:
  explicit Unsharer(const Program& program) : recorder_(program.name(), Limits::none()) {}

  Program run(const Program& program) && {
    const ValueIds outputs =
        translate(program, program.outputs(), [&](ValueId original, Operation operation) {
          return record(std::move(operation), program.type_of(original));
        });
    return without_dead_code(recorder_.finish(outputs));
  }

 private:
  /// Copies of copies would grow exponentially, so a longer expression stays shared.
  static constexpr int kMostStepsToCopy = 32;

  ValueId record(Operation operation, Type type) {
    const bool is_linear =
        is_float(type.dtype()) &&
        (operation.is_view() || operation.is<Convert>() || operation.is<Unary>(Unary::neg) ||
         operation.is<Binary>(Binary::add, Binary::sub, Binary::mul, Binary::div));
    int steps = operation.is<Binary>(Binary::add, Binary::sub) ? 1 : 0;
    // Both factors of a square are one use.
    std::map<ValueId, ValueId> copies;
    for (ValueId& operand : operation.operands) {
      if (steps_[operand] == 0) continue;
      steps += steps_[operand] + 1;
      if (!copies.contains(operand)) copies[operand] = copy(operand);
      operand = copies[operand];
    }
    const ValueId value = recorder_.bind(std::move(operation), std::move(type));
    steps_.push_back(is_linear && steps <= kMostStepsToCopy ? steps : 0);
    return value;
  }

  ValueId copy(ValueId value) {
    const Program& recorded = recorder_.recorded();
    return record(recorded.operation_of(value), recorded.type_of(value));
  }

  Recorder recorder_;
  /// For each recorded value: about how many steps a copy of it takes, or 0 if it is shared.
  std::vector<int> steps_;
};

}  // namespace

Program unshare_terms(const Program& program) { return Unsharer(program).run(program); }

}  // namespace assay::oracle
