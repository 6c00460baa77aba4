#pragma once

#include "core/tensor/emitter.h"

namespace assay::tensor {

/// A layer above another. By default it passes everything on.
class RewritingLayer : public Layer {
 public:
  explicit RewritingLayer(Layer& next) : below(next), next_(next) {}

  ValueId bind(Operation operation, Type type) override {
    return next_.bind(std::move(operation), std::move(type));
  }
  const Program& recorded() const final { return next_.recorded(); }
  Program finish(ValueIds outputs) override { return next_.finish(std::move(outputs)); }

 protected:
  Emitter below;

 private:
  Layer& next_;
};

/// Makes a layer over the next one.
using LayerFactory = std::function<std::unique_ptr<Layer>(Layer& next)>;

/// Binds an operation that was bound before to its earlier value.
std::unique_ptr<Layer> merge_repeats(Layer& next);
/// Drops what a zero constant cannot change, bit for bit: x + -0.0 goes, and x + 0.0 stays.
std::unique_ptr<Layer> simplify_zeros(Layer& next);
/// Replaces a short scan by copies of its body.
std::unique_ptr<Layer> unroll_scans(Layer& next);

/// Gives the value that stands for an operation, whose operands have been translated already.
using Translator = std::function<ValueId(ValueId original, Operation)>;

/// Translates each operation in turn. Gives what stands for the values `wanted`.
ValueIds translate(const Program& program, const ValueIds& wanted, const Translator& translator);

/// Emits the program's operations, with `arguments` for its parameters. Gives its outputs.
ValueIds emit_inline(const Emitter& emitter, const Program& program, const ValueIds& arguments);

/// Sends the program, and each body in it, through a stack of these layers, the topmost first.
/// What no output then needs is dropped.
Program rewrite(const Program& program, const std::vector<LayerFactory>& layers);

/// For each value, whether one of those wanted depends on it.
std::vector<bool> find_live(const Program& program, const ValueIds& wanted);

/// Keeps the parameters, needed or not.
Program without_dead_code(const Program& program);

}  // namespace assay::tensor
