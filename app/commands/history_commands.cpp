// History in, shards together, pages out.

#include <algorithm>
#include <cmath>

#include "app/commands/commands.h"
#include "app/results/outputs.h"
#include "app/results/provenance.h"
#include "core/base/error.h"
#include "core/base/util/hash.h"
#include "reports/dates.h"
#include "reports/google_benchmark.h"

namespace assay {
namespace {

Run run_in_file(const std::string& path, const Options& options, const Commit& commit) {
  BenchmarkFile file = read_google_benchmark(path);
  std::string machine = options.machine.empty() ? file.host : options.machine;
  if (machine.empty()) machine = "unknown";
  // So a file that is imported twice counts once.
  const std::string id = digest(fmt::format("{:?} {:?} {}", commit.id, machine, file.digest));
  return {.about = {.id = id,
                    .command = "import",
                    .machine = machine,
                    .commit = commit.id,
                    .commit_time = commit.time,
                    // A wrong clock must not make all other runs look old.
                    .started = std::min(file.date.value_or(HUGE_VAL), current_time())},
          .timings = std::move(file.benchmarks)};
}

}  // namespace

Listing import_command(const Context& context) {
  const Options& options = context.options;
  const Commit commit = commit_for(options);
  if (commit.id.empty())
    throw InputError("this folder is in no git checkout: give the files' commit with --commit");
  // All are read first, so that one bad file imports none.
  std::vector<Run> runs;
  for (const std::string& path : options.what) runs.push_back(run_in_file(path, options, commit));
  if (std::ranges::all_of(runs, [](const Run& run) { return run.timings.empty(); }))
    throw Unavailable("there is no benchmark in {}",
                      runs.size() == 1 ? options.what[0] : "the files");
  History history(options.history_file(), History::or_new);
  Listing listing{"files", {"file", "machine", "benchmarks", "without_time", "status"}};
  for (size_t i = 0; i < runs.size(); ++i) {
    const auto timed = std::ranges::count(runs[i].timings, "", &Timed::problem);
    listing.rows.push_back({options.what[i], runs[i].about.machine, fmt::to_string(timed),
                            fmt::to_string(std::ssize(runs[i].timings) - timed),
                            history.save(runs[i]) ? "imported" : "already there"});
  }
  return listing;
}

Listing merge_command(const Context& context) {
  const Options& options = context.options;
  // Each is opened first, so that one bad file merges none.
  for (const std::string& path : options.what) History(path, History::existing).runs();
  History joined(options.history_file(), History::or_new);
  Listing listing{"files", {"file", "runs", "added"}};
  for (const std::string& path : options.what) {
    History part(path, History::existing);
    Named<int64_t> revisions;
    for (const RunRecord& about : joined.runs()) revisions[about.id] = about.revision;
    const std::vector<RunRecord> runs = part.runs();
    const auto added = std::ranges::count_if(runs, [&](const RunRecord& about) {
      return revisions[about.id] < about.revision && joined.save(part.load(about));
    });
    listing.rows.push_back({path, fmt::to_string(runs.size()), fmt::to_string(added)});
  }
  return listing;
}

Report report_command(const Context& context) {
  History history(context.options.history_file(), History::existing);
  return overview_with_cases(history, context.options);
}

}  // namespace assay
