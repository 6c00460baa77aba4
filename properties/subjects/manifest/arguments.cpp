#include "properties/subjects/manifest/arguments.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <charconv>

#include "core/base/util/text.h"

namespace assay {
namespace {

std::optional<std::string> misfit_of_buffer(const BufferDesc& buffer,
                                            const KernelParameter& parameter) {
  const std::optional<DType> pointee = parameter.pointee;
  // A kernel may move floats as wide integers, but not take indices for them.
  if (pointee && pointee != buffer.dtype && (is_float(*pointee) || !is_float(buffer.dtype)))
    return fmt::format("holds {}", name_of(buffer.dtype));
  if (parameter.is_const && is_result(buffer.role)) return "is written";
  return std::nullopt;
}

std::optional<std::string> misfit_of_integer(int64_t value, const KernelParameter& parameter) {
  if (parameter.bytes >= 8) return std::nullopt;
  const int64_t half = int64_t{1} << (8 * parameter.bytes - 1);
  if (value >= -half && value < (parameter.may_be_unsigned ? 2 * half : half)) return std::nullopt;
  return fmt::format("can be {}", value);
}

/// What about the argument does not suit the parameter.
std::optional<std::string> misfit(const Argument& argument, const KernelParameter& parameter,
                                  const std::vector<BufferDesc>& buffers,
                                  const Bindings& bindings) {
  if (argument.stated && size_of(*argument.stated) != parameter.bytes)
    return fmt::format("is stated to be {}", name_of(*argument.stated));
  switch (argument.kind) {
    case Argument::buffer:
      if (!parameter.may_be(KernelParameter::pointer)) return "is a buffer";
      return misfit_of_buffer(*find_named(buffers, argument.name), parameter);
    case Argument::integer:
      if (!parameter.may_be(KernelParameter::integer)) return "is an integer";
      return misfit_of_integer(argument.expression->evaluate(bindings), parameter);
    case Argument::null:
      if (!parameter.may_be(KernelParameter::pointer)) return "is a pointer";
      return std::nullopt;
    default:
      if (!parameter.may_be(KernelParameter::real)) return "is a float or a double";
      return std::nullopt;
  }
}

}  // namespace

Argument Argument::read(const Setting& item, const std::vector<BufferDesc>& buffers,
                        const std::vector<ScalarSpec>& scalars,
                        const std::vector<std::string>& names) {
  const std::string spelling = item.spelling();
  const std::vector<std::string_view> parts = split(spelling, ':');
  Argument argument{.name = std::string(trimmed(parts.front())), .origin = item.origin};
  const std::string& name = argument.name;
  std::vector<std::string> known{"stream", "null"};
  const auto [end, error] =
      std::from_chars(name.data(), name.data() + name.size(), argument.number);
  if (find_named(buffers, name)) {
    argument.kind = buffer;
  } else if (find_named(scalars, name)) {
    argument.kind = scalar;
  } else if (error == std::errc() && *end == '\0' &&
             name.find_first_of(".e") != std::string::npos) {
    argument.kind = constant;
  } else if (std::ranges::count(known, name) == 0) {
    for (const BufferDesc& other : buffers) known.push_back(other.name);
    for (const ScalarSpec& other : scalars) known.push_back(other.name);
    known.insert(known.end(), names.begin(), names.end());
    const bool is_word =
        std::ranges::all_of(name, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
    if (is_word && error != std::errc() && std::ranges::count(known, name) == 0)
      item.fail("there is nothing named '{}' to pass{}", name, suggestion(name, known));
    argument.kind = integer;
    argument.expression.emplace(name, item.origin, names);
  }
  if (parts.size() == 1) return argument;
  argument.stated = parse_dtype(trimmed(parts.back()));
  const bool is_real = argument.kind == scalar || argument.kind == constant;
  const bool is_fitting = argument.stated && !is_storage_only(*argument.stated) &&
                          (is_real ? is_subset(DType::f32, *argument.stated)
                                   : argument.kind == integer && is_integer(*argument.stated));
  if (parts.size() > 2 || !is_fitting)
    item.fail("in {:?}: an integer may be stated to be i32 or i64, and a scalar f32 or f64",
              spelling);
  return argument;
}

// In C's calling conventions for 64-bit machines, an int parameter reads the low half of an i64.
ir::Parameter Argument::passed_as(const KernelParameter* parameter) const {
  if (kind == buffer || kind == null) return {name, DType::i64, kind == buffer};
  if (kind == integer) return {name, DType::i64, false};
  const bool is_double = parameter ? parameter->bytes == 8 : stated == DType::f64;
  return {name, is_double ? DType::f64 : DType::f32, false};
}

std::variant<BufferSlot, Scalar> Argument::value(DType dtype, const Plan& plan,
                                                 const Bindings& bindings,
                                                 const Scalars& scalars) const {
  switch (kind) {
    case buffer:
      return BufferSlot{static_cast<size_t>(find_named(plan.buffers, name) - plan.buffers.data())};
    case scalar: return Scalar::from_double(dtype, scalars.at(name));
    case constant: return Scalar::from_double(dtype, number);
    case integer: return Scalar::from_integer(dtype, expression->evaluate(bindings));
    default: return Scalar{dtype, 0};
  }
}

std::optional<std::string> find_mismatch(const std::vector<Argument>& arguments,
                                         const ModuleKernel& kernel,
                                         const std::vector<BufferDesc>& buffers,
                                         const Bindings& bindings) {
  if (arguments.size() != kernel.signature.size()) {
    return arguments.front().origin.says(
        fmt::format("args has {}, but {} takes {}", count_of(std::ssize(arguments), "item"),
                    declaration_of(kernel), kernel.signature.size()));
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (const auto problem = misfit(arguments[i], kernel.signature[i], buffers, bindings)) {
      return arguments[i].origin.says(
          fmt::format("{} {}, but parameter {} of {} is {}", arguments[i].name, *problem, i + 1,
                      declaration_of(kernel), kernel.signature[i].type));
    }
  }
  return std::nullopt;
}

std::string declaration_of(const ModuleKernel& kernel) {
  std::vector<std::string> types;
  for (const KernelParameter& parameter : kernel.signature) types.push_back(parameter.type);
  return fmt::format("{}({})", kernel.name, fmt::join(types, ", "));
}

}  // namespace assay
