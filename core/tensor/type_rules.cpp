#include <algorithm>

#include "core/tensor/composite.h"
#include "core/tensor/program.h"

namespace assay::tensor {
namespace {

/// Each overload gives the result's type.
class TypeRules {
 public:
  TypeRules(const Program& program, const Operation& operation)
      : program_(program), operation_(operation) {}

  Type operator()(const Parameter& op) const {
    take(0);
    if (op.index != program_.parameters().size()) {
      fail(TypeError::bad_attribute, "the next index is {}, not {}", program_.parameters().size(),
           op.index);
    }
    if (!is_identifier(op.name)) fail(TypeError::bad_attribute, "{} is no name", quoted(op.name));
    return op.type;
  }

  Type operator()(const Constant& op) const {
    take(0);
    return op.type();
  }

  Type operator()(const Unspecified& op) const {
    take(0);
    return op.type;
  }

  Type operator()(const Unary& /*op*/) const {
    take(1);
    return defined_on(in(0));
  }

  Type operator()(const Binary& /*op*/) const {
    take(2);
    require_equal("its operands", in(0), in(1));
    return defined_on(in(0));
  }

  Type operator()(const Compare& /*op*/) const {
    take(2);
    require_equal("its operands", in(0), in(1));
    return defined_on(in(0)).with(DType::i1);
  }

  Type operator()(const Select& /*op*/) const {
    take(3);
    require_dtype("its predicate", in(0), DType::i1);
    require_equal("its branches", in(1), in(2));
    if (in(0).rank() > 0) require_type("its predicate", in(0), in(1).with(DType::i1));
    return in(1);
  }

  Type operator()(const Convert& op) const {
    take(1);
    const bool is_directed = op.rounding != Rounding::usual && op.rounding != Rounding::nearest;
    if (is_directed && (!is_float(in(0).dtype()) || op.to == DType::i1))
      fail(TypeError::bad_attribute, "only a float that becomes a number has a choice of rounding");
    if (op.rounding == Rounding::optional && !is_half(op.to))
      fail(TypeError::bad_attribute, "only rounding to f16 or bf16 can be optional");
    return in(0).with(op.to);
  }

  Type operator()(const Bitcast& op) const {
    take(1);
    const DType from = in(0).dtype();
    if (size_of(from) != size_of(op.to) || from == DType::i1 || op.to == DType::i1)
      fail(TypeError::dtype_mismatch, "{} and {} differ in size", name_of(from), name_of(op.to));
    return in(0).with(op.to);
  }

  Type operator()(const Iota& op) const {
    take(0);
    op.type.position_of(op.axis);
    return defined_on(op.type);
  }

  Type operator()(const Broadcast& op) const {
    take(1);
    const Axes& own = in(0).axes();
    if (own.size() > op.sizes.size() || !std::equal(own.rbegin(), own.rend(), op.sizes.rbegin())) {
      fail(TypeError::axes_mismatch, "{} does not end in the axes of {}", to_string(op.sizes),
           to_string(in(0)));
    }
    return Type(in(0).dtype(), op.sizes);
  }

  Type operator()(const BroadcastInDim& op) const {
    take(1);
    Type result(in(0).dtype(), op.sizes);
    if (op.mapping.size() != in(0).rank()) {
      fail(TypeError::axes_mismatch, "{} has {} axes, and {} are mapped", to_string(in(0)),
           in(0).rank(), op.mapping.size());
    }
    for (size_t i = 0; const Axis& target : result.axes_named(op.mapping)) {
      const Axis& source = in(0).axes()[i++];
      if (source.extent != 1) require_same_extent(source, target);
    }
    return result;
  }

  Type operator()(const Reshape& op) const {
    take(1);
    Type result(in(0).dtype(), op.sizes);
    if (result.elements() != in(0).elements()) {
      fail(TypeError::axes_mismatch, "{} has {} elements, and {} has {}", to_string(in(0)),
           in(0).elements(), to_string(op.sizes), result.elements());
    }
    return result;
  }

  Type operator()(const Transpose& op) const {
    take(1);
    if (const Axes missing = in(0).axes_without(op.order); !missing.empty())
      fail(TypeError::axes_mismatch, "the order leaves out {}", to_string(missing));
    return Type(in(0).dtype(), in(0).axes_named(op.order));
  }

  Type operator()(const Slice& op) const {
    take(1);
    const Axis& axis = in(0).axis(op.axis);
    if (op.step == 0 || op.step == INT64_MIN)
      fail(TypeError::bad_attribute, "its step is {}", op.step);
    // Going backwards, the ends lie one lower.
    const int64_t shift = op.step < 0 ? 1 : 0;
    const int64_t start = op.first(axis.extent);
    const int64_t stop = op.stop.value_or(op.step < 0 ? -1 : axis.extent);
    const auto [low, high] = op.step < 0 ? std::pair(stop, start) : std::pair(start, stop);
    if (low < -shift || low > high || high > axis.extent - shift) {
      fail(TypeError::bad_attribute, "{} to {} does not lie within {}", start, stop,
           to_string(Axes{axis}));
    }
    return resized(op.axis, low == high ? 0 : (high - low - 1) / std::abs(op.step) + 1);
  }

