#include "properties/subjects/callable/function_subject.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/base/util/text.h"
#include "properties/subjects/promises.h"

namespace assay {
namespace {

using detail::FunctionParameter;
using ParameterNames = std::vector<std::string>;

/// The place of an option's value among its choices. Throws InputError.
size_t choice_among(const char* option, const std::string& value,
                    const std::vector<std::string>& choices) {
  const auto found = std::ranges::find(choices, value);
  if (found == choices.end())
    throw InputError("{} cannot be {:?}{}", option, value, suggestion(value, choices));
  return found - choices.begin();
}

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

/// For each parameter, the name of what it takes. Sizes with a default may all be left out, and so
/// may scalars with one value.
ParameterNames match_parameters(const OpSignature& op, const Usage& usage,
                                const std::vector<BufferDesc>& buffers,
                                const std::vector<FunctionParameter>& parameters) {
  constexpr std::array kNouns{"non-const pointer", "const pointer", "integer", "float"};
  const auto count_of_kind = [&](size_t kind) {
    return std::ranges::count(parameters, kind, &FunctionParameter::kind);
  };
  std::array<ParameterNames, kNouns.size()> wanted;
  for (const BufferDesc& buffer : buffers)
    wanted[is_result(buffer.role) ? FunctionParameter::result : FunctionParameter::input].push_back(
        buffer.name);
  const bool takes_all_sizes = count_of_kind(FunctionParameter::size) >= std::ssize(op.sizes);
  for (const SizeSpec& size : op.sizes) {
    if (takes_all_sizes || !size.is_batch) wanted[FunctionParameter::size].push_back(size.name);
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

void check_elements(const FunctionParameter& parameter, const BufferDesc& buffer) {
  const bool fits =
      std::cmp_equal(parameter.element_bytes, size_of(buffer.dtype)) &&
      (is_half(buffer.dtype) || parameter.has_integer_elements != is_float(buffer.dtype));
  if (!fits && parameter.element_bytes > 0)
    throw InputError("{} holds {}, but the function's pointer is to another type", buffer.name,
                     name_of(buffer.dtype));
}

/// The sizes that the parameters' types and the options allow. `taken` names each parameter.
std::shared_ptr<const Domain> domain_for(const OpSignature& op, const Usage& usage,
                                         const ParameterNames& taken,
                                         const std::vector<FunctionParameter>& parameters,
                                         const std::map<std::string, SizeLimits>& limits) {
  ParameterNames names;
  for (const SizeSpec& size : op.sizes) names.push_back(size.name);
  for (const auto& given : limits) choice_among("a size", given.first, names);

  SizeRanges ranges;
  Sizes multiples;
  for (const SizeSpec& size : op.sizes) {
    const size_t place = std::ranges::find(taken, size.name) - taken.begin();
    const int64_t usual = size.default_value.value_or(1);
    SizeRange range = place < taken.size()
                          ? SizeRange{size.min, std::min(size.max(), parameters[place].max)}
                          : SizeRange{usual, usual};
    const auto [min, max, multiple] =
        limits.contains(size.name) ? limits.at(size.name) : SizeLimits{};
    // The strides are the widths of vectors, and of loops that are unrolled over them.
    range = {std::max(range.min, min), std::min(range.max, max), {4, 8, 16, 32, 64, 256}};
    if (multiple < 1 || range.max / multiple * multiple < range.min)
      throw InputError("no value of {} is within its limits", size.name);
    ranges[size.name] = range;
    multiples[size.name] = multiple;
  }
  if (usage.has_indices_in_range) rule_out_empty_tables(op, ranges);
  return std::make_shared<BoxDomain>(Domain::stated, std::move(ranges), std::move(multiples));
}

class FunctionSubject final : public Subject {
 public:
  /// The code's parameters have the names of what they take.
  FunctionSubject(const std::shared_ptr<const Reference>& reference,
                  std::shared_ptr<const Domain> domain, Usage usage, Artifact code,
                  const Contract& contract, std::function<int64_t(const Sizes&)> sum_depth)
      : Subject({reference->signature().name}, reference, std::move(domain), std::move(usage)),
        code_(std::make_shared<const Artifact>(std::move(code))),
        contract_(contract),
        sum_depth_(std::move(sum_depth)) {}

  void run(const Case& test, Device& device, DeviceTensors tensors) const override {
    std::vector<uint64_t> arguments;
    for (const ir::Parameter& parameter : code_->parameters) {
      const auto is_it = [&](const DeviceTensor& one) { return one.desc.name == parameter.name; };
      if (parameter.is_buffer) {
        arguments.push_back(std::ranges::find_if(tensors, is_it)->address());
      } else if (is_float(parameter.dtype)) {
        arguments.push_back(Scalar::from_double(DType::f64, test.scalars.at(parameter.name)).bits);
      } else {
        arguments.push_back(test.sizes.at(parameter.name));
      }
    }
    device.launch(code_, {}, arguments);
  }

  KernelContract contract(const Case& test) const override {
    KernelContract promised{contract_};
    if (sum_depth_) promised.sum_depth = sum_depth_(test.sizes);
    if (promised.sum_depth.value_or(0) < 0)
      throw InputError("sum_depth is negative at {}", format_sizes(op().sizes, test.sizes));
    return promised;
  }

 private:
  ExternalCode code_;
  Contract contract_;
  std::function<int64_t(const Sizes&)> sum_depth_;
};

}  // namespace

std::shared_ptr<const Subject> function_subject(std::string_view specification,
                                                const std::vector<FunctionParameter>& parameters,
                                                const ConformsOptions& options) {
  choice_among("dtype", options.dtype, {"f32", "f16", "bf16"});
  const Storage storage{*parse_dtype(options.dtype)};
  const bool is_text = specification.find('\n') != std::string_view::npos;
  const std::shared_ptr<const Reference> reference =
      is_text ? Reference::of_program(std::string(specification), storage, {})
              : Reference::of_op(op_named(specification), storage);
  const OpSignature& op = reference->signature();

  Usage usage = Usage::of_compiled_code(Processor::cpu);
  if (const auto fault = find_fault_in_alignment(options.alignment)) throw InputError("{}", *fault);
  usage.alignment = options.alignment;
  usage.scalars = ranges_for(op, options);
  const Named<std::string> words{
      {"values", options.values},          {"indices", options.indices},
      {"accuracy", options.accuracy},      {"nan", options.nan},
      {"variance", options.variance},      {"intermediates", options.intermediates},
      {"accumulator", options.accumulator}};
  Contract contract;
  read_promises(
      [&](const char* key, auto& choices) { return choice_among(key, words.at(key), choices); },
      usage, contract);

  Sizes usual;
  for (const SizeSpec& size : op.sizes) usual[size.name] = size.default_value.value_or(1);
  const std::vector<BufferDesc> buffers = reference->buffers(usual);
  const ParameterNames names = match_parameters(op, usage, buffers, parameters);
  Artifact code{.target = op.name, .format = ArtifactFormat::host_library};
  for (size_t i = 0; i < parameters.size(); ++i) {
    const BufferDesc* buffer = find_named(buffers, names[i]);
    if (buffer) check_elements(parameters[i], *buffer);
    const bool is_scalar = parameters[i].kind == FunctionParameter::scalar;
    code.parameters.push_back({names[i], is_scalar ? DType::f64 : DType::i64, buffer != nullptr});
  }
  return std::make_shared<FunctionSubject>(reference,
                                           domain_for(op, usage, names, parameters, options.sizes),
                                           usage, std::move(code), contract, options.sum_depth);
}

}  // namespace assay
