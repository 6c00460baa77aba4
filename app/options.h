#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace assay {

/// The command line, as given. Each command reads the part that applies to it.
struct Options {
  /// Ops, targets, globs, programs and manifests; for `replay`, files.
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
  std::string format = "ir";
  bool peers = false;
  /// For `validate`: a CSV file, and the op to write a starter for.
  std::filesystem::path shapes;
  std::string init;
  /// For `mutate`: the most of each kernel.
  std::optional<size_t> mutants;
  /// Whether `out` was given.
  bool has_out = false;
};

}  // namespace assay
