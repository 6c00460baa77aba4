#include "core/base/finding.h"

#include "core/base/enum_names.h"

namespace assay {

std::string_view name_of(FindingKind kind) {
  constexpr auto kNames =
      enum_names<FindingKind>("mismatch", "unwritten_output", "input_modified", "out_of_bounds",
                              "misaligned", "uninitialized_read", "race", "divergence",
                              "invalid_launch", "metadata", "compile_error", "crash", "timeout");
  return kNames[kind];
}

std::string_view name_of(Verdict verdict) {
  return enum_names<Verdict>("pass", "fail", "undecided")[verdict];
}

}  // namespace assay
