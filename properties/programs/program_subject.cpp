#include "properties/programs/program_subject.h"

#include "core/lower/callees.h"
#include "core/tensor/fingerprint.h"
#include "core/tensor/print.h"
#include "oracle/program.h"
#include "properties/programs/survey.h"

namespace assay {
namespace {

constexpr auto kTuningNames = enum_names<Tuning>("gpu", "cpu", "any");

constexpr std::array<std::pair<const char*, bool lower::Options::*>, 6> kSwitches{
    {{"fuse", &lower::Options::fuse},
     {"use_catalog", &lower::Options::use_catalog},
     {"unroll_scans", &lower::Options::unroll_scans},
     {"simplify_zeros", &lower::Options::simplify_zeros},
     {"fold_constants", &lower::Options::fold_constants},
     {"merge_repeats", &lower::Options::merge_repeats}}};

tensor::ParsedProgram without_sizes(const tensor::Program& program) {
  tensor::ParsedProgram parsed{program};
  for (const tensor::ValueId parameter : program.parameters()) {
    tensor::Names& extents = parsed.parameter_sizes.emplace_back();
    for (const int64_t extent : program.type_of(parameter).shape())
      extents.push_back(std::to_string(extent));
  }
  return parsed;
}

DType main_dtype(const tensor::Program& program) {
  return program.type_of(program.outputs().front()).dtype();
}

std::shared_ptr<const ProgramSubject::Resolved> resolve(const tensor::Program& program) {
  return std::make_shared<ProgramSubject::Resolved>(
      ProgramSubject::Resolved{program, lower::registry_for(program)});
}

}  // namespace

tensor::ParsedProgram parse_and_check_calls(std::string_view text, const Sizes& sizes,
                                            const Sizes& ambient) {
  Registry registry;
  const auto check_call = [&](const tensor::Program& program, const tensor::Operation& call) {
    lower::register_callee(registry, *call.as<tensor::CustomCall>());
    lower::resolve_call(registry, program, call);
  };
  return tensor::parse_program(text, {sizes, check_call, ambient});
}

const std::vector<Knob>& lowering_knobs() {
  static const std::vector<Knob> knobs = [] {
    std::vector<Knob> all;
    for (const auto& [name, member] : kSwitches) all.push_back({name, {0, 1}});
    all.push_back({"for_gpu", {0, 1}});
    // 0 leaves the choice to the tuning.
    all.push_back({"threads_x", {0, 0, 0, 0, 1, 3, 8, 32, 33, 64}});
    all.push_back({"vector", {0, 0, 0, 0, 1, 2, 4, 8}});
    return all;
  }();
  return knobs;
}

ProgramSubject::ProgramSubject(const std::string& text, Tuning tuning, Lowering lowering)
    : ProgramSubject(text, parse_and_check_calls(text), tuning, std::move(lowering)) {}

ProgramSubject::ProgramSubject(const tensor::Program& program, Tuning tuning, Lowering lowering)
    : ProgramSubject(to_string(program), without_sizes(program), tuning, std::move(lowering)) {}

ProgramSubject::ProgramSubject(std::string text, const tensor::ParsedProgram& parsed, Tuning tuning,
                               Lowering lowering)
    : Subject(fmt::format("tensor.{}_{}", tensor::format_name(parsed.program.name()),
                          kTuningNames[tuning]),
              signature_of(parsed), main_dtype(parsed.program),
              tuning == Tuning::any ? lowering_knobs() : std::vector<Knob>{}),
      text_(std::move(text)),
      tuning_(tuning),
      lowering_(std::move(lowering)),
      declared_(resolve(parsed.program)) {}

std::optional<Tuning> ProgramSubject::tuning_in(std::string_view target) {
  return kTuningNames.parse(target.substr(target.rfind('_') + 1));
}

std::shared_ptr<const ProgramSubject::Resolved> ProgramSubject::at(const Sizes& sizes) const {
  if (sizes == typical_sizes()) return declared_;
  return others_.get(sizes, [&] { return resolve(parse_and_check_calls(text_, sizes).program); });
}

lower::Options ProgramSubject::options(const Knobs& knobs) const {
  const auto knob = [&](const char* name, int64_t otherwise) {
    return knobs.contains(name) ? knobs.at(name) : otherwise;
  };
  lower::Options options{.threads_x = knob("threads_x", 0), .vector = knob("vector", 0)};
  if (knob("for_gpu", tuning_ == Tuning::cpu ? 0 : 1) == 0) options.processor = Processor::cpu;
  for (const auto& [name, member] : kSwitches) options.*member = knob(name, 1) != 0;
  return options;
}

std::optional<Domain> ProgramSubject::domain(const Knobs& knobs) const {
  for (const auto& [name, value] : knobs) {
    const Knob* knob = find_named(lowering_knobs(), name);
    if (!knob || (knob->choices.back() == 1 && value != 0 && value != 1)) return std::nullopt;
  }
  const lower::Options chosen = options(knobs);
  if (!suits(chosen.processor)) return std::nullopt;
  try {
    Schedule{{std::max<int64_t>(chosen.threads_x, 1)}, std::max<int64_t>(chosen.vector, 1)}.check();
  } catch (const InputError&) {
    return std::nullopt;
  }
  Domain ranges;
  for (const SizeSpec& spec : op().sizes)
    ranges[spec.name] = {0, spec.max(), {1, 4, 16, kWarpSize}};
  return ranges;
}

bool ProgramSubject::allows(const Knobs& /*knobs*/, const Sizes& sizes) const {
  try {
    at(sizes);
    return true;
  } catch (const InputError&) {
    return false;
  }
}

bool ProgramSubject::suits(Processor processor) const {
  return tuning_ != (processor == Processor::cpu ? Tuning::gpu : Tuning::cpu);
}

Plan ProgramSubject::plan(const Case& test) const {
  const std::shared_ptr<const Resolved> resolved = at(test.sizes);
  return lowering_(resolved->program, resolved->registry, options(test.knobs));
}

std::optional<std::string> ProgramSubject::find_inconsistency(const Case& test) const {
  const std::shared_ptr<const Resolved> resolved = at(test.sizes);
  const tensor::Program& program = resolved->program;
  if (fingerprint(program.clone()) != fingerprint(program))
    return "its clone has another fingerprint";
  try {
    if (tensor::parse_program(to_string(program)).program == program) return std::nullopt;
    return "its text reads back as another program";
  } catch (const tensor::ParseError& error) {
    return fmt::format("its text does not read back: {}", error.what());
  }
}

double ProgramSubject::work(const Knobs& knobs, const Sizes& sizes) const {
  // A catalog kernel does about this many operations for each of its elements.
  constexpr double kOperationsPerElement = 4;
  return allows(knobs, sizes) ? estimate_steps(at(sizes)->program) / kOperationsPerElement
                              : HUGE_VAL;
}

std::vector<HostTensor> ProgramSubject::true_results(const OpCall& call) const {
  const std::shared_ptr<const Resolved> resolved = at(call.sizes);
  const auto& [program, registry] = *resolved;
  std::vector<HostTensor> results;
  for (const BoundsTensor& bounds :
       evaluate_program(program, call.buffers, {lower::signatures_in(registry)})) {
    const tensor::Type& type = program.type_of(program.outputs()[results.size()]);
    results.push_back(bounds.true_values(type.dtype(), type.shape()));
  }
  return results;
}

std::vector<Outcome> ProgramSubject::judge(
    const Case& test, const OpCall& call,
    std::span<const std::vector<HostTensor>> candidates) const {
  const std::shared_ptr<const Resolved> resolved = at(call.sizes);
  const auto& [program, registry] = *resolved;
  const auto sum_depth = [chosen = options(test.knobs)](const tensor::Program& owner,
                                                        tensor::ValueId value) {
    return lower::sum_depth(owner, value, chosen);
  };
  const Promises promises{lower::signatures_in(registry), sum_depth};
  return assay::judge(program, evaluate_program(program, call.buffers, promises), candidates);
}

std::set<Cell> ProgramSubject::cells(const Case& test) const {
  return cells_run_by(at(test.sizes)->program);
}

}  // namespace assay