  Type operator()(const Concat& op) const {
    take(1, kMaxOperands);
    int64_t total = 0;
    for (size_t i = 0; i < operation_.operands.size(); ++i) {
      const int64_t extent = in(i).axis(op.axis).extent;
      require_type("each part", in(i), resized(op.axis, extent));
      if (__builtin_add_overflow(total, extent, &total))
        fail(TypeError::element_count_overflow, "its length overflows");
    }
    return resized(op.axis, total);
  }

  Type operator()(const Windows& op) const {
    take(1);
    for (const int64_t number : {op.size, op.stride, op.dilation}) {
      if (number < 1 || number > INT32_MAX)
        fail(TypeError::bad_attribute, "size, stride and dilation lie from 1 to {}", INT32_MAX);
    }
    const int64_t room = in(0).axis(op.axis).extent - 1 - (op.size - 1) * op.dilation;
    Axes axes = resized(op.axis, room < 0 ? 0 : room / op.stride + 1).axes();
    axes.push_back({op.taps, op.size});
    return Type(in(0).dtype(), std::move(axes));
  }

  Type operator()(const Cumulative& op) const {
    take(1);
    in(0).position_of(op.axis);
    return defined_on(in(0));
  }

  Type operator()(const Sort& op) const {
    take(1);
    const Axis axis = defined_on(in(0)).axis(op.axis);
    const int64_t count = op.count.value_or(axis.extent);
    if (count < 0 || count > axis.extent)
      fail(TypeError::bad_attribute, "it cannot keep {} of {}", count, to_string(Axes{axis}));
    return resized(op.axis, count).with(op.op == Sort::indices ? DType::i64 : in(0).dtype());
  }

  Type operator()(const Reduce& op) const {
    take(2);
    require_type("its init", in(1), Type(in(0).dtype()));
    return Type(defined_on(in(0)).dtype(), in(0).axes_without(op.axes));
  }

  Type operator()(const Gather& op) const {
    take(2);
    return gathered(op.axis);
  }

  Type operator()(const ScatterAdd& op) const {
    take(3);
    require_type("its updates", in(2), gathered(op.axis));
    return defined_on(in(0));
  }

  Type operator()(const Scatter& op) const {
    take(3);
    require_type("its updates", in(2), gathered(op.axis));
    return in(0);
  }

  Type operator()(const SparseCrossEntropy& op) const {
    take(2);
    Type result(defined_on(in(0)).dtype(), in(0).axes_without({op.axis}));
    require_type("its targets", in(1), result.with(index_dtype("its targets")));
    return result;
  }

  Type operator()(const DotGeneral& op) const {
    take(2);
    require_dtype("its right operand", in(1), in(0).dtype());
    require_paired(op.contract);
    require_paired(op.batch);
    Axes axes = in(0).axes_named(op.batch.left);
    std::ranges::copy(op.left_free(in(0)), std::back_inserter(axes));
    for (const Axis& axis : op.right_free(in(1))) {
      if (std::ranges::count(axes, axis.name, &Axis::name) > 0) {
        fail(TypeError::duplicate_axis_name,
             "both operands keep an axis named {}: batch it, or rename one with reshape",
             format_name(axis.name));
      }
      axes.push_back(axis);
    }
    return Type(defined_on(in(0)).dtype(), std::move(axes));
  }

  Type operator()(const Composite& op) const {
    take(op.definition->fewest_operands, op.definition->most_operands);
    defined_on(in(0));
    if (!op.body) return type_of_output(expansion_of(op, program_, operation_.operands));
    take(op.body->parameters().size());
    for (size_t i = 0; const ValueId parameter : op.body->parameters())
      require_type("its operand", in(i++), op.body->type_of(parameter));
    return type_of_output(*op.body);
  }

  Type operator()(const CustomCall& op) const {
    take(0, kMaxCallOperands);
    if (op.target.empty()) fail(TypeError::bad_attribute, "its target is empty");
    if (op.version < 1) fail(TypeError::bad_attribute, "versions start at 1, not {}", op.version);
    return op.type;
  }

  Type operator()(const Scan& op) const {
    take(1, kMaxCarries);
    if (op.length < 0) fail(TypeError::bad_attribute, "its length is {}", op.length);
    if (!op.body) fail(TypeError::bad_attribute, "it has no body");
    const Program& body = *op.body;
    const size_t carries = operation_.operands.size();
    if (body.parameters().size() != carries || body.outputs().size() != carries) {
      fail(TypeError::bad_operand, "it has {} carries, but its body takes {} and gives {}", carries,
           body.parameters().size(), body.outputs().size());
    }
    for (size_t i = 0; i < carries; ++i) {
      if (body.parameters()[i] != i)
        fail(TypeError::bad_attribute, "its body's parameters must come first");
      const std::string& name = body.parameter_name(i);
      require_type("the body's parameter " + name, body.type_of(body.parameters()[i]), in(i));
      require_type("the next " + name, body.type_of(body.outputs()[i]), in(i));
    }
    return in(0);
  }

