#include "core/base/dtype.h"

#include <cmath>
#include <stdexcept>
#include <string>

namespace assay {

double FloatFormat::largest() const {
  return std::ldexp(2 - std::ldexp(has_infinity ? 1.0 : 2.0, -fraction_bits), max_exponent);
}

double FloatFormat::smallest_subnormal() const {
  return std::ldexp(1.0, min_exponent() - fraction_bits);
}

void fail_not_float(DType dtype) {
  throw std::logic_error(std::string(name_of(dtype)) + " has no floating-point format");
}

bool is_subset(DType narrow, DType wide) {
  if (is_float(narrow)) {
    return is_float(wide) && format_of(narrow).fraction_bits <= format_of(wide).fraction_bits &&
           format_of(narrow).max_exponent <= format_of(wide).max_exponent;
  }
  const auto [min, max] = range_of(narrow);
  if (is_float(wide)) return max >> (format_of(wide).fraction_bits + 1) == 0;
  return min >= range_of(wide).min && max <= range_of(wide).max;
}

std::vector<DType> all_dtypes() {
  std::vector<DType> all;
  for (size_t row = 0; row < kDTypeTable.size(); ++row) all.push_back(static_cast<DType>(row));
  return all;
}

std::vector<DType> arithmetic_dtypes() {
  std::vector<DType> all = all_dtypes();
  std::erase_if(all, is_storage_only);
  return all;
}

std::optional<DType> parse_dtype(std::string_view name) {
  for (const DType dtype : all_dtypes()) {
    if (name_of(dtype) == name) return dtype;
  }
  return std::nullopt;
}

}  // namespace assay
