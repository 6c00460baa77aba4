#include "properties/subjects/program/program_reference.h"

#include <algorithm>
#include <cmath>

#include "core/lower/callees.h"
#include "core/tensor/part.h"
#include "oracle/judge/judge.h"
#include "properties/cases/case.h"
#include "properties/subjects/program/survey.h"

namespace assay {
namespace {

std::shared_ptr<const ProgramReference::Resolved> resolve(const tensor::Program& program) {
  return std::make_shared<const ProgramReference::Resolved>(
      ProgramReference::Resolved{program, lower::registry_for(program)});
}

Sizes declared_sizes_of(const tensor::ParsedProgram& parsed, const Sizes& overrides) {
  Sizes sizes;
  for (const auto& [name, value] : parsed.sizes)
    sizes[name] = overrides.contains(name) ? overrides.at(name) : value;
  return sizes;
}

OpSignature stored_signature(const tensor::ParsedProgram& parsed, const Storage& storage,
                             const Sizes& ambient) {
  OpSignature op = signature_of(parsed);
  std::erase_if(op.buffers, [&](const BufferSpec& spec) {
    const auto is_updated = [&](const auto& update) { return update.second == spec.name; };
    if (!spec.axes.empty() || spec.fixed_dtype != DType::f32 ||
        std::ranges::any_of(parsed.updates, is_updated))
      return false;
    const ScalarSpec* usual = find_named(op_named("layernorm").scalars, spec.name);
    op.scalars.push_back(usual ? *usual : ScalarSpec{spec.name, ScalarRole::factor});
    return true;
  });
  for (BufferSpec& spec : op.buffers) {
    if (spec.fixed_dtype != DType::f32) continue;
    spec.fixed_dtype.reset();
    // Such a kernel may hide any op's faults.
    spec.values = ValueRange::both;
  }
  for (SizeSpec& spec : op.sizes) {
    if (ambient.contains(spec.name)) spec.default_value.reset();
  }
  mark_binned_inputs(parsed, op);
  apply_storage(storage, op);
  return op;
}

}  // namespace

tensor::ParsedProgram parse_and_check_calls(std::string_view text, tensor::ParseOptions options) {
  Registry registry;
  options.check_call = [&](const tensor::Program& program, const tensor::Operation& call) {
    lower::register_callee(registry, *call.as<tensor::CustomCall>());
    lower::resolve_call(registry, program, call);
  };
  return tensor::parse_program(text, options);
}

tensor::ParsedProgram without_sizes(const tensor::Program& program) {
  tensor::ParsedProgram parsed{program};
  for (const tensor::ValueId parameter : program.parameters()) {
    tensor::Names& extents = parsed.parameter_sizes.emplace_back();
    for (const int64_t extent : program.type_of(parameter).shape())
      extents.push_back(std::to_string(extent));
  }
  return parsed;
}

std::shared_ptr<const Reference> Reference::of_program(std::string text, const Storage& storage,
                                                       const Sizes& ambient) {
  const tensor::ParsedProgram parsed = parse_and_check_calls(
      text, {.sizes = ambient, .ambient = ambient, .limits = kReferenceLimits});
  return std::make_shared<ProgramReference>(std::move(text), parsed, storage, ambient);
}

ProgramReference::ProgramReference(std::string text, const tensor::ParsedProgram& parsed,
                                   std::optional<Storage> storage, Sizes ambient,
                                   std::vector<std::string> outputs)
    : Reference(storage ? stored_signature(parsed, *storage, ambient) : signature_of(parsed),
                storage ? storage->dtype
                        : parsed.program.type_of(parsed.program.outputs().front()).dtype()),
      text_(std::move(text)),
      storage_(std::move(storage)),
      ambient_(std::move(ambient)),
      outputs_(std::move(outputs)),
      updates_(storage_ ? parsed.updates : decltype(updates_)()),
      declared_sizes_(declared_sizes_of(parsed, ambient_)),
      declared_(resolve(parsed.program)) {
  for (size_t i = 0; const BufferDesc& result : results_of(parsed.program)) {
    if (result.overwrites &&
        result.dtype != signature().buffers[*result.overwrites].dtype(storage_->dtype))
      throw StorageError(result.name, "updates an input, so it has that input's dtype");
    check_storage({result.name, result.role},
                  parsed.program.type_of(parsed.program.outputs()[i++]).dtype(), result.dtype);
  }
}

std::shared_ptr<const ProgramReference::Resolved> ProgramReference::at(const Sizes& sizes) const {
  if (sizes == declared_sizes_) return declared_;
  return others_.get(sizes, [&] {
    const tensor::Limits limits = storage_ ? kReferenceLimits : tensor::Limits();
    return resolve(
        parse_and_check_calls(text_, {.sizes = sizes, .ambient = ambient_, .limits = limits})
            .program);
  });
}

std::vector<BufferDesc> ProgramReference::results_of(const tensor::Program& program) const {
  std::vector<BufferDesc> results;
  for (const tensor::ValueId output : program.outputs()) {
    const tensor::Type& type = program.type_of(output);
    const size_t index = results.size();
    std::string name = outputs_.empty() ? tensor::output_name(index) : outputs_[index];
    DType dtype = type.dtype();
    if (storage_ && dtype == DType::f32) dtype = storage_->dtype;
    const BufferSpec* updated =
        updates_.contains(index) ? find_named(signature().buffers, updates_.at(index)) : nullptr;
    if (updated) dtype = updated->dtype(storage_->dtype);
    if (storage_ && storage_->exceptions.contains(name)) dtype = storage_->exceptions.at(name);
    results.push_back({std::move(name), dtype, type.shape(), BufferRole::output});
    if (updated) results.back().overwrites = updated - signature().buffers.data();
  }
  return results;
}

std::vector<BufferDesc> ProgramReference::buffers(const Sizes& sizes) const {
  std::vector<BufferDesc> all = Plan::for_op(signature(), dtype(), sizes).buffers;
  std::ranges::move(results_of(at(sizes)->program), std::back_inserter(all));
  return all;
}

int64_t ProgramReference::largest_buffer(const Sizes& sizes) const {
  int64_t largest = Reference::largest_buffer(sizes);
  if (!allows(sizes)) return largest;
  const std::shared_ptr<const Resolved> resolved = at(sizes);
  for (const tensor::ValueId output : resolved->program.outputs())
    largest = std::max(largest, resolved->program.type_of(output).elements());
  return largest;
}

Sizes ProgramReference::typical_sizes() const {
  constexpr int64_t kLong = 4096;
  const std::vector<SizeSpec>& specs = signature().sizes;
  Sizes sizes;
  for (const SizeSpec& spec : specs)
    sizes[spec.name] = spec.default_value.value_or(specs.size() == 1 ? kLong * kLong : kLong);
  return sizes;
}

bool ProgramReference::allows(const Sizes& sizes) const {
  try {
    at(sizes);
    return true;
  } catch (const InputError&) {
    return false;
  }
}

double ProgramReference::formula_steps(const Sizes& sizes) const {
  // A catalog kernel does about this many operations for each of its elements.
  constexpr double kOperationsPerElement = 4;
  if (!allows(sizes)) return HUGE_VAL;
  return std::max(static_cast<double>(largest_buffer(sizes)),
                  estimate_steps(at(sizes)->program) / kOperationsPerElement);
}

double ProgramReference::work(const Sizes& sizes) const {
  constexpr double kOperationsPerElement = 2;
  return allows(sizes) ? estimate_steps(at(sizes)->program) / kOperationsPerElement : HUGE_VAL;
}

double ProgramReference::oracle_steps(const Sizes& sizes) const {
  constexpr double kStepsPerElement = 2;
  return kStepsPerElement * work(sizes);
}

Problem ProgramReference::problem_for(const Resolved& resolved, const OpCall& call,
                                      const KernelContract& contract) const {
  const auto& [program, registry] = resolved;
  std::vector<BufferDesc> results = results_of(program);
  for (BufferDesc& result : results) {
    if (contract.has_written_all && size_of(result.dtype) == 1)
      result.role = BufferRole::accumulator;
  }
  return {program,
          Problem::inputs_of(program, call),
          std::move(results),
          {lower::signatures_in(registry), contract.depth_of, contract},
          call.has_random_values};
}

std::vector<HostTensor> ProgramReference::true_results(const OpCall& call,
                                                       const Contract& contract) const {
  return problem_for(*at(call.sizes), call, {contract}).true_results();
}

std::vector<Outcome> ProgramReference::judge(const OpCall& call, const KernelContract& contract,
                                             Candidates candidates) const {
  std::vector<Candidate> all;
  for (const std::vector<HostTensor>& results : candidates) {
    all.emplace_back();
    for (const HostTensor& result : results) all.back().push_back(&result);
  }
  return assay::judge(problem_for(*at(call.sizes), call, contract), all);
}

std::optional<ReferencePart> ProgramReference::part(const Sizes& sizes,
                                                    const BufferWindow& window) const {
  const std::shared_ptr<const Resolved> resolved = at(sizes);
  const tensor::Program& whole = resolved->program;
  const std::vector<BufferDesc> all = buffers(sizes);
  const tensor::Part cut =
      tensor::part_of(whole, window.buffer - signature().buffers.size(), window.window);

  const BufferDesc& result = all[window.buffer];
  std::optional<Storage> storage;
  if (storage_) storage = {.exceptions = {{result.name, result.dtype}}};
  ReferencePart smaller{std::make_shared<ProgramReference>("", without_sizes(cut.program), storage,
                                                           Sizes{}, std::vector{result.name})};
  for (const auto& [parameter, own] : cut.sources) {
    // A parameter that is no buffer is a scalar.
    if (const BufferDesc* source = find_named(all, whole.parameter_name(parameter)))
      smaller.sources.push_back({static_cast<size_t>(source - all.data()), own});
  }
  return smaller;
}

std::shared_ptr<const tensor::Program> ProgramReference::program(const Sizes& sizes) const {
  const std::shared_ptr<const Resolved> resolved = at(sizes);
  return {resolved, &resolved->program};
}

std::set<int64_t> ProgramReference::numbers() const {
  std::set<int64_t> all;
  tensor::walk(declared_->program, [&](const tensor::Program& owner, tensor::ValueId value) {
    const std::optional<Scalar> constant = owner.uniform_constant(value);
    const double number = constant ? std::abs(constant->to_double()) : 0;
    if (number == std::floor(number) && number < 0x1p62) all.insert(static_cast<int64_t>(number));
    for (const int64_t extent : owner.type_of(value).shape()) all.insert(extent);
  });
  return all;
}

}  // namespace assay
