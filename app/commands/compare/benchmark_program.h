#pragma once

#include <filesystem>

#include "app/cli/options.h"
#include "core/base/util/files.h"
#include "reports/comparison.h"

namespace assay {

/// A program that takes Google Benchmark's flags, as assay itself does.
class BenchmarkProgram {
 public:
  /// Whether the file can be executed, and is not JSON that merely has the permission.
  static bool is_one(const std::filesystem::path& file);

  /// The options' arguments for programs come after assay's own, and so override them.
  BenchmarkProgram(std::string file, const Options& options);
  BenchmarkProgram(const BenchmarkProgram&) = delete;
  BenchmarkProgram& operator=(const BenchmarkProgram&) = delete;

  /// In a fresh process: at least the benchmarks named, or all if none is. Throws Unavailable if it
  /// hangs or fails with no results, and InputError if it succeeds with none.
  Process run(const std::vector<std::string>& names = {});
  /// How it ended, if it ever gave results and then failed.
  const std::string& complaint() const { return complaint_; }

 private:
  Process run_with(const std::string& filter);

  std::string file_;
  const Options& options_;
  TemporaryFolder scratch_;
  bool can_filter_ = true;
  std::string complaint_;
};

}  // namespace assay
