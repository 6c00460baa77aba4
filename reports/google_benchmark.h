#pragma once

// The JSON that Google Benchmark writes.

#include <filesystem>

#include "reports/timed.h"

namespace assay {

struct BenchmarkFile {
  /// Empty if the file does not say.
  std::string host;
  /// In seconds since 1970.
  std::optional<double> date;
  /// Each name once, in the order of the file. Complexity fits are left out.
  std::vector<Timed> benchmarks;
  /// Of the text that it was read from.
  std::string digest;
};

/// Takes what any version of the library writes, and what `assay bench --json` does. Throws
/// InputError naming what is wrong.
BenchmarkFile parse_google_benchmark(std::string_view text);
/// As that, with the file's name in errors.
BenchmarkFile read_google_benchmark(const std::filesystem::path& file);

/// With each repetition, and their mean, median, deviation and cv.
std::string format_google_benchmark(const BenchmarkFile& file);

}  // namespace assay
