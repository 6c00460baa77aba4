#include "app/commands/compare/operands.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "app/results/provenance.h"
#include "core/base/error.h"
#include "core/base/util/text.h"
#include "reports/google_benchmark.h"
#include "reports/history/history.h"

namespace assay {
namespace {

Measurements load_files(const std::set<std::string>& paths) {
  Measurements operand;
  for (const std::string& path : paths) {
    BenchmarkFile file = read_google_benchmark(path);
    operand.parts.push_back({file.host, std::move(file.benchmarks)});
  }
  return operand;
}

std::set<std::string> json_files_in(const std::string& folder) {
  std::set<std::string> paths;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
    if (lower_case(entry.path().extension().string()) == ".json") paths.insert(entry.path());
  }
  if (paths.empty()) throw InputError("{} has no .json file", folder);
  return paths;
}

/// Moves out the newest times of the last commit, which several suites or machines may have given.
std::vector<RunRecord> take_latest(std::vector<RunRecord>& runs, History& history) {
  std::vector<RunRecord> taken;
  std::set<std::pair<std::string, std::string>> covered;
  for (const RunRecord& run : std::views::reverse(runs)) {
    if (run.commit != runs.back().commit) break;
    const std::vector<Timed> timings = history.load_timings(run);
    if (std::ranges::any_of(
            timings, [&](auto& timed) { return covered.contains({run.machine, timed.name}); }))
      break;
    for (const Timed& timed : timings) covered.emplace(run.machine, timed.name);
    taken.push_back(run);
  }
  runs.resize(runs.size() - taken.size());
  return taken;
}

std::vector<RunRecord> runs_named(const std::string& word, const std::vector<RunRecord>& runs) {
  constexpr size_t kShortestPrefix = 4;
  std::vector<RunRecord> found;
  const auto take = [&](const auto& is_named) {
    if (found.empty()) std::ranges::copy_if(runs, std::back_inserter(found), is_named);
  };
  take([&](const RunRecord& run) { return run.commit == word; });
  if (const std::optional<Commit> commit = look_up_commit(word))
    take([&](const RunRecord& run) { return run.commit == commit->id; });
  if (word.size() < kShortestPrefix) return found;
  take([&](const RunRecord& run) { return run.commit.starts_with(word); });
  take([&](const RunRecord& run) { return run.id.starts_with(word); });
  for (const RunRecord& run : found) {
    if (run.commit != found.front().commit)
      throw InputError("{:?} could be {} or {}", word, found.front().commit, run.commit);
  }
  return found;
}

Measurements load_runs(const std::string& word, const Options& options) {
  const std::filesystem::path file = options.history_file();
  if (std::error_code ignored; !exists(file, ignored))
    throw InputError("there is no file {}, nor a history {} to find that run in", word,
                     file.string());
  History history(file, History::existing);
  std::vector<RunRecord> runs = history.runs();
  std::erase_if(runs, [&](const RunRecord& run) {
    return !history.has_timings(run) ||
           (!options.machine.empty() && run.machine != options.machine);
  });
  std::ranges::stable_sort(runs, {}, &RunRecord::position);
  if (word == "previous") take_latest(runs, history);
  Measurements operand{.is_recorded = true};
  for (const RunRecord& run :
       word == "previous" || word == "latest" ? take_latest(runs, history) : runs_named(word, runs))
    operand.parts.push_back({run.machine, history.load_timings(run)});
  if (operand.parts.empty())
    throw InputError("{:?} is no file, and no commit or run with timings in {}", word,
                     file.string());
  return operand;
}

}  // namespace

Measurements Measurements::load(const std::string& word, const Options& options) {
  std::error_code ignored;
  if (std::filesystem::is_directory(word, ignored)) return load_files(json_files_in(word));
  return std::filesystem::exists(word, ignored) ? load_files({word}) : load_runs(word, options);
}

}  // namespace assay
