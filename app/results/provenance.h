#pragma once

#include "app/cli/options.h"
#include "reports/run_record.h"

namespace assay {

struct Commit {
  std::string id;
  std::optional<double> time;
};

/// What git, in the working folder, knows by this name. Nothing if it does not, or is missing.
std::optional<Commit> look_up_commit(const std::string& name);

/// `--commit`, in full if git knows it; or else the checkout's, with "-dirty" if it has changes.
Commit commit_for(const Options& options);

/// In a checkout whose git does not know `--commit`, gives a note that says so. Throws InputError
/// instead if it looks like a slip for the name of a branch or a tag.
std::optional<std::string> check_commit(const Options& options);

/// `--machine`, or else the host's name.
std::string machine_for(const Options& options);

/// For a run that starts now.
RunRecord start_run(const Options& options, const std::string& command);

}  // namespace assay
