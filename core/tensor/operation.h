#pragma once

// The operations of a tensor program. Each gives one value. Attributes refer to axes by name.
// docs/tensor-programs.md has the rules in full.
//
// A new kind takes a struct here, a rule in type_rules.cpp and a rule in oracle/evaluate.cpp. An
// operation that others can express is a composite instead: see composite.h.

#include <memory>
#include <variant>

#include "core/base/util/enum_names.h"
#include "core/tensor/keywords.h"
#include "core/tensor/type.h"

namespace assay::tensor {

class Program;

/// The position of the operation that gives the value.
using ValueId = uint32_t;
using ValueIds = std::vector<ValueId>;
using Integers = std::vector<int64_t>;

inline constexpr size_t kMaxOperands = 8;

/// The dtypes that an operation is defined on. A kind with no takes() has them all.
enum class Takes : uint8_t {
  anything,
  arithmetic,  ///< All but those that are only for storage.
  numbers,     ///< The same without i1.
  floats,
  integers,
  bits,  ///< Integers and i1.
};

struct Parameter {
  size_t index = 0;
  std::string name;
  Type type;

  static constexpr std::string_view kName = "parameter";
  bool operator==(const Parameter&) const = default;
};

class Constant {
 public:
  Constant() : Constant(Axes{}, Scalar{}) {}
  /// Throws TypeError unless the bytes are exactly those of the type.
  Constant(Type type, std::span<const std::byte> bytes);
  /// The same value throughout, which costs no memory.
  Constant(Axes axes, Scalar value);

  const Type& type() const { return type_; }
  /// The one value that every element has, if there is one.
  std::optional<Scalar> uniform() const;
  HostTensor payload() const;
  /// -0.0 is not.
  bool is_all_zero_bytes() const;

  static constexpr std::string_view kName = "constant";
  bool operator==(const Constant&) const = default;

 private:
  Type type_;
  /// A single element if all are the same, so that equal constants compare equal.
  std::vector<std::byte> bytes_;
};

/// Elements that a kernel may leave unwritten, or fill with anything.
struct Unspecified {
  Type type;

  static constexpr std::string_view kName = "unspecified";
  bool operator==(const Unspecified&) const = default;
};

/// (x). `round` takes ties to the even neighbour.
struct Unary {
  // clang-format off
  enum Op : uint8_t {
    neg, abs, exp, log, sqrt, tanh, sin, cos, tan, erf, rsqrt, exp2, expm1, log1p, round, floor
  } op;
  static constexpr auto kNames = enum_names<Op>(
    "neg", "abs", "exp", "log", "sqrt", "tanh", "sin", "cos", "tan", "erf", "rsqrt", "exp2",
    "expm1", "log1p", "round", "floor");
  // clang-format on

  Takes takes() const { return op <= abs ? Takes::numbers : Takes::floats; }
  bool operator==(const Unary&) const = default;
};

/// (a, b). Integers wrap, x / 0 is -1 and rem(x, 0) is x. A shift uses the low bits of its count,
/// and shr keeps the sign. On i1, max and min are or and and.
struct Binary {
  // clang-format off
  enum Op : uint8_t {
    add, sub, mul, div, max, min, pow, rem, shl, shr, bit_and, bit_or, bit_xor
  } op;
  static constexpr auto kNames = enum_names<Op>(
    "add", "sub", "mul", "div", "max", "min", "pow", "rem", "shl", "shr", "and", "or", "xor");
  // clang-format on

  Takes takes() const {
    if (op <= div) return Takes::numbers;
    if (op <= pow) return op == pow ? Takes::floats : Takes::arithmetic;
    return op <= shr ? Takes::integers : Takes::bits;
  }
  bool operator==(const Binary&) const = default;
};

/// (a, b). With a NaN only `ne` holds.
struct Compare {
  enum Op : uint8_t { lt, le, gt, ge, eq, ne } op;

