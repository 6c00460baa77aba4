#pragma once

// The workflows behind the command line. They throw InputError and Unavailable.

#include <ostream>

#include "app/cli/options.h"
#include "properties/subjects/subject.h"
#include "reports/report.h"

namespace assay {

class KnownFindings;
class Recorder;

struct Context {
  const Options& options;
  /// What names, globs and saved cases can refer to.
  const Subjects& known;
  /// Where progress goes; null if nobody is watching.
  std::ostream* terminal = nullptr;
  /// Where a long run leaves a trace of its progress otherwise.
  std::ostream* log = nullptr;
  /// Null unless the run goes into a history.
  Recorder* recorder = nullptr;
  /// Set for a command that gives a Report. It is empty if the command excuses nothing.
  const KnownFindings* known_findings = nullptr;
  /// Set for such a command too. It prints part of the result ahead of the rest.
  std::function<void(const std::string&)> show;
};

Report check_command(const Context& context);
/// Checks, then times what passed at sizes that keep the whole catalog to about a minute.
Report run_command(const Context& context);
/// Checks briefly, then times what passed at sizes that fill the device.
Report bench_command(const Context& context);
/// Searches for the fastest schedule on each device, and saves it in the tuning table.
Report tune_command(const Context& context);
/// `check --exhaustive`
Report exhaustive_command(const Context& context);
/// Only times, as briefly as a process of `compare` should.
Report sample_command(const Context& context);

/// The campaign. It stops early while StopSignals asks for that.
Report fuzz_command(const Context& context);
/// Is one of its jobs.
[[noreturn]] void serve_campaign(const Context& context);

Report compare_command(const Context& context);
Listing import_command(const Context& context);
Listing merge_command(const Context& context);
Report report_command(const Context& context);

/// Takes each kernel through the gate.
Report validate_command(const Context& context);
/// Writes a manifest for a source file, or a starter kernel and its manifest, and says what to do
/// next.
std::string init_command(const Options& options);
/// Runs a whole program with the simulator as its GPU.
Report sanitize_command(const Context& context);
Report mutate_command(const Context& context);

Report replay_command(const Context& context);
Report eval_command(const Context& context);

Listing list_command(const Context& context);
Listing doctor_command();
std::string emit_command(const Context& context);

}  // namespace assay
