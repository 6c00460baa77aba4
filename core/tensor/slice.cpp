#include "core/tensor/slice.h"

#include <algorithm>
#include <map>

#include <set>
#include "core/tensor/emitter.h"

namespace assay::tensor {
namespace {

using Windows = std::vector<Window>;

/// Elements that are adjacent in row-major order.
struct Stretch {
  int64_t first = 0;
  int64_t length = 1;
};

/// Works out, for one window of an operation's result, the window of each operand that it reads.
class Demand {
 public:
  Demand(const Program& program, ValueId value, const Window& window)
      : operation_(program.operation_of(value)), result_(program.type_of(value)), window_(window) {
    for (const ValueId operand : operation_.operands) {
      types_.push_back(&program.type_of(operand));
      operands_.push_back(Window::whole(types_.back()->shape()));
    }
  }

  std::optional<Windows> trace() && {
    if (window_ == Window::whole(result_.shape())) return std::move(operands_);
    if (!std::visit([this](const auto& op) { return trace(op); }, operation_.attributes))
      return std::nullopt;
    return std::move(operands_);
  }

 private:
  bool is_cut(size_t axis) const { return window_.shape[axis] != result_.axes()[axis].extent; }

  /// Cuts an operand's axis as the result's axis is cut.
  void follow(size_t operand, size_t source, size_t result_axis) {
    operands_[operand].first[source] = window_.first[result_axis];
    operands_[operand].shape[source] = window_.shape[result_axis];
  }

  /// The same for several axes by name, which match the result's from `first` on.
  size_t follow(size_t operand, const Names& names, size_t first) {
    for (const std::string& name : names)
      follow(operand, types_[operand]->position_of(name), first++);
    return first;
  }

  /// For the operations whose operands' axes keep their names in the result, or are summed away.
  bool follow_names() {
    for (size_t operand = 0; operand < types_.size(); ++operand) {
      for (size_t axis = 0; const std::string& name : types_[operand]->names()) {
        if (result_.has(name)) follow(operand, axis, result_.position_of(name));
        ++axis;
      }
    }
    return true;
  }

  template <class Other>
  bool trace(const Other& /*op*/) {
    if (operation_.is<Scan, Projection, CustomCall>()) return false;
    if (!operation_.is_layout()) return follow_names();
    for (size_t axis = 0; const size_t to : destinations(operation_, *types_[0], result_)) {
      if (types_[0]->axes()[axis].extent != 1) follow(0, axis, to);
      ++axis;
    }
    return true;
  }

  /// A count that starts late is written as a sum, which must not round.
  bool trace(const Iota& op) const {
    const size_t axis = result_.position_of(op.axis);
    const DType dtype = result_.dtype();
    return !is_float(dtype) || !is_cut(axis) ||
           result_.axes()[axis].extent <= int64_t{2} << format_of(dtype).fraction_bits;
  }

  /// A reshape rearranges each group of adjacent axes by itself. Within a group, the window must be
  /// one stretch of elements, which must also be a window of the operand.
  bool trace(const Reshape& /*op*/) {
    const Shape from = types_[0]->shape();
    const Shape to = result_.shape();
    if (element_count(to) == 0) return false;
    for (size_t source = 0, axis = 0; axis < to.size();) {
      const size_t first_source = source;
      Stretch stretch;
      int64_t spanned = 1;
      int64_t source_spanned = 1;
      do {
        if (spanned > source_spanned) {
          source_spanned *= from[source++];
          continue;
        }
        if (stretch.length > 1 && is_cut(axis)) return false;
        stretch = {stretch.first * to[axis] + window_.first[axis],
                   stretch.length * window_.shape[axis]};
        spanned *= to[axis++];
      } while (spanned != source_spanned);
      if (!cover(stretch, first_source, source)) return false;
    }
    return true;
  }

  /// Cuts these axes of the operand to the stretch, if that is a window of them.
  bool cover(Stretch stretch, size_t begin, size_t end) {
    Window& window = operands_[0];
    for (size_t axis = end; axis-- > begin;) {
      const int64_t extent = window.shape[axis];
      window.first[axis] = stretch.first % extent;
      window.shape[axis] = std::min(stretch.length, extent);
      if (window.first[axis] + window.shape[axis] > extent ||
          stretch.length % window.shape[axis] != 0)
        return false;
      stretch = {stretch.first / extent, stretch.length / window.shape[axis]};
    }
    return true;
  }

  bool trace(const DotGeneral& op) {
    follow(1, op.batch.right, 0);
    const size_t free = follow(0, op.batch.left, 0);
    follow(1, names_of(op.right_free(*types_[1])),
           follow(0, names_of(op.left_free(*types_[0])), free));
    return true;
  }

