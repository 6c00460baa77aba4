#include "properties/subjects/program/program_subject.h"

#include "core/tensor/fingerprint.h"
#include "core/tensor/print.h"
#include "properties/subjects/program/survey.h"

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

lower::Options lowering_options(Tuning tuning, const Knobs& knobs) {
  const auto knob = [&](const char* name, int64_t otherwise) {
    return knobs.contains(name) ? knobs.at(name) : otherwise;
  };
  lower::Options options{.threads_x = knob("threads_x", 0), .vector = knob("vector", 0)};
  if (knob("for_gpu", tuning == Tuning::cpu ? 0 : 1) == 0) options.processor = Processor::cpu;
  for (const auto& [name, member] : kSwitches) options.*member = knob(name, 1) != 0;
  return options;
}

Usage usage_under(Tuning tuning) {
  if (tuning == Tuning::any) return {.priority = 4};
  return {.timed_on = tuning == Tuning::cpu ? Processor::cpu : Processor::gpu};
}

/// Any sizes, under any options of the lowering's that suit the tuning.
class LoweringDomain final : public Domain {
 public:
  LoweringDomain(const OpSignature& op, Tuning tuning)
      : Domain(implied, tuning == Tuning::any ? lowering_knobs() : std::vector<Knob>{}),
        tuning_(tuning) {
    for (const SizeSpec& spec : op.sizes)
      ranges_[spec.name] = {0, spec.max(), {1, 4, 16, kWarpSize}};
  }

  std::optional<SizeRanges> ranges(const Knobs& knobs) const override {
    for (const auto& [name, value] : knobs) {
      const Knob* knob = find_named(lowering_knobs(), name);
      if (!knob || (knob->choices.back() == 1 && value != 0 && value != 1)) return std::nullopt;
    }
    const lower::Options chosen = lowering_options(tuning_, knobs);
    if (!usage_under(tuning_).suits(chosen.processor)) return std::nullopt;
    try {
      Schedule{{std::max<int64_t>(chosen.threads_x, 1)}, std::max<int64_t>(chosen.vector, 1)}
          .check();
    } catch (const InputError&) {
      return std::nullopt;
    }
    return ranges_;
  }

 private:
  Tuning tuning_;
  SizeRanges ranges_;
};

std::optional<std::string> find_fault_in_text(const tensor::Program& program) {
  if (fingerprint(program.clone()) != fingerprint(program))
    return "its clone has another fingerprint";
  try {
    if (tensor::parse_program(to_string(program)).program == program) return std::nullopt;
    return "its text reads back as another program";
  } catch (const tensor::ParseError& error) {
    return fmt::format("its text does not read back: {}", error.what());
  }
}

}  // namespace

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
    : ProgramSubject(text, std::make_shared<ProgramReference>(text, parse_and_check_calls(text)),
                     tuning, std::move(lowering)) {}

ProgramSubject::ProgramSubject(const tensor::Program& program, Tuning tuning, Lowering lowering)
    : ProgramSubject(to_string(program),
                     std::make_shared<ProgramReference>("", without_sizes(program)), tuning,
                     std::move(lowering)) {}

ProgramSubject::ProgramSubject(const std::string& text,
                               const std::shared_ptr<const ProgramReference>& program,
                               Tuning tuning, Lowering lowering)
    : Subject({.target = fmt::format("tensor.{}_{}", tensor::format_name(program->signature().name),
                                     kTuningNames[tuning]),
               .kind = tuning == Tuning::any ? "sweep" : "program",
               .program_text = text},
              program, std::make_shared<LoweringDomain>(program->signature(), tuning),
              usage_under(tuning)),
      program_(program),
      tuning_(tuning),
      lowering_(std::move(lowering)) {}

std::optional<Tuning> ProgramSubject::tuning_in(std::string_view target) {
  return kTuningNames.parse(target.substr(target.rfind('_') + 1));
}

void ProgramSubject::run(const Case& test, Device& device, DeviceTensors tensors) const {
  const std::shared_ptr<const Plan> plan = plans_.get({test.knobs, test.sizes}, [&] {
    const auto resolved = program_->at(test.sizes);
    return std::make_shared<const Plan>(
        lowering_(resolved->program, resolved->registry, lowering_options(tuning_, test.knobs)));
  });
  run_plan(*plan, device, tensors);
}

KernelContract ProgramSubject::contract(const Case& test) const {
  return {Contract::strict(), [options = lowering_options(tuning_, test.knobs)](
                                  const tensor::Program& owner, tensor::ValueId value) {
            return lower::sum_depth(owner, value, options);
          }};
}

std::optional<std::string> ProgramSubject::find_inconsistency(const Case& test) const {
  return inconsistencies_.get(
      test.sizes, [&] { return find_fault_in_text(program_->at(test.sizes)->program); });
}

std::set<Cell> lowered_cells(const Subject& subject, const Case& test) {
  if (!subject.info().program_text) return {};
  return cells_run_by(*subject.reference().program(test.sizes));
}

std::string optimized_text(const Subject& subject, const Case& test) {
  if (!subject.info().program_text) throw InputError("only a .tensor file has that format");
  const Tuning tuning = *ProgramSubject::tuning_in(subject.target());
  return to_string(lower::optimize(*subject.reference().program(test.sizes),
                                   lowering_options(tuning, test.knobs)));
}

}  // namespace assay
