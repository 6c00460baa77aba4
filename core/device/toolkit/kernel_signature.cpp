#include "core/device/toolkit/kernel_signature.h"

#include <map>

#include "core/base/util/text.h"

namespace assay {
namespace {

/// A type that a kernel may take by value.
struct CppType {
  uint8_t kinds;
  int64_t bytes;
};

const CppType* find_cpp_type(std::string_view name) {
  using enum KernelParameter::Kind;
  static const std::map<std::string_view, CppType> types{
      {"bool", {integer, 1}}, {"char", {integer, 1}}, {"short", {integer, 2}},
      {"int", {integer, 4}},  {"long", {integer, 8}}, {"float", {real, 4}},
      {"double", {real, 8}},  {"__half", {0, 2}},     {"__nv_bfloat16", {0, 2}}};
  const auto found = types.find(name);
  return found == types.end() ? nullptr : &found->second;
}

/// The dtype that a pointer to this type points to, if the type says. "__half2" is a pair of them.
std::optional<DType> find_pointee(std::string_view type) {
  if (type.starts_with("__") && type.ends_with('2') && !type.ends_with("m2")) type.remove_suffix(1);
  for (const DType dtype : all_dtypes()) {
    if (!type.empty() && info_of(dtype).cuda_name == type) return dtype;
  }
  return std::nullopt;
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
  if (type == "long long") type = "long";
  if (is_pointer) {
    parameter.kinds = KernelParameter::pointer;
    parameter.bytes = 8;
    parameter.pointee = find_pointee(type);
    parameter.points_to_numbers = find_cpp_type(type) != nullptr && find_cpp_type(type)->bytes > 1;
  } else if (const CppType* known = find_cpp_type(type)) {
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
