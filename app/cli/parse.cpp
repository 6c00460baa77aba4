#include "app/cli/parse.h"

#include <fmt/format.h>

#include "app/cli/examples.h"
#include "app/cli/flags.h"
#include "app/cli/mistakes.h"
#include "core/base/util/text.h"
#include "reports/dates.h"

namespace assay {
namespace {

/// Not as a footer, which later versions of the library reflow.
class HelpWithExamples final : public CLI::Formatter {
 public:
  std::string make_help(const CLI::App* app, std::string name,
                        CLI::AppFormatMode mode) const override {
    const std::string usual = Formatter::make_help(app, std::move(name), mode);
    return fmt::format(
        "{}\n\n{}\nExit codes: 0 everything held, 1 a finding, 2 bad usage or input, 3 could not "
        "decide.\n",
        trimmed(usual), examples_of(app->get_parent() ? app->get_name() : ""));
  }
};

void declare_commands(CLI::App& app, Options& options) {
  const auto command = [&](const char* name, const char* summary) {
    return Flags(app, options, name, summary);
  };
  command("run", "Check, time what passed, and write the report").checking().peers().known();
  command("check", "Check against the oracle").checking().known().exhaustive();
  command("bench", "Check briefly, then time at full size")
      .checking()
      .peers()
      .cached()
      .known()
      .benchmark_out();
  command("tune", "Search for an op's fastest schedule at given sizes, and save it")
      .subjects(true)
      .backends("cpu or cuda (default: all present)")
      .data()
      .search()
      .results();
  command("validate", "Decide whether a new kernel, the catalog's or your own, can be trusted")
      .checking()
      .gate();
  command("sanitize", "Run a CUDA program, or its source files, and find its faults with no GPU")
      .whole_program()
      .known()
      .results();
  command("mutate", "Put faults into the catalog's kernels, and count those that the checks catch")
      .subjects()
      .settings()
      .jobs()
      .out()
      .sampling()
      .mutants()
      .results();
  command("fuzz", "Check for a long time, and keep a history of what is found")
      .checking()
      .known()
      .campaign();
  command("compare", "Tell which benchmarks became slower or faster")
      .operands()
      .min_effect()
      .time("For two programs: start no more after this long (default: 10m)")
      .out()
      .database()
      .results();
  command("sample", "Time as a Google Benchmark program does")
      .subjects()
      .backends()
      .data()
      .tuning()
      .sampling()
      .as_benchmark_program();
  command("import", "Add any project's Google Benchmark results to the history")
      .files("FILE", "JSON files")
      .out()
      .history()
      .json();
  command("merge", "Add other histories' runs to the history")
      .files("DB", "Histories")
      .out()
      .database()
      .json();
  command("report", "Write the history's report").out().database().known().min_effect().results();
  command("eval", "Run one kernel on given arrays, and write its result")
      .subjects(true)
      .backends("sim, cpu, cuda or oracle (default: cpu)")
      .data()
      .tuning()
      .results();
  command("replay", "Run saved cases again")
      .files("FILE", "Saved cases")
      .backends()
      .jobs()
      .results();
  command("emit", "Print a kernel's generated code")
      .subjects(true)
      .backends("cpu or cuda: whose schedule and code to show")
      .settings()
      .tuning()
      .format();
  command("list", "Show the catalog").subjects().json();
  command("doctor", "Show the back ends found, and why any is missing").json();
}

/// So that each night has new cases, and its shards the same seed.
uint64_t seed_of_the_day() {
  std::string day = format_day(current_time());
  std::erase(day, '-');
  return std::stoull(day);
}

}  // namespace

Invocation guess_invocation(const std::vector<std::string>& arguments) {
  Invocation guess;
  Options& options = guess.options;
  CLI::App app;
  Options ignored;
  declare_commands(app, ignored);
  const auto is_named = [&](const CLI::App* command) {
    return command->get_name() == arguments.front();
  };
  if (!arguments.empty() && !app.get_subcommands(is_named).empty())
    guess.command = arguments.front();

  const std::map<std::string, std::filesystem::path*> flags{{"--json", &options.json},
                                                            {"--junit", &options.junit},
                                                            {"--markdown", &options.markdown},
                                                            {"--out", &options.out}};
  for (size_t i = 0; i < arguments.size() && arguments[i] != "--"; ++i) {
    const std::string& word = arguments[i];
    const size_t equals = word.find('=');
    const auto flag = flags.find(word.substr(0, equals));
    if (flag == flags.end()) {
      options.what.push_back(word.substr(word.rfind('=') + 1));
    } else if (equals != std::string::npos) {
      *flag->second = word.substr(equals + 1);
    } else if (i + 1 < arguments.size() && !arguments[i + 1].starts_with('-')) {
      *flag->second = arguments[++i];
    }
  }
  return guess;
}

std::variant<Invocation, ExitCode> parse_command_line(std::vector<std::string> arguments,
                                                      std::ostream& out, std::ostream& err) {
  Options options{.arguments = arguments};
  // So one build of assay is a program that `compare` can time.
  if (!arguments.empty() && arguments.front().starts_with("--benchmark_"))
    arguments.insert(arguments.begin(), "sample");
  if (const auto mark = std::ranges::find(arguments, "--");
      mark != arguments.end() &&
      (arguments.front() == "compare" || arguments.front() == "sanitize")) {
    options.program_arguments.assign(mark + 1, arguments.end());
    arguments.erase(mark, arguments.end());
  }
  CLI::App app("Checks tensor kernels against an oracle, then times them.", "assay");
  app.set_version_flag("--version", "assay " ASSAY_VERSION);
  app.require_subcommand(0, 1);
  app.formatter(std::make_shared<HelpWithExamples>());
  app.failure_message(explain_mistake);
  declare_commands(app, options);

  try {
    std::ranges::reverse(arguments);
    app.parse(arguments);
  } catch (const CLI::ParseError& error) {
    return app.exit(error, out, err) == 0 ? ExitCode::held : ExitCode::bad_input;
  }
  if (app.get_subcommands().empty()) {
    err << app.help();
    return ExitCode::bad_input;
  }
  const CLI::App& chosen = *app.get_subcommands().front();
  if (chosen.get_name() == "fuzz") {
    options.is_job = chosen.count(kJobFlag) > 0;
    if (options.is_job) options.jobs = 1;
    if (!options.is_job && chosen.count("--seed") == 0) options.seed = seed_of_the_day();
  }
  return Invocation{chosen.get_name(), std::move(options)};
}

}  // namespace assay
