#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>
#include <vector>

namespace assay {

/// The layout of a binary floating-point format.
struct FloatFormat {
  int fraction_bits = 0;
  int max_exponent = 0;
  /// A format with no infinity uses its top exponent for numbers, and has one NaN of each sign.
  bool has_infinity = true;

  constexpr int min_exponent() const { return (has_infinity ? 1 : 2) - max_exponent; }
  double largest() const;
  double smallest_subnormal() const;
};

/// The type of a tensor's elements. Each has a row in kDTypeTable, in this order.
enum class DType : uint8_t { i1, i32, i64, f16, bf16, f32, f64, i8, u8, i16, u32, e4m3, e5m2 };

/// All that assay knows of a dtype.
struct DTypeInfo {
  enum Kind : uint8_t { boolean, signed_integer, unsigned_integer, floating };
  /// Kernels in the IR and tensor programs compute in some dtypes. The others only store values.
  enum Use : uint8_t { arithmetic, storage };

  std::string_view name;
  Kind kind;
  int64_t bytes;
  Use use;
  /// NumPy's type code, or empty if NumPy has none.
  std::string_view npy_code;
  /// The type in CUDA C++, or empty if a pointer to that type often stands for raw bits.
  std::string_view cuda_name;
  FloatFormat format;
};

inline constexpr auto kDTypeTable = std::to_array<DTypeInfo>({
    {"i1", DTypeInfo::boolean, 1, DTypeInfo::arithmetic, "b1"},
    {"i32", DTypeInfo::signed_integer, 4, DTypeInfo::arithmetic, "i4"},
    {"i64", DTypeInfo::signed_integer, 8, DTypeInfo::arithmetic, "i8", "long"},
    {"f16", DTypeInfo::floating, 2, DTypeInfo::arithmetic, "f2", "__half", {10, 15}},
    {"bf16", DTypeInfo::floating, 2, DTypeInfo::arithmetic, "", "__nv_bfloat16", {7, 127}},
    {"f32", DTypeInfo::floating, 4, DTypeInfo::arithmetic, "f4", "float", {23, 127}},
    {"f64", DTypeInfo::floating, 8, DTypeInfo::arithmetic, "f8", "double", {52, 1023}},
    {"i8", DTypeInfo::signed_integer, 1, DTypeInfo::storage, "i1"},
    {"u8", DTypeInfo::unsigned_integer, 1, DTypeInfo::storage, "u1"},
    {"i16", DTypeInfo::signed_integer, 2, DTypeInfo::storage, "i2"},
    {"u32", DTypeInfo::unsigned_integer, 4, DTypeInfo::storage, "u4"},
    {"e4m3", DTypeInfo::floating, 1, DTypeInfo::storage, "", "__nv_fp8_e4m3", {3, 8, false}},
    {"e5m2", DTypeInfo::floating, 1, DTypeInfo::storage, "", "__nv_fp8_e5m2", {2, 15}},
});

constexpr const DTypeInfo& info_of(DType dtype) { return kDTypeTable[static_cast<size_t>(dtype)]; }
constexpr std::string_view name_of(DType dtype) { return info_of(dtype).name; }

/// The bytes that an element takes. An i1 takes one, and any value but 0 is true.
constexpr int64_t size_of(DType dtype) { return info_of(dtype).bytes; }

constexpr bool is_float(DType dtype) { return info_of(dtype).kind == DTypeInfo::floating; }
constexpr bool is_half(DType dtype) { return is_float(dtype) && size_of(dtype) == 2; }
constexpr bool is_fp8(DType dtype) { return is_float(dtype) && size_of(dtype) == 1; }
constexpr bool is_unsigned(DType dtype) {
  return info_of(dtype).kind == DTypeInfo::unsigned_integer;
}
constexpr bool is_integer(DType dtype) {
  return info_of(dtype).kind == DTypeInfo::signed_integer || is_unsigned(dtype);
}
constexpr bool is_storage_only(DType dtype) { return info_of(dtype).use == DTypeInfo::storage; }

/// Whether it is a float with fewer bits than f32, through which a result passes on its way there.
constexpr bool is_minifloat(DType dtype) { return is_float(dtype) && size_of(dtype) < 4; }

[[noreturn]] void fail_not_float(DType dtype);

/// Throws std::logic_error unless the dtype is a float.
constexpr FloatFormat format_of(DType dtype) {
  if (!is_float(dtype)) fail_not_float(dtype);
  return info_of(dtype).format;
}

/// The least and greatest values of an integer dtype, or of i1.
struct IntegerRange {
  int64_t min;
  int64_t max;
};
constexpr IntegerRange range_of(DType dtype) {
  if (!is_integer(dtype)) return {0, 1};
  const int64_t bits = 8 * size_of(dtype) - (is_unsigned(dtype) ? 0 : 1);
  const int64_t max = INT64_MAX >> (63 - bits);
  return {is_unsigned(dtype) ? 0 : -max - 1, max};
}

/// Whether every value of `narrow` is also one of `wide`.
bool is_subset(DType narrow, DType wide);

std::vector<DType> all_dtypes();
/// The dtypes that are not only for storage.
std::vector<DType> arithmetic_dtypes();
std::optional<DType> parse_dtype(std::string_view name);

/// Calls `visit` with a constant that converts to the dtype. A loop over elements inside it is
/// compiled once for each common dtype, and so does not test the dtype at each element.
template <class Visit>
void with_constant_dtype(DType dtype, const Visit& visit) {
  switch (dtype) {
    case DType::f32: return visit(std::integral_constant<DType, DType::f32>());
    case DType::f16: return visit(std::integral_constant<DType, DType::f16>());
    case DType::bf16: return visit(std::integral_constant<DType, DType::bf16>());
    default: return visit(dtype);
  }
}

}  // namespace assay
