#include "app/commands/compare/benchmark_program.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>

#include "core/base/error.h"
#include "core/base/util/spawn.h"
#include "core/base/util/text.h"
#include "reports/google_benchmark.h"

namespace assay {
namespace {

/// An extended regular expression for just these names. Empty if it would be too long.
std::string filter_for(const std::vector<std::string>& names) {
  constexpr size_t kLongest = 16384;
  std::string filter;
  for (const std::string& name : names) {
    filter += filter.empty() ? "^(" : "|";
    for (const char c : name) {
      if (std::string_view(R"(.[\()*+?{|^$)").find(c) != std::string_view::npos) filter += '\\';
      filter += c;
    }
  }
  return filter.empty() || filter.size() > kLongest ? "" : filter + ")$";
}

/// Without the warning, once for each benchmark, that --benchmark_min_time lacks a suffix which
/// older versions of the library would refuse.
std::string_view after_warnings(std::string_view err) {
  constexpr std::string_view kEnd = "`30s` for 30-seconds.";
  const size_t last = err.rfind(kEnd);
  return last == std::string_view::npos ? err : err.substr(last + kEnd.size());
}

std::string last_words(const Completed& process) {
  std::string_view said = trimmed(after_warnings(process.err));
  if (said.empty() && !process.out.starts_with('{')) said = trimmed(process.out);
  return said.empty() ? "" : ": " + printable(split(said, '\n').back().substr(0, 300));
}

}  // namespace

bool BenchmarkProgram::is_one(const std::filesystem::path& file) {
  std::error_code ignored;
  if (!is_regular_file(file, ignored) || access(file.c_str(), X_OK) != 0) return false;
  std::string start(4, '\0');
  std::ifstream(file).read(start.data(), std::ssize(start));
  return start == "\177ELF" || start.starts_with("#!");
}

BenchmarkProgram::BenchmarkProgram(std::string file, const Options& options)
    : file_(std::move(file)), options_(options) {}

Process BenchmarkProgram::run(const std::vector<std::string>& names) {
  if (const std::string filter = filter_for(names); can_filter_ && !filter.empty()) {
    try {
      Process process = run_with(filter);
      can_filter_ = std::ranges::all_of(
          names, [&](auto& name) { return find_named(process, name) != nullptr; });
      if (can_filter_) return process;
    } catch (const Error&) {
      // It may report under other names than it filters by. A real failure shows again below.
      can_filter_ = false;
    }
  }
  return run_with("");
}

Process BenchmarkProgram::run_with(const std::string& filter) {
  const std::filesystem::path results = scratch_ / "results.json";
  std::error_code ignored;
  remove(results, ignored);
  // Many short processes tell more than a few long ones, as processes differ more than repetitions.
  std::vector<std::string> line{
      std::filesystem::absolute(file_), "--benchmark_out=" + results.string(),
      "--benchmark_out_format=json",    "--benchmark_format=json",
      "--benchmark_min_time=0.001",     "--benchmark_repetitions=5"};
  line.insert(line.end(), options_.program_arguments.begin(), options_.program_arguments.end());
  if (!filter.empty()) line.push_back("--benchmark_filter=" + filter);
  // Old versions of the library refuse flags that they lack, but not variables.
  const Completed process =
      run_to_completion(line,
                        {"BENCHMARK_ENABLE_RANDOM_INTERLEAVING=true", "BENCHMARK_DRY_RUN=false",
                         "BENCHMARK_REPORT_AGGREGATES_ONLY=false", "BENCHMARK_LIST_TESTS=false"},
                        options_.process_limit);
  const std::string ending =
      fmt::format("{} {}{}", file_, describe_ending(process.status), last_words(process));
  const bool has_file = exists(results, ignored);
  // The library leaves the file so when its filter matches nothing.
  if (process.status == 0 && has_file && is_empty(results, ignored))
    throw Unavailable("{} ran no benchmark{}", file_, last_words(process));
  try {
    BenchmarkFile file =
        has_file ? read_google_benchmark(results) : parse_google_benchmark(process.out);
    if (process.status != 0) complaint_ = ending;
    return std::move(file.benchmarks);
  } catch (const InputError& error) {
    if (process.status != 0) throw Unavailable("{}", ending);
    throw InputError("{} gave no results as a Google Benchmark program does: {}", file_,
                     error.what());
  }
}

}  // namespace assay
