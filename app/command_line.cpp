#include "app/command_line.h"

#include "app/commands.h"
#include "core/base/error.h"
#include "core/base/files.h"
#include "core/base/parallel.h"

namespace assay {
namespace {

ExitCode exit_code_for(Verdict verdict) {
  if (verdict == Verdict::pass) return ExitCode::held;
  return verdict == Verdict::fail ? ExitCode::finding : ExitCode::undecided;
}

void write_json(const Options& options, std::string_view json) {
  if (!options.json.empty()) write_file(options.json, json);
}

ExitCode show_listing(const Invocation& invocation, const Listing& listing, std::ostream& out) {
  std::vector<TableRow> rows = listing.rows;
  rows.insert(rows.begin(), listing.columns);
  out << format_table(rows);
  write_json(invocation.options, format_json(invocation.command, listing));
  return ExitCode::held;
}

void write_report(const Report& report, const std::filesystem::path& folder, std::ostream& out) {
  write_file(folder / "report.txt", format_text(report));
  write_file(folder / "report.json", format_json(report));
  out << "report: " << (folder / "report.txt").string() << " and report.json\n";
}

ExitCode dispatch(const Invocation& invocation, const Context& context, const Console& console) {
  std::ostream& out = console.out;
  const auto& [command, options] = invocation;
  // Written first, so that a path that cannot be written costs no work, and so that a run which is
  // killed does not leave an earlier verdict standing.
  const std::string unfinished =
      format_json(command, name_of(Verdict::undecided), "the command did not finish");
  write_json(options, unfinished);
  if (std::error_code ignored; command == "run" && exists(options.out / "report.json", ignored)) {
    write_file(options.out / "report.json", unfinished);
    write_file(options.out / "report.txt", "undecided: the command did not finish\n");
  }
  if (command == "list") return show_listing(invocation, list_command(context), out);
  if (command == "doctor") return show_listing(invocation, doctor_command(), out);
  if (command == "emit") {
    out << emit_command(context);
    return ExitCode::held;
  }
  if (!options.init.empty()) {
    out << init_command(options);
    write_json(options, format_json(command, Listing{"gates"}));
    return ExitCode::held;
  }

  static const Named<Report (*)(const Context&)> workflows{
      {"run", run_command},           {"check", check_command},   {"bench", bench_command},
      {"validate", validate_command}, {"mutate", mutate_command}, {"eval", eval_command},
      {"replay", replay_command}};
  const auto start = std::chrono::steady_clock::now();
  Report report = workflows.at(command)(context);
  report.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  out << format_text(report) << std::flush;
  try {
    write_json(options, format_json(report));
    if (command == "run") write_report(report, options.out, out);
  } catch (const InputError& error) {
    // A finding matters more than a file that could not be written.
    console.err << "assay: " << error.what() << '\n';
    if (report.verdict() != Verdict::fail) return ExitCode::bad_input;
  }
  return exit_code_for(report.verdict());
}

ExitCode complain(const Invocation& invocation, ExitCode code, std::string_view message,
                  std::ostream& err) {
  err << "assay: " << message << '\n';
  try {
    const std::string_view verdict =
        code == ExitCode::bad_input ? "error" : name_of(Verdict::undecided);
    write_json(invocation.options, format_json(invocation.command, verdict, message));
  } catch (const InputError& error) {
    if (message != error.what()) err << "assay: " << error.what() << '\n';
  }
  return code;
}

}  // namespace

ExitCode run_command_line(const std::vector<std::string>& arguments, const Console& console,
                          const Subjects& known) {
  const auto parsed = parse_command_line(arguments, console.out, console.err);
  if (const auto* code = std::get_if<ExitCode>(&parsed)) {
    const Invocation unparsed{"", {.json = find_json_path(arguments)}};
    if (*code == ExitCode::held || unparsed.options.json.empty()) return *code;
    return complain(unparsed, *code, "the command line is not valid", console.err);
  }
  const auto& invocation = std::get<Invocation>(parsed);
  const Context context{invocation.options, known, console.is_interactive ? &console.err : nullptr};
  try {
    ExitCode code = ExitCode::held;
    with_threads(invocation.options.jobs, [&] { code = dispatch(invocation, context, console); });
    if (!console.out.flush() && code == ExitCode::held) throw InputError("cannot write the output");
    return code;
  } catch (const Unavailable& error) {
    return complain(invocation, ExitCode::undecided, error.what(), console.err);
  } catch (const Error& error) {
    return complain(invocation, ExitCode::bad_input, error.what(), console.err);
  } catch (const std::bad_alloc&) {
    return complain(invocation, ExitCode::undecided,
                    "out of memory: ask for smaller sizes or fewer --jobs", console.err);
  } catch (const std::exception& error) {
    return complain(invocation, ExitCode::undecided,
                    fmt::format("a fault in assay itself: {}", error.what()), console.err);
  }
}

}  // namespace assay