  static constexpr auto kNames = enum_names<Op>("lt", "le", "gt", "ge", "eq", "ne");
  static Takes takes() { return Takes::arithmetic; }
  bool operator==(const Compare&) const = default;
};

/// (predicate, a, b)
struct Select {
  static constexpr std::string_view kName = "select";
  bool operator==(const Select&) const = default;
};

enum class Rounding : uint8_t {
  usual,  ///< To nearest for a float, and toward zero for an integer.
  nearest,
  toward_zero,
  down,
  up,
  optional,  ///< To nearest, or not at all, like the result of any other step in a half.
};
inline constexpr auto kRoundingNames =
    enum_names<Rounding>("usual", "nearest", "toward_zero", "down", "up", "optional");

/// (x). A float that becomes an integer always saturates, and NaN gives 0.
struct Convert {
  DType to = DType::f32;
  Rounding rounding = Rounding::usual;
  /// Whether a value out of range gives the nearest finite one, and so neither wraps nor overflows.
  bool saturates = false;

  static constexpr std::string_view kName = "convert";
  static constexpr auto keywords() {
    return std::tuple{required("to", &Convert::to), optional("rounding", &Convert::rounding),
                      optional("saturate", &Convert::saturates)};
  }
  bool operator==(const Convert&) const = default;
};

/// (x), whose bits are read as another dtype of the same size.
struct Bitcast {
  DType to = DType::i32;

  static constexpr std::string_view kName = "bitcast";
  static constexpr auto keywords() { return std::tuple{required("to", &Bitcast::to)}; }
  bool operator==(const Bitcast&) const = default;
};

struct Iota {
  Type type;
  std::string axis;

  static constexpr std::string_view kName = "iota";
  static constexpr auto keywords() { return std::tuple{required("axis", &Iota::axis)}; }
  static Takes takes() { return Takes::numbers; }
  bool operator==(const Iota&) const = default;
};

/// (x), whose axes are the last of `sizes`.
struct Broadcast {
  Axes sizes;

  static constexpr std::string_view kName = "broadcast";
  static constexpr auto keywords() { return std::tuple{required("to", &Broadcast::sizes)}; }
  bool operator==(const Broadcast&) const = default;
};

/// (x)
struct BroadcastInDim {
  Axes sizes;
  /// For each axis of x, the one of `sizes` that it becomes.
  Names mapping;

  static constexpr std::string_view kName = "broadcast_in_dim";
  static constexpr auto keywords() {
    return std::tuple{required("to", &BroadcastInDim::sizes),
                      optional("axes", &BroadcastInDim::mapping)};
  }
  bool operator==(const BroadcastInDim&) const = default;
};

/// (x)
struct Reshape {
  Axes sizes;

  static constexpr std::string_view kName = "reshape";
  static constexpr auto keywords() { return std::tuple{required("to", &Reshape::sizes)}; }
  bool operator==(const Reshape&) const = default;
};

/// (x)
struct Transpose {
  Names order;

  static constexpr std::string_view kName = "transpose";
  static constexpr auto keywords() { return std::tuple{required("to", &Transpose::order)}; }
  bool operator==(const Transpose&) const = default;
};

/// (x), at the positions start, start + step and so on, short of `stop`.
struct Slice {
  std::string axis;
  /// By default, the ends of the axis that the step leads from and to.
  std::optional<int64_t> start;
  std::optional<int64_t> stop;
  int64_t step = 1;

  int64_t first(int64_t extent) const { return start.value_or(step < 0 ? extent - 1 : 0); }

  static constexpr std::string_view kName = "slice";
  static constexpr auto keywords() {
    return std::tuple{required("axis", &Slice::axis), optional("start", &Slice::start),
                      optional("stop", &Slice::stop), optional("step", &Slice::step)};
  }
  bool operator==(const Slice&) const = default;
};

/// (parts...), which differ only in their extents along the axis.
struct Concat {
  std::string axis;

  static constexpr std::string_view kName = "concat";
  static constexpr auto keywords() { return std::tuple{required("axis", &Concat::axis)}; }
  bool operator==(const Concat&) const = default;
};

/// (x). The axis comes to count sliding windows, and a new last axis runs within each. Tap t of
/// window w is at w * stride + t * dilation.
struct Windows {
  std::string axis;
  std::string taps;
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;

  static constexpr std::string_view kName = "windows";
  static constexpr auto keywords() {
    return std::tuple{required("axis", &Windows::axis), required("taps", &Windows::taps),
                      required("size", &Windows::size), optional("stride", &Windows::stride),
                      optional("dilation", &Windows::dilation)};
  }
  bool operator==(const Windows&) const = default;
};

/// (x, init)
struct Reduce {
  enum Op : uint8_t { sum, max, min } op;
  Names axes;

