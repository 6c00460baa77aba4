#pragma once

// NVRTC has no C or C++ library. These stand in for the parts that kernels commonly use.

#include <array>
#include <utility>

namespace assay {

/// What nvcc includes and defines unasked. Code may choose a branch by any of these macros.
inline constexpr const char* kPreludeName = "assay_prelude.h";
inline constexpr const char* kPrelude = R"(#pragma once
// The toolkit's headers must first see which compiler this really is.
#if __has_include(<cuda/std/__cccl/compiler.h>)
#include <cuda/std/__cccl/compiler.h>
#endif
#define __NVCC__ 1
#define __linux__ 1
#define __unix__ 1
#define __SIZEOF_INT__ 4
#define __SIZEOF_LONG__ 8
#define __SIZEOF_LONG_LONG__ 8
#define __SIZEOF_POINTER__ 8
#define __ORDER_LITTLE_ENDIAN__ 1234
#define __ORDER_BIG_ENDIAN__ 4321
#define __BYTE_ORDER__ __ORDER_LITTLE_ENDIAN__
#define INFINITY __builtin_bit_cast(float, 0x7f800000)
#define HUGE_VALF INFINITY
#define NAN __builtin_bit_cast(float, 0x7fc00000)
#define M_E 2.7182818284590452354
#define M_LOG2E 1.4426950408889634074
#define M_LN2 0.69314718055994530942
#define M_PI 3.14159265358979323846
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440
#define INT_MAX 0x7fffffff
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX 0xffffffff
namespace std {
using ::size_t; using ::ptrdiff_t;
using ::abs; using ::ceil; using ::cos; using ::erf; using ::exp; using ::exp2; using ::expm1;
using ::fabs; using ::floor; using ::fma; using ::fmax; using ::fmin; using ::isfinite;
using ::isinf; using ::isnan; using ::log; using ::log1p; using ::log2; using ::pow; using ::sin;
using ::sqrt; using ::tan; using ::tanh;
}
)";

inline constexpr const char* kFloatLimits = R"(
#define FLT_MAX 3.40282347e+38F
#define FLT_MIN 1.17549435e-38F
#define FLT_EPSILON 1.19209290e-7F
#define DBL_MAX 1.7976931348623157e+308
#define DBL_MIN 2.2250738585072014e-308
#define DBL_EPSILON 2.2204460492503131e-16
)";

inline constexpr const char* kIntegerTypes = R"(
#include <cuda/std/cstdint>
namespace std {
using ::int8_t; using ::int16_t; using ::int32_t; using ::int64_t; using ::intptr_t;
using ::uint8_t; using ::uint16_t; using ::uint32_t; using ::uint64_t; using ::uintptr_t;
}
)";

inline constexpr const char* kMinAndMax = R"(#pragma once
namespace std {
template <class T> constexpr const T& min(const T& a, const T& b) { return b < a ? b : a; }
template <class T> constexpr const T& max(const T& a, const T& b) { return a < b ? b : a; }
}
)";

inline constexpr auto kStandInHeaders = std::to_array<std::pair<const char*, const char*>>(
    {{kPreludeName, kPrelude},
     {"float.h", kFloatLimits},
     {"cfloat", kFloatLimits},
     {"stdint.h", kIntegerTypes},
     {"cstdint", kIntegerTypes},
     {"algorithm", kMinAndMax},
     {"limits.h", "#include <cuda/std/climits>\n"},
     {"climits", "#include <cuda/std/climits>\n"},
     {"limits", "#include <cuda/std/limits>\nnamespace std { using cuda::std::numeric_limits; }\n"},
     {"type_traits",
      "#include <cuda/std/type_traits>\nnamespace std { using namespace cuda::std; }\n"},
     {"math.h", ""},
     {"cmath", ""},
     {"stddef.h", ""},
     {"cstddef", ""},
     {"stdio.h", ""},
     {"cstdio", ""},
     {"stdlib.h", ""},
     {"cstdlib", ""},
     {"assert.h", ""},
     {"cassert", ""}});

}  // namespace assay
