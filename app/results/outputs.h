#pragma once

// The files that a command leaves. Everything throws InputError.

#include <ostream>

#include "app/cli/parse.h"
#include "app/results/recorder.h"

namespace assay {

/// Refuses an output that would replace an input, another output, or a file that is not its kind.
void check_outputs(const Invocation& invocation);

/// For a command that has yet to run, so that no script reads an earlier verdict if it is killed.
void write_unfinished(Invocation invocation);
/// For one that could not run. It passes over the files that check_outputs() refuses, and empties
/// an earlier output that it cannot replace.
void write_no_result(const Invocation& invocation, std::string_view verdict, std::string_view why);

void write_listing(const Invocation& invocation, const Listing& listing);

/// Those that flags ask for, and those that the command always writes. The page is of the whole
/// history, if there is a recorder. One that cannot be written does not stop the others.
void write_outputs(const Invocation& invocation, const Report& report, Recorder* recorder,
                   std::ostream& out);

/// With the cases of its findings saved under `--out`.
Report overview_with_cases(History& history, const Options& options);

}  // namespace assay