  /// The init that changes no number.
  static Scalar identity(Op op, DType dtype);

  static constexpr auto kNames = enum_names<Op>("reduce_sum", "reduce_max", "reduce_min");
  static constexpr auto keywords() { return std::tuple{required("over", &Reduce::axes)}; }
  Takes takes() const { return op == sum ? Takes::numbers : Takes::arithmetic; }
  bool operator==(const Reduce&) const = default;
};

/// (x). Each element takes in itself and those before it.
struct Cumulative {
  enum Op : uint8_t { sum, product } op;
  std::string axis;

  static constexpr auto kNames = enum_names<Op>("cumsum", "cumprod");
  static constexpr auto keywords() { return std::tuple{required("axis", &Cumulative::axis)}; }
  static Takes takes() { return Takes::numbers; }
  bool operator==(const Cumulative&) const = default;
};

/// (x). It gives the values in order, or their positions as i64.
struct Sort {
  enum Op : uint8_t { values, indices } op;
  std::string axis;
  bool is_descending = false;
  /// Whether equal values keep their order. Otherwise any order of theirs is right.
  bool is_stable = false;
  /// How many are kept, if not all.
  std::optional<int64_t> count;

  static constexpr auto kNames = enum_names<Op>("sort", "argsort");
  static constexpr auto keywords() {
    return std::tuple{required("axis", &Sort::axis), optional("descending", &Sort::is_descending),
                      optional("stable", &Sort::is_stable), optional("k", &Sort::count)};
  }
  static Takes takes() { return Takes::arithmetic; }
  bool operator==(const Sort&) const = default;
};

/// (x, indices). An index out of range clamps, and an empty axis gives zeros. Any other axis that
/// both operands have is shared: each line of x has indices of its own.
struct Gather {
  std::string axis;

  static constexpr std::string_view kName = "gather";
  static constexpr auto keywords() { return std::tuple{required("axis", &Gather::axis)}; }
  bool operator==(const Gather&) const = default;
};

/// (x, indices, updates), with axes as in a gather. An index out of range is dropped.
struct ScatterAdd {
  std::string axis;

  static constexpr std::string_view kName = "scatter_add";
  static constexpr auto keywords() { return std::tuple{required("axis", &ScatterAdd::axis)}; }
  static Takes takes() { return Takes::numbers; }
  bool operator==(const ScatterAdd&) const = default;
};

/// The same, but an update replaces the element. Of several for one element, any may win.
struct Scatter {
  std::string axis;

  static constexpr std::string_view kName = "scatter";
  static constexpr auto keywords() { return std::tuple{required("axis", &Scatter::axis)}; }
  bool operator==(const Scatter&) const = default;
};

/// (logits, targets). A target out of range gives NaN.
struct SparseCrossEntropy {
  std::string axis;

  static constexpr std::string_view kName = "sparse_cross_entropy";
  static constexpr auto keywords() {
    return std::tuple{required("axis", &SparseCrossEntropy::axis)};
  }
  static Takes takes() { return Takes::floats; }
  bool operator==(const SparseCrossEntropy&) const = default;
};

/// Axes of two operands that pair up in order.
struct AxisPairs {
  Names left;
  Names right;
  bool operator==(const AxisPairs&) const = default;
};

/// (a, b)
struct DotGeneral {
  AxisPairs contract;
  AxisPairs batch;

  /// The axes that are neither contracted nor batched.
  Axes left_free(const Type& a) const;
  Axes right_free(const Type& b) const;

  static constexpr std::string_view kName = "dot_general";
  static constexpr auto keywords() {
    return std::tuple{required("contract", &DotGeneral::contract),
                      optional("batch", &DotGeneral::batch)};
  }
  static Takes takes() { return Takes::numbers; }
  bool operator==(const DotGeneral&) const = default;
};

/// Every keyword that some composite takes. Its definition says which are its own.
struct CompositeOptions {
  std::string axis;
  Names over;
  AxisPairs window;
  AxisPairs contract;
  AxisPairs batch;
  Integers size;
  Integers stride;
  Integers dilation;
  Integers padding;
  Integers output_padding;
  int64_t groups = 1;
  int64_t low = 0;
  int64_t high = 0;
  int64_t interior = 0;
  int64_t count = 1;
  bool is_stable = false;

