#pragma once

#include "core/base/error.h"
#include "core/base/host_tensor.h"

namespace assay::tensor {

/// A type or an operation is ill-formed, or a program is over a limit.
class TypeError : public InputError {
 public:
  enum Cause : uint8_t {
    empty_axis_name,
    duplicate_axis_name,
    negative_extent,
    element_count_overflow,
    byte_count_overflow,
    unknown_axis,
    axes_mismatch,
    dtype_mismatch,
    non_float_dtype,
    bad_operand,
    bad_attribute,
    over_limit,
  };

  template <class... Args>
  TypeError(Cause why, fmt::format_string<Args...> format, Args&&... args)
      : InputError(format, std::forward<Args>(args)...), cause(why) {}

  Cause cause;
};

struct Axis {
  std::string name;
  int64_t extent = 1;

  bool operator==(const Axis&) const = default;
};

using Axes = std::vector<Axis>;
using Names = std::vector<std::string>;

inline constexpr size_t kMaxRank = 16;

/// A dtype and named axes, outermost first. With none it is a scalar.
class Type {
 public:
  Type() = default;
  /// Throws TypeError.
  explicit Type(DType dtype, Axes axes = {});

  DType dtype() const { return dtype_; }
  const Axes& axes() const { return axes_; }
  size_t rank() const { return axes_.size(); }
  int64_t elements() const { return elements_; }
  int64_t bytes() const { return elements_ * size_of(dtype_); }
  Shape shape() const;
  Names names() const;
  Type with(DType dtype) const { return Type(dtype, axes_); }

  bool has(std::string_view name) const;
  /// These throw TypeError for a name that the type lacks.
  size_t position_of(std::string_view name) const;
  std::vector<size_t> positions_of(const Names& names) const;
  const Axis& axis(std::string_view name) const { return axes_[position_of(name)]; }
  Axes axes_named(const Names& names) const;
  /// The other axes, in order.
  Axes axes_without(const Names& names) const;

  bool operator==(const Type&) const = default;

 private:
  DType dtype_ = DType::f32;
  Axes axes_;
  int64_t elements_ = 1;
};

Names names_of(const Axes& axes);
int64_t product_of(const Axes& axes);

/// Letters, digits and underscores, and no digit first.
bool is_identifier(std::string_view name);
/// In double quotes, with escapes.
std::string quoted(std::string_view text);
/// As it is if it is an identifier, and otherwise quoted.
std::string format_name(std::string_view name);

/// "[rows=2, cols=4]"
std::string to_string(const Axes& axes);
/// "f32[rows=2, cols=4]", or "f32" for a scalar.
std::string to_string(const Type& type);

}  // namespace assay::tensor
