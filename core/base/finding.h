#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace assay {

enum class FindingKind : uint8_t {
  mismatch,
  unwritten_output,
  input_modified,
  out_of_bounds,
  misaligned,
  uninitialized_read,
  race,
  divergence,
  invalid_launch,
  metadata,
  compile_error,
  crash,
  timeout,
};

std::string_view name_of(FindingKind kind);

/// Something that a kernel did wrong.
struct Finding {
  FindingKind kind;
  std::string message;
};

enum class Verdict : uint8_t { pass, fail, undecided };

std::string_view name_of(Verdict verdict);

/// How one case went on one back end.
struct Outcome {
  Verdict verdict = Verdict::undecided;
  /// Present when the verdict is `fail`.
  std::optional<Finding> finding;

  static Outcome failed(Finding finding) { return {Verdict::fail, std::move(finding)}; }
};

}  // namespace assay