  static constexpr auto keywords() {
    using O = CompositeOptions;
    return std::tuple{
        optional("axis", &O::axis),       optional("over", &O::over),
        optional("window", &O::window),   optional("contract", &O::contract),
        optional("batch", &O::batch),     optional("size", &O::size),
        optional("stride", &O::stride),   optional("dilation", &O::dilation),
        optional("padding", &O::padding), optional("output_padding", &O::output_padding),
        optional("groups", &O::groups),   optional("low", &O::low),
        optional("high", &O::high),       optional("interior", &O::interior),
        optional("k", &O::count),         optional("stable", &O::is_stable)};
  }
  bool operator==(const CompositeOptions&) const = default;
};

struct Definition;

/// An operation that is defined by others, such as softmax or a convolution.
struct Composite : CompositeOptions {
  const Definition* definition = nullptr;
  /// What it stands for, at its operands' types. The Emitter fills this in.
  std::shared_ptr<const Program> body;

  bool operator==(const Composite& other) const {
    return definition == other.definition && CompositeOptions::operator==(other);
  }
};

inline constexpr size_t kMaxCallOperands = 4;

/// (inputs..., scalars...) of the op that the target implements.
struct CustomCall {
  std::string target;
  int version = 1;
  Type type;

  static constexpr std::string_view kName = "custom_call";
  static constexpr auto keywords() {
    return std::tuple{required("target", &CustomCall::target),
                      optional("version", &CustomCall::version),
                      optional("result", &CustomCall::type)};
  }
  bool operator==(const CustomCall&) const = default;
};

inline constexpr size_t kMaxCarries = kMaxOperands;

/// (inits...). Its value is carry 0.
struct Scan {
  /// Its parameters are the carries, and come before its other operations.
  std::shared_ptr<const Program> body;
  int64_t length = 0;

  static constexpr std::string_view kName = "scan";
  bool operator==(const Scan& other) const;
};

/// (scan)
struct Projection {
  size_t carry = 1;

  static constexpr std::string_view kName = "projection";
  static constexpr auto keywords() { return std::tuple{required("carry", &Projection::carry)}; }
  bool operator==(const Projection&) const = default;
};

using Attributes =
    std::variant<Parameter, Constant, Unspecified, Unary, Binary, Compare, Select, Convert, Bitcast,
                 Iota, Broadcast, BroadcastInDim, Reshape, Transpose, Slice, Concat, Windows,
                 Reduce, Cumulative, Sort, Gather, ScatterAdd, Scatter, SparseCrossEntropy,
                 DotGeneral, Composite, CustomCall, Scan, Projection>;

struct Operation {
  Attributes attributes;
  ValueIds operands;

  /// Null for another kind.
  template <class Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&attributes);
  }
  template <class... Kinds>
  bool is() const {
    return (std::holds_alternative<Kinds>(attributes) || ...);
  }
  /// Whether it is of this kind, and one of these operations of it.
  template <class Kind, class... Ops>
  bool is(Ops... ops) const
    requires(sizeof...(Ops) > 0)
  {
    return is<Kind>() && ((as<Kind>()->op == ops) || ...);
  }
  bool is_layout() const { return is<Broadcast, BroadcastInDim, Reshape, Transpose>(); }
  /// Whether its result is its one operand's elements, at positions that follow from strides.
  bool is_view() const { return is_layout() || is<Slice, Windows>(); }
  bool is_elementwise() const { return is<Unary, Binary, Compare, Select, Convert, Bitcast>(); }

  bool operator==(const Operation&) const = default;
};

/// As the text form spells it: "exp", "reduce_sum", "gather".
std::string_view mnemonic(const Operation& operation);
/// Every operation, composites included, with its attributes at their defaults.
const std::vector<Operation>& all_operations();
/// Null if no operation has that mnemonic.
const Operation* find_operation(std::string_view name);

Takes dtypes_taken(const Operation& operation);
bool includes(Takes takes, DType dtype);
/// Whether the operation is defined on values of this dtype.
bool accepts(std::string_view mnemonic, DType dtype);

/// For a transpose or a broadcast: the position in the result of each axis of the operand.
std::vector<size_t> destinations(const Operation& operation, const Type& operand,
                                 const Type& result);

}  // namespace assay::tensor
