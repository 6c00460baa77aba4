#include "properties/subjects/program/axis_edits.h"

#include "core/tensor/rewrite.h"

namespace assay {
namespace {

using namespace tensor;

class AxisEdit {
 public:
  AxisEdit(std::string name, int64_t extent, bool drops)
      : name_(std::move(name)), extent_(extent), drops_(drops) {}

  Specimen apply(const Specimen& specimen) const {
    Specimen edited{apply(specimen.program)};
    for (size_t i = 0; const ValueId parameter : specimen.program.parameters()) {
      const std::string& name = specimen.program.parameter_name(i++);
      edited.inputs[name] =
          make_literal(apply(*specimen.inputs.at(name), specimen.program.type_of(parameter)));
    }
    return edited;
  }

 private:
  tensor::Program apply(const tensor::Program& program) const {
    Recorder recorder(program.name());
    const Emitter emitter(recorder);
    const auto copy = [&](ValueId value, Operation operation) {
      if (auto* mapped = std::get_if<BroadcastInDim>(&operation.attributes)) {
        const Type& source = program.operand_type(value, 0);
        if (drops_ && source.has(name_)) {
          mapped->mapping.erase(mapped->mapping.begin() +
                                static_cast<int64_t>(source.position_of(name_)));
        }
      }
      std::visit([&](auto& attributes) { edit(attributes); }, operation.attributes);
      return emitter.emit(std::move(operation));
    };
    return recorder.finish(translate(program, program.outputs(), copy));
  }

  HostTensor apply(const HostTensor& values, const Type& type) const {
    if (!type.has(name_)) return values;
    HostTensor cut =
        values.crop(type.position_of(name_), 0, std::min(type.axis(name_).extent, extent_));
    cut.reshape(apply(type).shape());
    return cut;
  }

  Type apply(const Type& type) const {
    Axes axes = type.axes();
    edit_axes(axes);
    return Type(type.dtype(), axes);
  }

  void edit_axes(Axes& axes) const {
    if (tensor::Axis* axis = find_named(axes, name_))
      axis->extent = std::min(axis->extent, extent_);
    if (drops_) std::erase_if(axes, [&](const tensor::Axis& axis) { return axis.name == name_; });
  }
  void edit_names(Names& names) const {
    if (drops_) std::erase(names, name_);
  }

  template <class Kind>
  void edit(Kind& op) const {
    if constexpr (requires { op.sizes; }) edit_axes(op.sizes);
    if constexpr (std::is_same_v<Kind, tensor::Constant>) {
      op = Kind(apply(op.type()), apply(op.payload(), op.type()).bytes());
    } else if constexpr (requires { op.type; }) {
      op.type = apply(op.type);
    }
  }
  void edit(Transpose& op) const { edit_names(op.order); }
  void edit(Reduce& op) const { edit_names(op.axes); }
  void edit(Scan& op) const { op.body = std::make_shared<const tensor::Program>(apply(*op.body)); }
  void edit(DotGeneral& op) const {
    for (Names* names : {&op.contract.left, &op.contract.right, &op.batch.left, &op.batch.right})
      edit_names(*names);
  }

  std::string name_;
  int64_t extent_;
  bool drops_;
};

}  // namespace

Named<int64_t> longest_extents(const tensor::Program& program) {
  Named<int64_t> extents;
  walk(program, [&](const tensor::Program& owner, ValueId value) {
    for (const auto& [name, extent] : owner.type_of(value).axes())
      extents[name] = std::max(extents[name], extent);
  });
  return extents;
}

Specimen shortened(const Specimen& specimen, const std::string& axis, int64_t extent) {
  return AxisEdit(axis, extent, false).apply(specimen);
}

Specimen without_axis(const Specimen& specimen, const std::string& axis) {
  return AxisEdit(axis, 1, true).apply(specimen);
}

}  // namespace assay
