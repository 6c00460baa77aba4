#include "app/commands/commands.h"
#include "app/workload/device_set.h"
#include "app/workload/matching.h"
#include "core/base/error.h"
#include "core/base/util/files.h"
#include "core/tensor/parse.h"
#include "properties/cases/case_file.h"

namespace assay {
namespace {

/// A program's inputs are in the case file of the same name.
Trial load_case(const std::string& file, const Subjects& known) {
  std::optional<std::string> program;
  std::filesystem::path path = file;
  if (is_program_file(file)) {
    program = read_text(file, tensor::kMaxTextBytes >> 20);
    path.replace_extension(".json");
  }
  const std::string text = read_case_file(path);
  try {
    return decode_case(
        text, [&](const std::string& target) { return find_subject(target, known); }, program,
        path.parent_path());
  } catch (const tensor::ParseError& error) {
    throw InputError("{}{}{}", file, program ? ":" : ": its program, at ", error.what());
  } catch (const InputError& error) {
    throw InputError("{}: {}", path.string(), error.what());
  }
}

}  // namespace

Report replay_command(const Context& context) {
  const std::vector<std::string>& files = context.options.what;
  std::vector<Trial> cases;
  for (const std::string& file : files) cases.push_back(load_case(file, context.known));
  Subjects subjects;
  for (const Trial& trial : cases) subjects.push_back(trial.subject);
  // In workers, as a saved case may well crash.
  const DeviceSet backends(context.options.backends, subjects, true);
  Report report = backends.start_report("replay");

  for (size_t i = 0; i < cases.size(); ++i) {
    const auto& [subject, test, is_directed] = cases[i];
    CheckRecord& check = report.checks.emplace_back(backends.start_record(*subject));
    const auto add_finding = [&, &trial = cases[i]](std::string_view backend,
                                                    const Finding& finding) {
      report.findings.push_back({check.target, std::string(backend), finding,
                                 describe(trial.subject->op(), trial.test), files[i]});
    };
    const Devices able = backends.for_subject(*subject);
    if (able.empty()) {
      const auto prepared = rehearse(*subject, test);
      if (const auto* finding = std::get_if<Finding>(&prepared)) {
        add_finding(home_of(*subject), *finding);
      } else {
        report.add_obstacle(backends.why_none_runs(*subject));
      }
      continue;
    }
    for (auto backend = able.begin(); const Outcome& outcome : run_trial(*subject, test, able)) {
      check.tallies[backends.column_of(**backend)].add(outcome);
      if (!outcome.obstacle.empty()) report.add_obstacle(outcome.obstacle);
      if (!outcome.shortfall.empty())
        report.notes.push_back("sim could not decide: " + outcome.shortfall);
      if (outcome.finding) add_finding((*backend)->name(), *outcome.finding);
      ++backend;
    }
  }
  return report;
}

}  // namespace assay