  bool trace(const Gather& op) {
    const size_t at = types_[0]->position_of(op.axis);
    const size_t after = follow(1, types_[1]->names(), at);
    for (size_t axis = 0; axis < types_[0]->rank(); ++axis) {
      if (axis != at) follow(0, axis, axis < at ? axis : after + axis - at - 1);
    }
    return true;
  }

  bool trace(const ScatterAdd& op) {
    const size_t at = types_[0]->position_of(op.axis);
    for (size_t axis = 0; axis < result_.rank(); ++axis) {
      if (axis == at) continue;
      follow(0, axis, axis);
      follow(2, axis < at ? axis : axis + types_[1]->rank() - 1, axis);
    }
    return !is_cut(at);
  }

  const Operation& operation_;
  const Type& result_;
  const Window& window_;
  std::vector<const Type*> types_;
  Windows operands_;
};

/// Records the operations again, each once for every window of it that is needed.
class SliceWriter {
 public:
  explicit SliceWriter(const Program& program) : program_(program) {
    for (size_t i = 0; i < program.parameters().size(); ++i)
      names_.emplace(program.parameter_name(i));
  }

  ValueId write(ValueId value, const Window& window, ValueIds operands) {
    Operation operation{program_.operation_of(value).attributes, std::move(operands)};
    const Type& whole = program_.type_of(value);
    Axes axes = whole.axes();
    for (size_t axis = 0; axis < axes.size(); ++axis) axes[axis].extent = window.shape[axis];

    if (const auto* parameter = operation.as<Parameter>()) {
      sources_.push_back({parameter->index, window});
      // Only a tensor can be read in several windows. A scalar is passed by name, so it keeps that.
      std::string name = parameter->name;
      if (!axes.empty()) name = fmt::format("window{}", sources_.size());
      while (!axes.empty() && names_.contains(name)) name += '_';
      return emitter_.parameter(name, Type(whole.dtype(), axes));
    }
    if (const auto* constant = operation.as<Constant>()) return cut(*constant, window, axes);
    if (const auto* iota = operation.as<Iota>()) return count(*iota, window, axes);
    std::visit(
        [&](auto& op) {
          if constexpr (requires { op.sizes; }) op.sizes = axes;
        },
        operation.attributes);
    return emitter_.emit(std::move(operation));
  }

  Slice finish(ValueId output) && { return {recorder_.finish({output}), std::move(sources_)}; }

 private:
  ValueId cut(const Constant& constant, const Window& window, const Axes& axes) const {
    if (const std::optional<Scalar> element = constant.uniform())
      return emitter_.constant(axes, *element);
    HostTensor values = constant.payload();
    for (size_t axis = 0; axis < axes.size(); ++axis)
      values = values.crop(axis, window.first[axis], window.shape[axis]);
    return emitter_.constant_bytes(Type(values.dtype(), axes), values.bytes());
  }

  ValueId count(const Iota& iota, const Window& window, const Axes& axes) const {
    const Type type(iota.type.dtype(), axes);
    const int64_t first = window.first[type.position_of(iota.axis)];
    const ValueId from_zero = emitter_.iota(type, iota.axis);
    if (first == 0) return from_zero;
    return emitter_.binary(Binary::add, from_zero,
                           emitter_.constant(axes, Scalar::from_integer(type.dtype(), first)));
  }

  const Program& program_;
  std::set<std::string> names_;
  Recorder recorder_{program_.name(), Limits::none()};
  Emitter emitter_{recorder_};
  std::vector<Slice::Source> sources_;
};

}  // namespace

std::optional<Slice> slice(const Program& program, size_t output, const Window& window) {
  // A value that is needed in more windows than this gains nothing from being cut.
  constexpr size_t kMostWindows = 16;
  struct Use {
    Windows operands;
    ValueId written = 0;
  };
  const ValueId last = program.outputs().at(output);
  std::vector<std::map<Window, Use>> uses(last + 1);
  uses[last][window];
  for (ValueId value = last + 1; value-- > 0;) {
    if (uses[value].size() > kMostWindows) return std::nullopt;
    for (auto& [wanted, use] : uses[value]) {
      std::optional<Windows> operands = Demand(program, value, wanted).trace();
      if (!operands) return std::nullopt;
      use.operands = std::move(*operands);
      for (size_t i = 0; const ValueId operand : program.operation_of(value).operands)
        uses[operand][use.operands[i++]];
    }
  }

  SliceWriter writer(program);
  for (ValueId value = 0; value <= last; ++value) {
    for (auto& [wanted, use] : uses[value]) {
      ValueIds operands;
      for (const ValueId operand : program.operation_of(value).operands)
        operands.push_back(uses[operand].at(use.operands[operands.size()]).written);
      use.written = writer.write(value, wanted, std::move(operands));
    }
  }
  return std::move(writer).finish(uses[last].at(window).written);
}

}  // namespace assay::tensor
