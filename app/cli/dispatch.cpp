#include "app/cli/dispatch.h"

#include "app/campaign/stop_signals.h"
#include "app/cli/colour.h"
#include "app/commands/commands.h"
#include "app/results/outputs.h"
#include "app/results/provenance.h"
#include "core/base/error.h"
#include "core/base/util/parallel.h"

namespace assay {
namespace {

ExitCode exit_code_for(Verdict verdict) {
  if (verdict == Verdict::pass) return ExitCode::held;
  return verdict == Verdict::fail ? ExitCode::finding : ExitCode::undecided;
}

bool is_recorded(const Invocation& invocation) {
  const auto& [command, options] = invocation;
  return command == "run" || command == "bench" || command == "fuzz" ||
         ((command == "check" || command == "validate") && !options.db.empty());
}

ExitCode show_listing(const Invocation& invocation, const Listing& listing, std::ostream& out) {
  std::vector<TableRow> rows = listing.rows;
  rows.insert(rows.begin(), listing.columns);
  out << format_table(rows);
  write_listing(invocation, listing);
  return ExitCode::held;
}

ExitCode show_report(const Invocation& invocation, Context context, const Console& console) {
  static const Named<Report (*)(const Context&)> workflows{
      {"run", run_command},           {"check", check_command},   {"bench", bench_command},
      {"validate", validate_command}, {"mutate", mutate_command}, {"eval", eval_command},
      {"replay", replay_command},     {"fuzz", fuzz_command},     {"sample", sample_command},
      {"compare", compare_command},   {"report", report_command}, {"tune", tune_command},
      {"sanitize", sanitize_command}};
  const auto start = std::chrono::steady_clock::now();
  // It lasts until the report is written.
  std::optional<StopSignals> signals;
  if (invocation.command == "fuzz") signals.emplace();
  std::optional<Recorder> recorder;
  if (is_recorded(invocation))
    context.recorder = &recorder.emplace(context.options, invocation.command);
  const bool reads_own_list =
      !recorder && (invocation.command == "check" || invocation.command == "sanitize");
  const KnownFindings own_list =
      reads_own_list ? KnownFindings(context.options.known) : KnownFindings();
  context.known_findings = recorder ? &recorder->known() : &own_list;
  context.show = [&](const std::string& text) {
    console.out << (console.has_colour ? with_colour(text) : text) << std::flush;
  };

  Report report = workflows.at(invocation.command)(context);
  own_list.mark(report.findings);
  std::ranges::copy(own_list.remarks_on(report.findings), std::back_inserter(report.notes));
  report.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  try {
    if (recorder) recorder->finish(report);
  } catch (const InputError& error) {
    report.add_obstacle(fmt::format("the run's end was not recorded: {}", error.what()));
    context.recorder = nullptr;
  }
  context.show(format_for_screen(report));
  try {
    write_outputs(invocation, report, context.recorder, console.out);
  } catch (const InputError& error) {
    // A finding matters more than a file that could not be written.
    console.err << "assay: " << error.what() << '\n';
    if (report.verdict() != Verdict::fail) return ExitCode::bad_input;
  }
  return exit_code_for(report.verdict());
}

ExitCode dispatch(const Invocation& invocation, const Context& context, const Console& console) {
  std::ostream& out = console.out;
  const auto& [command, options] = invocation;
  if (options.is_job) serve_campaign(context);
  // Written first, so that a path that cannot be written costs no work, and so that a run which is
  // killed does not leave an earlier verdict standing.
  check_outputs(invocation);
  write_unfinished(invocation);
  if (const auto note = check_commit(options)) console.err << "assay: " << *note << '\n';
  if (command == "list") return show_listing(invocation, list_command(context), out);
  if (command == "doctor") return show_listing(invocation, doctor_command(), out);
  if (command == "import") return show_listing(invocation, import_command(context), out);
  if (command == "merge") return show_listing(invocation, merge_command(context), out);
  if (command == "emit") {
    out << emit_command(context);
    return ExitCode::held;
  }
  if (!options.init.empty()) {
    out << init_command(options);
    write_listing(invocation, Listing{"gates"});
    return ExitCode::held;
  }
  return show_report(invocation, context, console);
}

void leave_no_result(const Invocation& invocation, ExitCode code, std::string_view message,
                     std::ostream& err) {
  try {
    write_no_result(invocation, code == ExitCode::bad_input ? "error" : name_of(Verdict::undecided),
                    message);
  } catch (const InputError& error) {
    if (message != error.what()) err << "assay: " << error.what() << '\n';
  }
}

ExitCode complain(const Invocation& invocation, ExitCode code, std::string_view message,
                  std::ostream& err) {
  err << "assay: " << message << '\n';
  leave_no_result(invocation, code, message, err);
  return code;
}

}  // namespace

ExitCode run_command_line(const std::vector<std::string>& arguments, const Console& console,
                          const Subjects& known) {
  const auto parsed = parse_command_line(arguments, console.out, console.err);
  if (const auto* code = std::get_if<ExitCode>(&parsed)) {
    if (*code != ExitCode::held)
      leave_no_result(guess_invocation(arguments), *code, "the command line is not valid",
                      console.err);
    return *code;
  }
  const auto& invocation = std::get<Invocation>(parsed);
  const Context context{invocation.options, known, console.is_interactive ? &console.err : nullptr,
                        &console.err};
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
