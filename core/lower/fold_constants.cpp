#include <algorithm>

#include "core/device/sim/simulator.h"
#include "core/lower/layouts.h"
#include "core/lower/lower.h"
#include "core/lower/routine.h"
#include "core/lower/support.h"

namespace assay::lower {
namespace {

using tensor::Operation;
using tensor::Type;

/// In any operand or result. Larger ones are cheaper to compute on the device than to simulate.
constexpr int64_t kMostFoldedElements = 1024;

// The kernel that would have run gives the constant, so folding has no arithmetic of its own.
class FoldConstants final : public tensor::RewritingLayer {
 public:
  using RewritingLayer::RewritingLayer;

  ValueId bind(Operation operation, Type type) override {
    if (operation.is_layout()) {
      if (const std::optional<Scalar> element = recorded().uniform_constant(operation.operands[0]))
        return below.constant(type.axes(), *element);
    }
    if (!is_foldable(operation, type))
      return RewritingLayer::bind(std::move(operation), std::move(type));
    return below.constant_bytes(std::move(type), simulate(std::move(operation)).bytes());
  }

 private:
  bool is_foldable(const Operation& operation, const Type& type) const {
    return !operation.is<tensor::Parameter, tensor::Constant, tensor::Scan, tensor::CustomCall>() &&
           can_lower(operation) && !is_unrounded(operation) &&
           type.elements() <= kMostFoldedElements &&
           std::ranges::all_of(operation.operands, [&](ValueId operand) {
             return recorded().operation_of(operand).is<tensor::Constant>() &&
                    recorded().type_of(operand).elements() <= kMostFoldedElements;
           });
  }

  HostTensor simulate(Operation operation) const {
    tensor::Recorder recorder("folded");
    const tensor::Emitter emitter(recorder);
    for (ValueId& operand : operation.operands)
      operand = emitter.emit(recorded().operation_of(operand));
    const tensor::Program alone = recorder.finish({emitter.emit(std::move(operation))});
    const Options plainly{.use_catalog = false, .vector = 1};
    Execution execution =
        Simulator().execute(Task::of(assemble(compile(alone, {}, plainly), plainly)));
    if (execution.finding) throw BuildError("folding a constant: {}", execution.finding->message);
    return std::move(execution.results.front());
  }
};

}  // namespace

std::unique_ptr<tensor::Layer> fold_constants(tensor::Layer& next) {
  return std::make_unique<FoldConstants>(next);
}

}  // namespace assay::lower
