#include "core/tensor/type.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/base/op.h"

namespace assay::tensor {

Type::Type(DType dtype, Axes axes) : dtype_(dtype), axes_(std::move(axes)) {
  if (rank() > kMaxRank) {
    throw TypeError(TypeError::over_limit, "{} axes are over the limit of {}", rank(), kMaxRank);
  }
  // An empty axis counts as 1 here, or the strides of an empty type could overflow.
  int64_t span = 1;
  for (const auto& [name, extent] : axes_) {
    if (name.empty()) throw TypeError(TypeError::empty_axis_name, "an axis has an empty name");
    if (std::ranges::count(axes_, name, &Axis::name) > 1) {
      throw TypeError(TypeError::duplicate_axis_name, "{} has two axes named {}", to_string(*this),
                      format_name(name));
    }
    if (extent < 0) {
      throw TypeError(TypeError::negative_extent, "axis {} has the negative extent {}",
                      format_name(name), extent);
    }
    if (__builtin_mul_overflow(span, std::max<int64_t>(extent, 1), &span)) {
      throw TypeError(TypeError::element_count_overflow, "the element count of {} overflows",
                      to_string(*this));
    }
    elements_ *= extent;
  }
  if (__builtin_mul_overflow(span, size_of(dtype), &span)) {
    throw TypeError(TypeError::byte_count_overflow, "the byte count of {} overflows",
                    to_string(*this));
  }
}

Shape Type::shape() const {
  Shape extents;
  for (const Axis& axis : axes_) extents.push_back(axis.extent);
  return extents;
}

Names Type::names() const { return names_of(axes_); }

bool Type::has(std::string_view name) const { return find_named(axes_, name) != nullptr; }

size_t Type::position_of(std::string_view name) const {
  if (const Axis* axis = find_named(axes_, name)) return axis - axes_.data();
  throw TypeError(TypeError::unknown_axis, "{} has no axis {}", to_string(*this),
                  format_name(name));
}

std::vector<size_t> Type::positions_of(const Names& names) const {
  std::vector<size_t> positions;
  for (const std::string& name : names) {
    const size_t position = position_of(name);
    if (std::ranges::count(positions, position) > 0) {
      throw TypeError(TypeError::duplicate_axis_name, "axis {} is listed twice", format_name(name));
    }
    positions.push_back(position);
  }
  return positions;
}

Axes Type::axes_named(const Names& names) const {
  Axes chosen;
  for (const size_t position : positions_of(names)) chosen.push_back(axes_[position]);
  return chosen;
}

Axes Type::axes_without(const Names& names) const {
  const Axes dropped = axes_named(names);
  Axes kept = axes_;
  std::erase_if(kept, [&](const Axis& axis) { return std::ranges::count(dropped, axis) > 0; });
  return kept;
}

Names names_of(const Axes& axes) {
  Names names;
  for (const Axis& axis : axes) names.push_back(axis.name);
  return names;
}

int64_t product_of(const Axes& axes) {
  int64_t product = 1;
  for (const Axis& axis : axes) product *= axis.extent;
  return product;
}

bool is_identifier(std::string_view name) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  return !name.empty() && !is_digit(name.front()) && std::ranges::all_of(name, [&](char c) {
    return c == '_' || is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
  });
}

std::string quoted(std::string_view text) {
  std::string result = "\"";
  for (const unsigned char c : text) {
    const bool is_plain = c >= ' ' && c != 0x7f && c != '"' && c != '\\';
    result += is_plain ? std::string(1, static_cast<char>(c)) : fmt::format("\\x{:02x}", c);
  }
  return result + '"';
}

std::string format_name(std::string_view name) {
  return is_identifier(name) ? std::string(name) : quoted(name);
}

std::string to_string(const Axes& axes) {
  std::vector<std::string> parts;
  for (const auto& [name, extent] : axes)
    parts.push_back(fmt::format("{}={}", format_name(name), extent));
  return fmt::format("[{}]", fmt::join(parts, ", "));
}

std::string to_string(const Type& type) {
  return std::string(name_of(type.dtype())) + (type.rank() == 0 ? "" : to_string(type.axes()));
}

}  // namespace assay::tensor
