#include "core/tensor/demand.h"

namespace assay::tensor {
namespace {

/// Adjacent axes of a shape, taken as one.
struct AxisGroup {
  const Shape& shape;
  size_t begin;
  size_t end;

  /// The first and the last element of the window, counted within the group.
  std::pair<int64_t, int64_t> ends_of(const Window& window) const {
    std::pair<int64_t, int64_t> ends{0, 0};
    for (size_t axis = begin; axis < end; ++axis) {
      ends = {ends.first * shape[axis] + window.first[axis],
              ends.second * shape[axis] + window.first[axis] + window.shape[axis] - 1};
    }
    return ends;
  }

  /// Sets the window to the least one that holds those ends and has no gaps.
  void cover(std::pair<int64_t, int64_t> ends, Window& window) const {
    for (size_t axis = end; axis-- > begin;) {
      const int64_t extent = shape[axis];
      const bool wraps = ends.first / extent != ends.second / extent;
      window.first[axis] = wraps ? 0 : ends.first % extent;
      window.shape[axis] = wraps ? extent : ends.second - ends.first + 1;
      ends = {ends.first / extent, ends.second / extent};
    }
  }
};

/// Each overload of trace() works out one kind of operation's demand.
class Tracer {
 public:
  Tracer(const Program& program, ValueId value, const Window& wanted)
      : operation_(program.operation_of(value)),
        result_(program.type_of(value)),
        demand_{wanted, {}, operation_.attributes} {
    for (const ValueId operand : operation_.operands) {
      types_.push_back(&program.type_of(operand));
      demand_.operands.push_back(Window::whole(types_.back()->shape()));
    }
  }

  Demand trace() && {
    if (element_count(window_.shape) == 0 && !operation_.operands.empty()) {
      trace_empty();
    } else if (window_ != Window::whole(result_.shape())) {
      std::visit([this](auto& op) { trace(op); }, demand_.attributes);
    }
    return std::move(demand_);
  }

 private:
  /// A window with no elements needs no operand.
  void trace_empty() {
    if (operation_.is<Scan, Projection>()) {
      window_ = Window::whole(result_.shape());
      return;
    }
    demand_.attributes = Constant(result_.axes(), Scalar{result_.dtype(), 0});
    demand_.operands.clear();
  }

  void keep_whole(const std::string& name) {
    if (!result_.has(name)) return;
    const size_t axis = result_.position_of(name);
    window_.first[axis] = 0;
    window_.shape[axis] = result_.axes()[axis].extent;
  }

  /// Cuts an operand's axis as the result's axis is cut.
  void follow(size_t operand, size_t source, size_t result_axis) {
    demand_.operands[operand].first[source] = window_.first[result_axis];
    demand_.operands[operand].shape[source] = window_.shape[result_axis];
  }

  /// The same for several axes by name, which match the result's from `first` on.
  size_t follow(size_t operand, const Names& names, size_t first) {
    for (const std::string& name : names)
      follow(operand, types_[operand]->position_of(name), first++);
    return first;
  }

  /// The same for each axis whose name the result has too, but one.
  void follow_names(size_t operand, std::string_view except = "") {
    for (size_t axis = 0; const Axis& own : types_[operand]->axes()) {
      if (own.name != except && result_.has(own.name))
        follow(operand, axis, result_.position_of(own.name));
      ++axis;
    }
  }

  void follow_all_names(std::string_view except = "") {
    for (size_t operand = 0; operand < types_.size(); ++operand) follow_names(operand, except);
  }

  /// Cuts the operand's axis to run from the lower of two positions to the higher.
  void cut_between(size_t operand, const std::string& name, int64_t one, int64_t other) {
    const size_t axis = types_[operand]->position_of(name);
    demand_.operands[operand].first[axis] = std::min(one, other);
    demand_.operands[operand].shape[axis] = std::abs(one - other) + 1;
  }

  /// The first and the last position that is wanted along an axis of the result.
  std::pair<int64_t, int64_t> wanted_along(const std::string& name) const {
    const size_t axis = result_.position_of(name);
    return {window_.first[axis], window_.first[axis] + window_.shape[axis] - 1};
  }

