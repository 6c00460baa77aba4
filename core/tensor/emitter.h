#pragma once

#include "core/tensor/layer.h"

namespace assay::tensor {

/// Infers each operation's type and hands it to a layer. A TypeError is thrown before any bind.
class Emitter {
 public:
  explicit Emitter(Layer& layer) : layer_(&layer) {}

  const Program& recorded() const { return layer_->recorded(); }
  const Type& type_of(ValueId value) const { return recorded().type_of(value); }

  ValueId emit(Operation operation) const;

  /// Takes the next index.
  ValueId parameter(std::string name, Type type) const;
  ValueId constant(const Axes& axes, Scalar value) const { return emit({Constant(axes, value)}); }
  ValueId constant_bytes(Type type, std::span<const std::byte> bytes) const;
  ValueId zeros(const Type& type) const { return constant(type.axes(), {type.dtype(), 0}); }
  ValueId full_float(const Type& type, double value) const;
  /// A number as the text form has it. For a half it keeps the precision of f32, in which halves
  /// are computed.
  ValueId number(const Type& type, double value) const;
  ValueId iota(Type type, std::string axis) const;

  ValueId unary(Unary::Op op, ValueId x) const { return emit({Unary{op}, {x}}); }
  ValueId binary(Binary::Op op, ValueId a, ValueId b) const { return emit({Binary{op}, {a, b}}); }
  ValueId compare(Compare::Op op, ValueId a, ValueId b) const;
  ValueId select(ValueId predicate, ValueId a, ValueId b) const;

  ValueId convert(ValueId x, DType to) const { return emit({Convert{to}, {x}}); }
  ValueId broadcast(ValueId x, Axes sizes) const;
  ValueId broadcast_in_dim(ValueId x, Axes sizes, Names mapping) const;
  ValueId reshape(ValueId x, Axes sizes) const;
  ValueId transpose(ValueId x, Names order) const;

  ValueId reduce(Reduce::Op op, ValueId x, ValueId init, Names axes) const;
  ValueId gather(ValueId x, ValueId indices, std::string axis) const;
  ValueId scatter_add(ValueId x, ValueId indices, ValueId updates, std::string axis) const;
  ValueId sparse_cross_entropy(ValueId logits, ValueId targets, std::string axis) const;
  ValueId dot_general(ValueId a, ValueId b, AxisPairs contract, AxisPairs batch = {}) const;

  ValueId custom_call(std::string target, ValueIds operands, Type result, int version = 1) const;
  ValueId scan(Program body, ValueIds inits, int64_t length) const;
  ValueId projection(ValueId scan, size_t carry) const { return emit({Projection{carry}, {scan}}); }

 private:
  Layer* layer_;
};

}  // namespace assay::tensor
