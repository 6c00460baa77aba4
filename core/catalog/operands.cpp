#include "core/catalog/operands.h"

#include "core/base/error.h"
#include "core/base/util/text.h"

namespace assay {
namespace {

template <class Item>
const Item& operand_in(const Named<Item>& items, const std::string& name, const OpSignature& op,
                       const char* kind) {
  if (const auto found = items.find(name); found != items.end()) return found->second;
  std::vector<std::string> names;
  for (const auto& item : items) names.push_back(item.first);
  throw BuildError("{} has no {} named {:?}{}", op.name, kind, name, suggestion(name, names));
}

}  // namespace

Operands::Operands(Builder& builder, const OpSignature& op, DType dtype, const Sizes& fixed_sizes)
    : op_(&op) {
  for (const BufferSpec& spec : op.buffers) {
    const DType stored = spec.dtype(dtype);
    if (is_float(stored)) {
      floats_.emplace(spec.name, builder.buffer<Float>(spec.name, stored));
    } else {
      integers_.emplace(spec.name, builder.buffer<Int>(spec.name, stored));
    }
  }
  for (const SizeSpec& spec : op.sizes) {
    const auto fixed = fixed_sizes.find(spec.name);
    const bool empties = op.empties_result(spec.name);
    axes_.emplace(spec.name, fixed == fixed_sizes.end()
                                 ? builder.size(spec.name, spec.dtype, empties)
                                 : builder.axis(spec.name, fixed->second, empties));
  }
  for (const ScalarSpec& spec : op.scalars) {
    scalars_.emplace(spec.name, builder.scalar(spec.name, DType::f32));
  }
}

const Buffer<Float>& Operands::floats(const std::string& name) const {
  return operand_in(floats_, name, *op_, "buffer of floats");
}

const Buffer<Int>& Operands::integers(const std::string& name) const {
  return operand_in(integers_, name, *op_, "buffer of integers");
}

const Axis& Operands::axis(const std::string& name) const {
  return operand_in(axes_, name, *op_, "size");
}

const Float& Operands::scalar(const std::string& name) const {
  return operand_in(scalars_, name, *op_, "scalar");
}

Bool Operands::runs_are_aligned(const std::string& last_axis) const {
  const Int& length = axis(last_axis).extent;
  Builder& k = length.builder();
  const auto lanes = static_cast<int>(k.schedule().vector);
  if (lanes == 1) return Bool(k.constant({DType::i1, 1}));
  Bool aligned = (length & (lanes - 1)) == 0;
  for (const BufferSpec& spec : op_->buffers) {
    if (spec.axes.back() == last_axis) aligned = aligned & floats(spec.name).starts_aligned(lanes);
  }
  return aligned;
}

}  // namespace assay
