#include "app/backend_set.h"
#include "app/commands.h"
#include "app/matching.h"
#include "core/base/error.h"
#include "core/base/files.h"
#include "core/tensor/lexer.h"
#include "properties/case_file.h"

namespace assay {
namespace {

/// A program's inputs are in the case file of the same name.
Trial load_case(const std::string& file, const Subjects& known) {
  std::optional<std::string> program;
  std::filesystem::path path = file;
  if (is_program_file(file)) {
    program = read_file(file);
    path.replace_extension(".json");
  }
  const std::string text = read_file(path);
  try {
    return decode_case(
        text, [&](const std::string& target) { return find_subject(target, known); }, program);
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
  const BackendSet backends(context.options.backends);
  Report report = backends.start_report("replay");

  for (size_t i = 0; i < cases.size(); ++i) {
    const auto& [subject, test] = cases[i];
    CheckRecord& check = report.checks.emplace_back(
        CheckRecord{subject->target(), std::vector<Tally>(backends.all().size())});
    for (size_t backend = 0; const Outcome& outcome : run_trial(*subject, test, backends.all())) {
      check.tallies[backend].add(outcome);
      if (!outcome.obstacle.empty()) report.obstacles.push_back(outcome.obstacle);
      if (outcome.finding) {
        report.findings.push_back({subject->target(), report.backends[backend].name,
                                   *outcome.finding, describe(subject->op(), test), files[i]});
      }
      ++backend;
    }
  }
  return report;
}

}  // namespace assay
