#pragma once

// Checks a plain C++ function against the oracle, inside your own tests:
//
//   void my_softmax(float* dst, const float* src, int rows, int cols);
//   EXPECT_TRUE(assay::conforms("softmax", my_softmax));
//
// docs/embedding.md has the rest. Nothing in the namespace `detail` is for use.

#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <ostream>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace assay {

using Sizes = std::map<std::string, int64_t, std::less<>>;

/// The values of one size that a function takes.
struct SizeLimits {
  int64_t min = 1;
  int64_t max = std::numeric_limits<int64_t>::max();
  int64_t multiple_of = 1;
};

/// A function may leave out a scalar that has only one value.
struct ScalarLimits {
  float min;
  float max;
};

// NOLINTBEGIN(readability-redundant-member-init): -Wextra would warn users who leave one out.
/// Those from `dtype` on mean what they do in a manifest.
struct ConformsOptions {
  int64_t cases = 1000;
  uint64_t seed = 0;
  /// In any one buffer.
  int64_t max_elements = int64_t{1} << 17;
  std::map<std::string, SizeLimits> sizes = {};
  std::map<std::string, ScalarLimits> scalars = {};
  /// "f32", "f16" or "bf16". A half may be of any 2-byte type.
  std::string dtype = "f32";
  /// "any" or "finite"
  std::string values = "any";
  /// "any" or "in_range"
  std::string indices = "any";
  /// In bytes.
  int64_t alignment = 1;
  /// "standard", "fast" or "tf32"
  std::string accuracy = "standard";
  /// "either", "ignore" or "propagate"
  std::string nan = "either";
  /// "any" or "two_pass"
  std::string variance = "any";
  /// The longest chain of additions. Unset allows any order of summation.
  std::function<int64_t(const Sizes&)> sum_depth = {};
  /// "half" or "f32": whether a function of halves may round to that half between steps.
  std::string intermediates = "half";
  /// "f32", "f16" or "bf16"
  std::string accumulator = "f32";
};
// NOLINTEND(readability-redundant-member-init)

/// Neither holds nor has a fault if no case could be decided.
struct Conformance {
  bool holds = false;
  bool has_fault = false;
  /// The cases that ran, or the fault with its shrunk case.
  std::string message;

  explicit operator bool() const { return holds; }

  /// To GoogleTest's AssertionResult, so that EXPECT_TRUE prints the message.
  template <class Result>
    requires requires(Result result) { result.failure_message(); }
  operator Result() const {
    return std::remove_cv_t<Result>(holds) << '\n' << message;
  }
};

inline std::ostream& operator<<(std::ostream& out, const Conformance& result) {
  return out << result.message;
}

namespace detail {

struct FunctionParameter {
  enum Kind : uint8_t { result, input, size, scalar };

  Kind kind;
  /// Of a buffer's elements. 0 for void.
  size_t element_bytes = 0;
  bool has_integer_elements = false;
  /// That a size can be.
  int64_t max = 0;
};

/// Only the member for its parameter's kind means anything.
struct FunctionArgument {
  void* buffer = nullptr;
  int64_t size = 0;
  double scalar = 0;
};

struct AnyFunction {
  std::vector<FunctionParameter> parameters;
  std::function<void(std::span<const FunctionArgument>)> call;
};

template <class Type>
constexpr FunctionParameter function_parameter() {
  if constexpr (std::is_pointer_v<Type>) {
    using Element = std::remove_pointer_t<Type>;
    FunctionParameter buffer{std::is_const_v<Element> ? FunctionParameter::input
                                                      : FunctionParameter::result};
    if constexpr (!std::is_void_v<Element>) buffer.element_bytes = sizeof(Element);
    buffer.has_integer_elements = std::is_integral_v<Element>;
    return buffer;
  } else if constexpr (std::is_floating_point_v<Type>) {
    return {FunctionParameter::scalar};
  } else {
    static_assert(std::is_integral_v<Type> && !std::is_same_v<Type, bool>,
                  "each parameter must be a pointer, an integer or a float: wrap it in a lambda");
    return {FunctionParameter::size, 0, false,
            std::numeric_limits<std::conditional_t<sizeof(Type) < 8, Type, int64_t>>::max()};
  }
}

template <class Type>
Type function_argument(const FunctionArgument& argument) {
  if constexpr (std::is_pointer_v<Type>) {
    return static_cast<Type>(argument.buffer);
  } else if constexpr (std::is_floating_point_v<Type>) {
    return static_cast<Type>(argument.scalar);
  } else {
    return static_cast<Type>(argument.size);
  }
}

template <class Result, class... Types>
AnyFunction any_function(std::function<Result(Types...)> function) {
  return {{function_parameter<Types>()...},
          [function = std::move(function)](std::span<const FunctionArgument> arguments) {
            [&]<size_t... Places>(std::index_sequence<Places...>) {
              function(function_argument<Types>(arguments[Places])...);
            }(std::index_sequence_for<Types...>());
          }};
}

Conformance check_function(std::string_view specification, const AnyFunction& function,
                           const ConformsOptions& options);

}  // namespace detail

/// `specification` is the name of an op, or the text of a tensor program.
///
/// The function's pointers to const are the inputs, its other pointers the results, its integers
/// the sizes, and its floats the scalars: each kind in the op's order. It is called on this thread,
/// in this process. Throws std::runtime_error if it does not fit the op, or an option is wrong.
template <class Function>
[[nodiscard]] Conformance conforms(std::string_view specification, Function function,
                                   const ConformsOptions& options = {}) {
  return detail::check_function(specification,
                                detail::any_function(std::function(std::move(function))), options);
}

}  // namespace assay
