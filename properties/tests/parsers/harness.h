#pragma once

// What libFuzzer and the ordinary tests both do to each parser. docs/limits.md says how to run
// them.

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

namespace assay::fuzzing {

struct Harness {
  /// Throws assay::Error to refuse the input. Any other exception is a fault.
  void (*read)(std::string_view input);
  /// Inputs that it accepts.
  std::vector<std::string> seeds;
};

bool accepts(const Harness& harness, std::string_view input);

Harness npy_harness();
Harness tensor_harness();
Harness ptx_harness();
Harness expression_harness();
Harness case_harness();

/// The contents of the files with this extension in a folder of the source tree, in order of name.
std::vector<std::string> files_in(const std::string& folder, std::string_view extension);

/// Drops, repeats or replaces a word, a mark or a stretch of the input. What it puts in comes from
/// the seeds, or is a number at the edge of some type.
std::string mutated(std::string input, const std::vector<std::string>& seeds, uint64_t seed);

/// For what must be true of every input that is accepted.
inline void require(bool holds, const char* what) {
  if (!holds) throw std::logic_error(what);
}

}  // namespace assay::fuzzing
