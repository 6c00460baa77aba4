#include "app/embedding/function_subject.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/base/integer.h"
#include "core/base/text.h"
#include "core/runtime/device.h"

namespace assay {
namespace {

using detail::FunctionParameter;
using ParameterNames = std::vector<std::string>;

Named<ScalarRange> ranges_for(const OpSignature& op, const ConformsOptions& options) {
  ParameterNames names;
  for (const ScalarSpec& scalar : op.scalars) names.push_back(scalar.name);
  Named<ScalarRange> ranges;
  for (const auto& [name, limits] : options.scalars) {
    const ScalarSpec& spec = op.scalars[choice_among("a scalar", name, names)];
    spec.check(limits.min);
    spec.check(limits.max);
    if (limits.min > limits.max) throw InputError("no value of {} is within its limits", name);
    ranges[name] = {limits.min, limits.max};
  }
  return ranges;
}

Usage usage_for(const OpSignature& op, const ConformsOptions& options) {
  if (!is_power_of_two(options.alignment) || options.alignment > kDeviceAlignment)
    throw InputError("alignment must be a power of two, up to {}", kDeviceAlignment);
  return {
      .outside_on = Processor::cpu,
      .has_tame_values = choice_among("values", options.values, {"any", "finite"}) == 1,
      .has_indices_in_range = choice_among("indices", options.indices, {"any", "in_range"}) == 1,
      .alignment = options.alignment,
      .scalars = ranges_for(op, options)};
}

Contract contract_for(const ConformsOptions& options) {
  const auto& accuracies = kAccuracyNames.names;
  return {
      .accuracy = static_cast<Accuracy>(
          choice_among("accuracy", options.accuracy, {accuracies.begin(), accuracies.end()})),
      .has_two_pass_variance = choice_among("variance", options.variance, {"any", "two_pass"}) == 1,
      .propagates_nan = choice_among("nan", options.nan, {"ignore", "propagate"}) == 1};
}

/// For each parameter, the name of what it takes. Sizes with a default may all be left out, and so
/// may scalars with one value.
ParameterNames match_parameters(const OpSignature& op, const Usage& usage,
                                const std::vector<PlanBuffer>& buffers,
                                const std::vector<FunctionParameter>& parameters) {
  constexpr std::array kNouns{"non-const pointer", "const pointer", "integer", "float"};
  const auto count_of_kind = [&](size_t kind) {
    return std::ranges::count(parameters, kind, &FunctionParameter::kind);
  };
  std::array<ParameterNames, kNouns.size()> wanted;
  for (const PlanBuffer& buffer : buffers)
    wanted[is_result(buffer.role) ? FunctionParameter::result : FunctionParameter::input].push_back(
        buffer.name);
  const bool takes_all_sizes = count_of_kind(FunctionParameter::size) >= std::ssize(op.sizes);
  for (const SizeSpec& size : op.sizes) {
    if (takes_all_sizes || op.is_program() || !size.default_value)
      wanted[FunctionParameter::size].push_back(size.name);
  }
  const bool takes_all_scalars = count_of_kind(FunctionParameter::scalar) >= std::ssize(op.scalars);
  for (const ScalarSpec& scalar : op.scalars) {
    const auto range = usage.scalars.find(scalar.name);
    if (takes_all_scalars || range == usage.scalars.end() || range->second.min < range->second.max)
      wanted[FunctionParameter::scalar].push_back(scalar.name);
  }

  for (size_t kind = 0; kind < wanted.size(); ++kind) {
    if (count_of_kind(kind) != std::ssize(wanted[kind]))
      throw InputError("the function has {}, but {} needs {}: ({})",
                       count_of(count_of_kind(kind), kNouns[kind]), op.name, wanted[kind].size(),
                       fmt::join(wanted[kind], ", "));
  }
  ParameterNames names;
  std::array<size_t, kNouns.size()> taken{};
  for (const FunctionParameter& parameter : parameters)
    names.push_back(wanted[parameter.kind][taken[parameter.kind]++]);
  return names;
}

void check_elements(const FunctionParameter& parameter, const PlanBuffer& buffer) {
  const bool fits =
      std::cmp_equal(parameter.element_bytes, size_of(buffer.dtype)) &&
      (is_half(buffer.dtype) || parameter.has_integer_elements != is_float(buffer.dtype));
  if (!fits && parameter.element_bytes > 0)
    throw InputError("{} holds {}, but the function's pointer is to another type", buffer.name,
                     name_of(buffer.dtype));
}

}  // namespace

size_t choice_among(const char* option, const std::string& value,
                    const std::vector<std::string>& choices) {
  const auto found = std::ranges::find(choices, value);
  if (found == choices.end())
    throw InputError("{} cannot be {:?}{}", option, value, suggestion(value, choices));
  return found - choices.begin();
}

FunctionSubject::FunctionSubject(std::shared_ptr<const Specification> specification, DType dtype,
                                 const std::vector<FunctionParameter>& parameters,
                                 const ConformsOptions& options)
    : Subject(specification->signature().name, specification->signature(), dtype, {},
              usage_for(specification->signature(), options)),
      specification_(std::move(specification)),
      contract_(contract_for(options)),
      sum_depth_(options.sum_depth) {
  Sizes usual;
  for (const SizeSpec& size : op().sizes) {
    usual[size.name] = size.default_value.value_or(1);
    domain_[size.name] = {usual[size.name], usual[size.name]};
  }
  const std::vector<PlanBuffer> all = specification_->buffers(usual);
  const ParameterNames names = match_parameters(op(), usage(), all, parameters);

  Artifact code{.target = target(), .format = ArtifactFormat::host_library};
  for (size_t i = 0; i < parameters.size(); ++i) {
    const PlanBuffer* buffer = find_named(all, names[i]);
    if (buffer) check_elements(parameters[i], *buffer);
    if (const SizeSpec* size = find_named(op().sizes, names[i]))
      domain_[names[i]] = {size->min, std::min(size->max(), parameters[i].max)};
    const bool is_scalar = parameters[i].kind == FunctionParameter::scalar;
    code.parameters.push_back({names[i], is_scalar ? DType::f64 : DType::i64, buffer != nullptr});
  }
  code_ = std::make_shared<const Artifact>(std::move(code));
  limit_sizes(options.sizes);
}

void FunctionSubject::limit_sizes(const std::map<std::string, SizeLimits>& limits) {
  ParameterNames names;
  for (const SizeSpec& size : op().sizes) names.push_back(size.name);
  for (const auto& given : limits) choice_among("a size", given.first, names);

  for (auto& [name, range] : domain_) {
    const auto [min, max, multiple] = limits.contains(name) ? limits.at(name) : SizeLimits{};
    range.min = std::max(range.min, min);
    range.max = std::min(range.max, max);
    if (multiple < 1 || range.max / multiple * multiple < range.min)
      throw InputError("no value of {} is within its limits", name);
    // The widths of vectors, and of loops that are unrolled over them.
    range.strides = {4, 8, 16, 32, 64, 256};
    multiples_[name] = multiple;
  }
  if (usage().has_indices_in_range) rule_out_empty_tables(op(), domain_);
}

bool FunctionSubject::allows(const Knobs& /*knobs*/, const Sizes& sizes) const {
  const auto is_multiple = [&](const auto& size) {
    return size.second % multiples_.at(size.first) == 0;
  };
  return std::ranges::all_of(sizes, is_multiple) && specification_->allows(sizes);
}

std::optional<Sizes> FunctionSubject::nearest_allowed(const Knobs& knobs, const Sizes& sizes,
                                                      const Domain& within) const {
  Sizes rounded = sizes;
  for (auto& [name, size] : rounded) {
    size -= size % multiples_.at(name);
    if (size < within.at(name).min) size += multiples_.at(name);
    if (!within.at(name).contains(size)) return std::nullopt;
  }
  return allows(knobs, rounded) ? std::optional(rounded) : std::nullopt;
}

Contract FunctionSubject::contract(const Case& test) const {
  Contract promised = contract_;
  if (sum_depth_) promised.sum_depth = sum_depth_(test.sizes);
  if (promised.sum_depth.value_or(0) < 0)
    throw InputError("sum_depth is negative at {}", format_sizes(op().sizes, test.sizes));
  return promised;
}

Plan FunctionSubject::plan(const Case& test) const {
  Plan plan{buffers(test.sizes)};
  Step step{code_};
  for (const auto& [name, dtype, is_buffer] : code_->parameters) {
    if (is_buffer) {
      step.arguments.emplace_back(
          BufferSlot{static_cast<size_t>(find_named(plan.buffers, name) - plan.buffers.data())});
    } else if (is_float(dtype)) {
      step.arguments.emplace_back(Scalar::from_double(dtype, test.scalars.at(name)));
    } else {
      step.arguments.emplace_back(Scalar::from_integer(dtype, test.sizes.at(name)));
    }
  }
  plan.steps.push_back(std::move(step));
  return plan;
}

}  // namespace assay
