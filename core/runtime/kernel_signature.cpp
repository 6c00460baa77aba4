#include "core/runtime/kernel_signature.h"

#include <map>

#include "core/base/text.h"

namespace assay {
namespace {

struct CppType {
  uint8_t kinds;
  int64_t bytes;
  /// Unset where a pointer to it is as likely to stand for raw bits.
  std::optional<DType> dtype;
};

const CppType* find_cpp_type(std::string_view name) {
  using enum KernelParameter::Kind;
  static const std::map<std::string_view, CppType> types{{"bool", {integer, 1}},
                                                         {"char", {integer, 1}},
                                                         {"short", {integer, 2}},
                                                         {"int", {integer, 4}},
                                                         {"long", {integer, 8, DType::i64}},
                                                         {"long long", {integer, 8, DType::i64}},
                                                         {"float", {real, 4, DType::f32}},
                                                         {"double", {real, 8, DType::f64}},
                                                         {"__half", {0, 2, DType::f16}},
                                                         {"__half2", {0, 4, DType::f16}},
                                                         {"__nv_bfloat16", {0, 2, DType::bf16}},
                                                         {"__nv_bfloat162", {0, 4, DType::bf16}}};
  const auto found = types.find(name);
  return found == types.end() ? nullptr : &found->second;
}

KernelParameter parse_cpp_parameter(std::string_view type) {
  KernelParameter parameter{std::string(type)};
  const auto take_suffix = [&](std::string_view suffix) {
    const bool has_it = type.ends_with(suffix);
    if (has_it) type.remove_suffix(suffix.size());
    return has_it;
  };
  take_suffix(" restrict");
  const bool is_pointer = take_suffix("*");
  take_suffix(" volatile");
  parameter.is_const = take_suffix(" const");
  parameter.may_be_unsigned = type.starts_with("unsigned ");
  if (parameter.may_be_unsigned || type.starts_with("signed "))
    type.remove_prefix(type.find(' ') + 1);
  const CppType* known = find_cpp_type(type);
  if (is_pointer) {
    parameter.kinds = KernelParameter::pointer;
    parameter.bytes = 8;
    if (known) parameter.pointee = known->dtype;
  } else if (known) {
    parameter.kinds = known->kinds;
    parameter.bytes = known->bytes;
  }
  return parameter;
}

}  // namespace

KernelSignature parse_cpp_parameters(std::string_view list) {
  KernelSignature signature;
  size_t start = 0;
  int depth = 0;
  for (size_t i = 0; !list.empty() && i <= list.size(); ++i) {
    const char letter = i < list.size() ? list[i] : ',';
    if (letter == '<' || letter == '(') ++depth;
    if (letter == '>' || letter == ')') --depth;
    if (letter != ',' || depth > 0) continue;
    signature.push_back(parse_cpp_parameter(trimmed(list.substr(start, i - start))));
    start = i + 1;
  }
  return signature;
}

}  // namespace assay
