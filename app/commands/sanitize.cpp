#include "app/cli/progress.h"
#include "app/commands/commands.h"
#include "app/results/known_findings.h"
#include "core/base/util/text.h"
#include "core/cudart/build.h"
#include "core/cudart/runtime.h"

namespace assay {
namespace {

/// What comes before "--": source files among nvcc's options, or else one program.
struct ProgramWords {
  std::vector<std::filesystem::path> files;
  std::vector<std::string> options;

  explicit ProgramWords(const std::vector<std::string>& words) {
    for (const std::string& word : words) {
      const bool is_value = !options.empty() && options.back() == "-include";
      if (!word.starts_with('-') && !is_value && cudart::is_source_file(word)) {
        files.emplace_back(word);
      } else {
        options.push_back(word);
      }
    }
    if (!files.empty() || (options.size() == 1 && !options.front().starts_with('-'))) return;
    throw InputError(
        "sanitize needs source files, with any options for nvcc, or else one program; the "
        "program's own arguments go after --");
  }

  std::string name() const { return files.empty() ? options.front() : files.front().string(); }
};

/// With no --arch, a program that is built for one GPU gets that one.
const sim::Architecture& architecture_for(const Options& options) {
  if (!options.architecture.empty()) return sim::Architecture::named(options.architecture);
  for (const std::string& word : options.what) {
    const size_t at = word.rfind("sm_");
    if (at == std::string::npos ||
        (at > 0 && !word.starts_with("-arch") && word.find("code=") == std::string::npos))
      continue;
    if (const auto* named = sim::Architecture::find(std::atoi(&word[at + 3]))) return *named;
  }
  return cudart::usual_architecture();
}

class Sanitizer {
 public:
  Sanitizer(const Context& context, std::string target, const sim::Architecture& architecture)
      : context_(context),
        progress_(context.terminal),
        gpu_(std::make_shared<PtxCache>(nullptr), architecture,
             [this](const Finding& finding) { add(finding); }),
        runtime_(cudart::Runtime::on(gpu_)),
        report_{.command = "sanitize",
                .backends = {{"sim", fmt::format("sm_{}, as on the {}", architecture.capability,
                                                 architecture.card.data())}},
                .checks = {{std::move(target), {Tally()}}}} {
    if (context.options.time) gpu_.usual_time_limit = context.options.time->count();
    runtime_.on_progress = [this](const std::string& line) {
      line.empty() ? progress_.wipe() : progress_.show(line);
    };
  }

  Report run(const cudart::Program& program) && {
    try {
      const std::optional<std::string> failure =
          runtime_.run(program, context_.options.program_arguments);
      // A program mostly fails because of what has been found.
      if (failure && report_.count(Standing::fresh) > 0) {
        report_.notes.push_back(*failure);
      } else if (failure) {
        add({FindingKind::crash, *failure});
      } else if (runtime_.launches() == 0 && report_.count(Standing::fresh) == 0) {
        report_.add_obstacle("the program launched no kernel");
      }
    } catch (const Unavailable& error) {
      report_.add_obstacle(error.what());
    } catch (const sim::Abandoned& reason) {
      report_.add_obstacle(
          fmt::format("the simulator gave up on a launch, as {}: run the program at smaller sizes",
                      reason.what()));
    }
    report_.launches = runtime_.launches();
    Tally& tally = report_.checks.front().tallies.front();
    if (report_.count(Standing::fresh) > 0) {
      tally.failed = 1;
    } else {
      (report_.obstacles.empty() ? tally.passed : tally.undecided) = 1;
    }
    return std::move(report_);
  }

 private:
  /// Each is shown at once, since a program may run for long, or be interrupted.
  void add(const Finding& finding) {
    std::vector<FindingRecord> own{{.target = report_.checks.front().target,
                                    .backend = "sim",
                                    .finding = finding,
                                    .id = cudart::id_of_place(finding)}};
    context_.known_findings->mark(own);
    progress_.wipe();
    context_.show(format_finding({own.data()}, true));
    report_.findings.push_back(std::move(own.front()));
  }

  const Context& context_;
  Progress progress_;
  SimulatedGpu gpu_;
  cudart::Runtime& runtime_;
  Report report_;
};

cudart::Program program_for(const ProgramWords& operands, int capability, std::ostream* terminal) {
  if (operands.files.empty()) return cudart::Program::built_elsewhere(operands.name());
  Progress progress(terminal);
  progress.show("building " + printable(operands.name()));
  cudart::Program program =
      cudart::Build({operands.files, operands.options, capability}).for_simulator();
  program.name = std::filesystem::path(operands.name()).replace_extension();
  return program;
}

}  // namespace

Report sanitize_command(const Context& context) {
  const ProgramWords operands(context.options.what);
  const sim::Architecture& architecture = architecture_for(context.options);
  const cudart::Program program = program_for(operands, architecture.capability, context.terminal);
  return Sanitizer(context, operands.name(), architecture).run(program);
}

}  // namespace assay
