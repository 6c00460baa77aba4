#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "reports/records/shard.h"

namespace assay {

/// Follows "fuzz" on the command line of a campaign's job, with the campaign's seed.
inline constexpr const char* kJobFlag = "--serve-campaign";

/// The command line, as given. Each command reads the part that applies to it.
struct Options {
  /// All of it, but the program's name.
  std::vector<std::string> arguments;
  /// Ops, targets, globs, programs and manifests; or a command's files.
  std::vector<std::string> what;
  std::vector<std::string> backends;
  std::vector<std::string> dtypes;
  /// NAME=VALUE
  std::vector<std::string> settings;
  /// NAME=FILE
  std::vector<std::string> inputs;
  uint64_t seed = 0;
  std::optional<int64_t> cases;
  std::optional<std::chrono::duration<double>> time;
  std::optional<int64_t> max_elements;
  /// 0 means one for each core.
  int jobs = 0;
  std::filesystem::path out = "assay-out";
  std::filesystem::path json;
  std::filesystem::path junit;
  std::filesystem::path markdown;
  std::filesystem::path benchmark_out;
  std::string format = "ir";
  bool peers = false;
  bool cached = false;
  bool exhaustive = false;
  /// Empty unless it was given.
  std::filesystem::path tuning;
  /// For `validate`: a CSV file; the op or the source file to write a manifest for; and which
  /// function of that file, with its op.
  std::filesystem::path shapes;
  std::string init;
  std::string entry;
  std::string op;
  /// For `sanitize`: "sm_90". Empty unless it was given.
  std::string architecture;
  /// For `mutate`: the most of each kernel.
  std::optional<size_t> mutants;
  /// Whether `out` was given.
  bool has_out = false;

  /// For the history. Each is empty unless it was given.
  std::filesystem::path db;
  std::filesystem::path known;
  std::string commit;
  std::string machine;
  /// For `fuzz`.
  Shard shard;
  std::chrono::duration<double> case_limit = std::chrono::minutes(5);
  bool is_job = false;
  /// For `compare`: 0.03 is 3%.
  std::optional<double> min_effect;
  /// For that and for `sanitize`: what follows "--".
  std::vector<std::string> program_arguments;
  std::chrono::duration<double> process_limit = std::chrono::minutes(30);
  /// For one sample of a comparison, from Google Benchmark's flags.
  std::string filter;
  int repetitions = 5;
  std::chrono::duration<double> repetition_time{0.01};

  std::filesystem::path history_file() const { return db.empty() ? out / "history.db" : db; }
  std::filesystem::path tuning_file() const {
    return tuning.empty() ? out / "tuning.json" : tuning;
  }
};

}  // namespace assay
