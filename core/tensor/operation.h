#pragma once

// The operations of a tensor program. Each gives one value. Attributes refer to axes by name.
// docs/tensor-programs.md has the rules in full.

#include <memory>
#include <variant>

#include "core/base/util/enum_names.h"
#include "core/tensor/type.h"

namespace assay::tensor {

class Program;

/// The position of the operation that gives the value.
using ValueId = uint32_t;
using ValueIds = std::vector<ValueId>;

struct Parameter {
  size_t index;
  std::string name;
  Type type;

  bool operator==(const Parameter&) const = default;
};

class Constant {
 public:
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

  bool operator==(const Constant&) const = default;

 private:
  Type type_;
  /// A single element if all are the same, so that equal constants compare equal.
  std::vector<std::byte> bytes_;
};

/// (x)
struct Unary {
  enum Op : uint8_t { neg, abs, exp, log, sqrt, tanh, sin, cos, tan } op;
  static constexpr auto kNames =
      enum_names<Op>("neg", "abs", "exp", "log", "sqrt", "tanh", "sin", "cos", "tan");

  bool operator==(const Unary&) const = default;
};

/// (a, b). Integers wrap, and x / 0 is -1. max and min ignore one NaN; on i1 they are or and and.
struct Binary {
  enum Op : uint8_t { add, sub, mul, div, max, min, pow } op;
  static constexpr auto kNames = enum_names<Op>("add", "sub", "mul", "div", "max", "min", "pow");

  bool operator==(const Binary&) const = default;
};

/// (a, b). With a NaN only `ne` holds.
struct Compare {
  enum Op : uint8_t { lt, le, gt, ge, eq, ne } op;
  static constexpr auto kNames = enum_names<Op>("lt", "le", "gt", "ge", "eq", "ne");

  bool operator==(const Compare&) const = default;
};

/// (predicate, a, b)
struct Select {
  bool operator==(const Select&) const = default;
};

struct Iota {
  Type type;
  std::string axis;

  bool operator==(const Iota&) const = default;
};

/// (x), whose axes are the last of `sizes`.
struct Broadcast {
  Axes sizes;

  bool operator==(const Broadcast&) const = default;
};

/// (x)
struct BroadcastInDim {
  Axes sizes;
  /// For each axis of x, the one of `sizes` that it becomes.
  Names mapping;

  bool operator==(const BroadcastInDim&) const = default;
};

/// (x)
struct Reshape {
  Axes sizes;

  bool operator==(const Reshape&) const = default;
};

/// (x)
struct Transpose {
  Names order;

  bool operator==(const Transpose&) const = default;
};

/// (x, init)
struct Reduce {
  enum Op : uint8_t { sum, max, min } op;
  Names axes;
  static constexpr auto kNames = enum_names<Op>("reduce_sum", "reduce_max", "reduce_min");

  /// The init that changes no number.
  static Scalar identity(Op op, DType dtype);

  bool operator==(const Reduce&) const = default;
};

/// (x, indices). An index out of range clamps, and an empty axis gives zeros.
struct Gather {
  std::string axis;

  bool operator==(const Gather&) const = default;
};

/// (x, indices, updates). An index out of range is dropped.
struct ScatterAdd {
  std::string axis;

  bool operator==(const ScatterAdd&) const = default;
};

/// (logits, targets). A target out of range gives NaN.
struct SparseCrossEntropy {
  std::string axis;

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

  bool operator==(const DotGeneral&) const = default;
};

inline constexpr size_t kMaxCallOperands = 4;

/// (inputs..., scalars...) of the op that the target implements.
struct CustomCall {
  std::string target;
  int version;
  Type type;

  bool operator==(const CustomCall&) const = default;
};

inline constexpr size_t kMaxCarries = 8;

/// (inits...). Its value is carry 0.
struct Scan {
  /// Its parameters are the carries, and come before its other operations.
  std::shared_ptr<const Program> body;
  int64_t length;

  bool operator==(const Scan& other) const;
};

/// (scan)
struct Projection {
  size_t carry;

  bool operator==(const Projection&) const = default;
};

using Attributes =
    std::variant<Parameter, Constant, Unary, Binary, Compare, Select, Iota, Broadcast,
                 BroadcastInDim, Reshape, Transpose, Reduce, Gather, ScatterAdd, SparseCrossEntropy,
                 DotGeneral, CustomCall, Scan, Projection>;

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
  bool is_layout() const { return is<Broadcast, BroadcastInDim, Reshape, Transpose>(); }
  bool is_elementwise() const { return is<Unary, Binary, Compare, Select>(); }

  bool operator==(const Operation&) const = default;
};

/// As the text form spells it: "exp", "reduce_sum", "gather".
std::string_view mnemonic(const Operation& operation);
std::vector<std::string_view> all_mnemonics();

/// Whether the operation is defined on values of this dtype.
bool accepts(std::string_view mnemonic, DType dtype);

/// For a transpose or a broadcast: the position in the result of each axis of the operand.
std::vector<size_t> destinations(const Operation& operation, const Type& operand,
                                 const Type& result);

}  // namespace assay::tensor