  Type operator()(const Projection& op) const {
    take(1);
    const Operation& scan = program_.operation_of(operation_.operands[0]);
    if (!scan.is<Scan>()) fail(TypeError::bad_operand, "its operand is no scan");
    if (op.carry < 1 || op.carry >= scan.operands.size()) {
      fail(TypeError::bad_attribute, "the carry must be at least 1 and below {}, not {}",
           scan.operands.size(), op.carry);
    }
    return program_.type_of(scan.operands[op.carry]);
  }

 private:
  template <class... Args>
  [[noreturn]] void fail(TypeError::Cause cause, fmt::format_string<Args...> format,
                         Args&&... args) const {
    throw TypeError(cause, "{}: {}", mnemonic(operation_),
                    fmt::format(format, std::forward<Args>(args)...));
  }

  const Type& in(size_t operand) const { return program_.type_of(operation_.operands[operand]); }

  void take(size_t count) const { take(count, count); }
  void take(size_t fewest, size_t most) const {
    const size_t count = operation_.operands.size();
    if (count < fewest || count > most) {
      fail(TypeError::bad_operand, "it takes {}{} operands, not {}",
           fewest == most ? "" : fmt::format("{} to ", fewest), most, count);
    }
    for (size_t i = 0; i < count; ++i) in(i);
  }

  Type defined_on(const Type& type) const {
    const Takes takes = dtypes_taken(operation_);
    const std::string_view dtype = name_of(type.dtype());
    if (includes(takes, type.dtype())) return type;
    if (is_storage_only(type.dtype()))
      fail(TypeError::dtype_mismatch, "{} only stores values: convert it first", dtype);
    if (takes == Takes::floats) fail(TypeError::non_float_dtype, "it takes floats, not {}", dtype);
    fail(TypeError::dtype_mismatch, "it takes {}, not {}",
         takes == Takes::numbers ? "numbers" : "integers", dtype);
  }

  static Type type_of_output(const Program& body) { return body.type_of(body.outputs().front()); }

  /// The first operand's type, with another extent along one axis.
  Type resized(const std::string& axis, int64_t extent) const {
    Axes axes = in(0).axes();
    axes[in(0).position_of(axis)].extent = extent;
    return Type(in(0).dtype(), std::move(axes));
  }

  DType index_dtype(std::string_view what) const {
    const DType dtype = in(1).dtype();
    if (dtype != DType::i32 && dtype != DType::i64)
      fail(TypeError::dtype_mismatch, "{} must be i32 or i64, not {}", what, name_of(dtype));
    return dtype;
  }

  static TypeError::Cause difference(const Type& a, const Type& b) {
    return a.dtype() != b.dtype() ? TypeError::dtype_mismatch : TypeError::axes_mismatch;
  }
  void require_equal(std::string_view what, const Type& a, const Type& b) const {
    if (a != b) fail(difference(a, b), "{} differ: {} and {}", what, to_string(a), to_string(b));
  }
  void require_type(std::string_view what, const Type& type, const Type& wanted) const {
    if (type != wanted) {
      fail(difference(type, wanted), "{} must be {}, not {}", what, to_string(wanted),
           to_string(type));
    }
  }
  void require_dtype(std::string_view what, const Type& type, DType dtype) const {
    if (type.dtype() != dtype) {
      fail(TypeError::dtype_mismatch, "{} must be {}, not {}", what, name_of(dtype),
           name_of(type.dtype()));
    }
  }
  void require_same_extent(const Axis& a, const Axis& b) const {
    if (a.extent != b.extent) {
      fail(TypeError::axes_mismatch, "{} does not fit {}", to_string(Axes{a}), to_string(Axes{b}));
    }
  }
  void require_paired(const AxisPairs& pairs) const {
    if (pairs.left.size() != pairs.right.size())
      fail(TypeError::axes_mismatch, "its lists of axes differ in length");
    for (size_t i = 0; i < pairs.left.size(); ++i)
      require_same_extent(in(0).axis(pairs.left[i]), in(1).axis(pairs.right[i]));
  }

  Type gathered(const std::string& axis) const {
    index_dtype("its indices");
    Axes own;
    for (const Axis& other : in(1).axes()) {
      if (other.name != axis && in(0).has(other.name)) {
        require_same_extent(other, in(0).axis(other.name));
      } else {
        own.push_back(other);
      }
    }
    Axes axes = in(0).axes();
    const auto place = axes.erase(axes.begin() + static_cast<int64_t>(in(0).position_of(axis)));
    axes.insert(place, own.begin(), own.end());
    return Type(in(0).dtype(), std::move(axes));
  }

  const Program& program_;
  const Operation& operation_;
};

}  // namespace

Type infer_type(const Program& program, const Operation& operation) {
  return std::visit(TypeRules(program, operation), operation.attributes);
}

}  // namespace assay::tensor
