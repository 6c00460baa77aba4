#pragma once

// What operations do to the row-major order of elements. Axes of extent 1 never affect it.

#include <algorithm>

#include "core/tensor/program.h"

namespace assay::lower {

using tensor::ValueId;
using tensor::ValueIds;

inline tensor::Names long_axes(tensor::Axes axes) {
  std::erase_if(axes, [](const tensor::Axis& axis) { return axis.extent == 1; });
  return tensor::names_of(axes);
}

/// Whether the groups, one after another, are the type's axes in its own order.
inline bool is_ordered_as(const tensor::Type& type, std::initializer_list<tensor::Axes> groups) {
  tensor::Axes all;
  for (const tensor::Axes& group : groups) all.insert(all.end(), group.begin(), group.end());
  return long_axes(all) == long_axes(type.axes());
}

/// Whether a layout operation does no more than repeat each element in place.
inline bool only_repeats(const tensor::Program& program, ValueId value) {
  const tensor::Operation& operation = program.operation_of(value);
  if (operation.is<tensor::Reshape>()) return true;
  const tensor::Type& operand = program.operand_type(value, 0);
  const tensor::Type& result = program.type_of(value);
  tensor::Names mapped;
  for (size_t i = 0; const size_t destination : destinations(operation, operand, result)) {
    if (operand.axes()[i++].extent != 1) mapped.push_back(result.axes()[destination].name);
  }
  return std::ranges::mismatch(mapped, long_axes(result.axes())).in1 == mapped.end();
}

/// Whether the value is its operand's elements in their order, under other axes.
inline bool keeps_order(const tensor::Program& program, ValueId value) {
  return program.operation_of(value).is_layout() && only_repeats(program, value) &&
         program.type_of(value).elements() == program.operand_type(value, 0).elements();
}

/// Whether it is a conversion that leaves a value as it is, until that is stored.
inline bool is_unrounded(const tensor::Operation& operation) {
  const auto* convert = operation.as<tensor::Convert>();
  return convert != nullptr && convert->rounding == tensor::Rounding::optional;
}

/// Whether each element of its result takes a loop.
inline bool needs_loop(const tensor::Operation& operation) {
  return operation.is<tensor::Reduce, tensor::SparseCrossEntropy, tensor::DotGeneral>();
}

/// The axes of its first operand that a reduction or a cross entropy folds away.
inline tensor::Axes folded_axes(const tensor::Program& program, ValueId value) {
  return program.operand_type(value, 0).axes_without(program.type_of(value).names());
}

/// Whether it is one of those two, and folds whole rows of more than one element.
inline bool folds_rows(const tensor::Program& program, ValueId value) {
  if (!program.operation_of(value).is<tensor::Reduce, tensor::SparseCrossEntropy>()) return false;
  const tensor::Axes folded = folded_axes(program, value);
  return product_of(folded) > 1 &&
         is_ordered_as(program.operand_type(value, 0), {program.type_of(value).axes(), folded});
}

}  // namespace assay::lower
