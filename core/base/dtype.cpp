#include "core/base/dtype.h"

#include <cmath>

#include "core/base/enum_names.h"

namespace assay {
namespace {
constexpr auto kNames = enum_names<DType>("i1", "i32", "i64", "f16", "bf16", "f32", "f64");
}

std::string_view name_of(DType dtype) { return kNames[dtype]; }
std::optional<DType> parse_dtype(std::string_view name) { return kNames.parse(name); }

double FloatFormat::largest() const {
  return std::ldexp(2 - std::ldexp(1.0, -fraction_bits), max_exponent);
}

double FloatFormat::smallest_subnormal() const {
  return std::ldexp(1.0, min_exponent() - fraction_bits);
}

}  // namespace assay