  template <class Other>
  void trace(Other& op) {
    if (operation_.is_layout()) {
      for (size_t axis = 0; const size_t to : destinations(operation_, *types_[0], result_)) {
        if (types_[0]->axes()[axis].extent != 1) follow(0, axis, to);
        ++axis;
      }
    } else if (operation_.is_elementwise() || operation_.is<Reduce>()) {
      follow_all_names();
    } else if constexpr (requires { op.axis; }) {
      keep_whole(op.axis);
      if constexpr (requires { op.over; }) {
        for (const std::string& name : op.over) keep_whole(name);
      }
      follow_all_names(op.axis);
    } else if (!operation_.is<Parameter, Constant, Unspecified>()) {
      window_ = Window::whole(result_.shape());
    }
  }

  /// A count that starts late is written as a sum, which must not round.
  void trace(Iota& op) {
    const DType dtype = result_.dtype();
    if (is_float(dtype) && result_.axis(op.axis).extent > int64_t{2}
                                                              << format_of(dtype).fraction_bits)
      keep_whole(op.axis);
  }

  /// A reshape rearranges each group of adjacent axes by itself. Within a group, the windows on
  /// both sides grow until they are the same stretch of elements.
  void trace(Reshape& /*op*/) {
    const Shape from = types_[0]->shape();
    const Shape to = result_.shape();
    for (AxisGroup source{from, 0, 0}, own{to, 0, 0}; own.end < to.size();) {
      source.begin = source.end;
      own.begin = own.end;
      int64_t spanned = to[own.end++];
      for (int64_t source_spanned = 1; spanned != source_spanned;) {
        if (spanned > source_spanned) {
          source_spanned *= from[source.end++];
        } else {
          spanned *= to[own.end++];
        }
      }
      Window& operand = demand_.operands[0];
      own.cover(own.ends_of(window_), window_);
      source.cover(own.ends_of(window_), operand);
      if (source.ends_of(operand) != own.ends_of(window_))
        own.cover(source.ends_of(operand), window_);
      if (source.ends_of(operand) == own.ends_of(window_)) continue;
      own.cover({0, spanned - 1}, window_);
      source.cover({0, spanned - 1}, operand);
    }
  }

  void trace(Slice& op) {
    follow_names(0, op.axis);
    const auto [first, last] = wanted_along(op.axis);
    const int64_t start = op.first(types_[0]->axis(op.axis).extent);
    cut_between(0, op.axis, start + first * op.step, start + last * op.step);
    op = {op.axis, op.step > 0 ? 0 : (first - last) * op.step, std::nullopt, op.step};
  }

  void trace(Windows& op) {
    keep_whole(op.taps);
    follow_names(0, op.axis);
    const auto [first, last] = wanted_along(op.axis);
    cut_between(0, op.axis, first * op.stride, last * op.stride + (op.size - 1) * op.dilation);
  }

  void trace(Concat& op) {
    follow_all_names(op.axis);
    const auto [first, last] = wanted_along(op.axis);
    const size_t axis = result_.position_of(op.axis);
    for (int64_t start = 0; Window & part : demand_.operands) {
      const int64_t extent = part.shape[axis];
      part.first[axis] = std::clamp<int64_t>(first - start, 0, extent);
      part.shape[axis] = std::clamp<int64_t>(last + 1 - start, 0, extent) - part.first[axis];
      start += extent;
    }
  }

  void trace(DotGeneral& op) {
    follow(1, op.batch.right, 0);
    const size_t free = follow(0, op.batch.left, 0);
    follow(1, names_of(op.right_free(*types_[1])),
           follow(0, names_of(op.left_free(*types_[0])), free));
  }

  void trace(Gather& op) {
    follow_names(0, op.axis);
    follow_names(1);
  }

  const Operation& operation_;
  const Type& result_;
  std::vector<const Type*> types_;
  Demand demand_;
  Window& window_ = demand_.computed;
};

}  // namespace

Demand demand_of(const Program& program, ValueId value, const Window& wanted) {
  return Tracer(program, value, wanted).trace();
}

}  // namespace assay::tensor
