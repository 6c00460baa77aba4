#pragma once

#include "core/tensor/composite.h"
#include "core/tensor/emitter.h"

namespace assay::tensor {

/// A value of a program that is being recorded, with operators, so that a definition reads like
/// its formula. As in the text form, the operand with fewer axes is broadcast by name.
class Tensor {
 public:
  Tensor(const Emitter& emitter, ValueId id) : emitter_(&emitter), id_(id) {}

  ValueId id() const { return id_; }
  const Type& type() const { return emitter_->type_of(id_); }
  DType dtype() const { return type().dtype(); }
  const Axes& axes() const { return type().axes(); }
  int64_t extent(std::string_view axis) const { return type().axis(axis).extent; }

  /// The operation with this as its first operand.
  Tensor apply(Attributes operation, const std::vector<Tensor>& others = {}) const {
    ValueIds operands{id_};
    for (const Tensor& other : others) operands.push_back(other.id_);
    return {*emitter_, emitter_->emit({std::move(operation), std::move(operands)})};
  }
  Tensor apply(Unary::Op op) const { return apply(Unary{op}); }
  Tensor combine(Attributes operation, const Tensor& other) const {
    const Axes& widest = other.axes().size() > axes().size() ? other.axes() : axes();
    return spread(widest).apply(std::move(operation), {other.spread(widest)});
  }

  /// A scalar of this tensor's dtype.
  Tensor number(double value) const { return {*emitter_, emitter_->number(Type(dtype()), value)}; }
  /// Repeats it along the axes that it lacks.
  Tensor spread(const Axes& to) const {
    return axes() == to ? *this : apply(BroadcastInDim{to, type().names()});
  }
  Tensor reshaped(Axes to) const { return apply(Reshape{std::move(to)}); }
  Tensor reduced(Reduce::Op op, const Names& over) const {
    return apply(Reduce{op, over},
                 {{*emitter_, emitter_->constant({}, Reduce::identity(op, dtype()))}});
  }
  Tensor mean(const Names& over) const {
    const auto count = static_cast<double>(product_of(type().axes_named(over)));
    return reduced(Reduce::sum, over).combine(Binary{Binary::div}, number(count));
  }

 private:
  const Emitter* emitter_;
  ValueId id_;
};

inline Tensor operator+(const Tensor& a, const Tensor& b) {
  return a.combine(Binary{Binary::add}, b);
}
inline Tensor operator-(const Tensor& a, const Tensor& b) {
  return a.combine(Binary{Binary::sub}, b);
}
inline Tensor operator*(const Tensor& a, const Tensor& b) {
  return a.combine(Binary{Binary::mul}, b);
}
inline Tensor operator/(const Tensor& a, const Tensor& b) {
  return a.combine(Binary{Binary::div}, b);
}
inline Tensor operator-(const Tensor& x) { return x.apply(Unary::neg); }

/// A name for a new axis, which none of these tensors has.
inline std::string unused_name(std::string name, const std::vector<Tensor>& tensors) {
  while (std::ranges::any_of(tensors, [&](const Tensor& x) { return x.type().has(name); }))
    name += '_';
  return name;
}

/// The axes with one of them replaced by others.
inline Axes replaced(const Type& type, std::string_view axis, const Axes& others) {
  Axes axes = type.axes();
  const auto place = axes.erase(axes.begin() + static_cast<int64_t>(type.position_of(axis)));
  axes.insert(place, others.begin(), others.end());
  return axes;
}

// Each is one file of this folder.
std::vector<Definition> layer_definitions();
std::vector<Definition> position_definitions();
std::vector<Definition> window_definitions();

}  // namespace assay::tensor
