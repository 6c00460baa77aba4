#pragma once

// The JSON that Google Benchmark writes.

#include "reports/timed.h"

namespace assay {

struct BenchmarkFile {
  /// Empty if the file does not say.
  std::string host;
  /// In seconds since 1970.
  std::optional<double> date;
  /// Each name once, in the order of the file. Complexity fits are left out.
  std::vector<Timed> benchmarks;
};

/// Takes what any version of the library writes, and what `assay bench --json` does. Throws
/// InputError naming what is wrong.
BenchmarkFile parse_google_benchmark(std::string_view text);

/// With each repetition, and their mean, median, deviation and cv.
std::string format_google_benchmark(const BenchmarkFile& file);

}  // namespace assay
