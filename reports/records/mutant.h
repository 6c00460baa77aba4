#pragma once

#include <cstdint>
#include <string>

namespace assay {

/// What became of one kernel with a fault put into it.
struct MutantRecord {
  enum Fate : uint8_t {
    killed,
    identical,  ///< Its optimised code is the original's.
    excused,    ///< Its code differs, but its results cannot.
    survived,
  };

  std::string target;
  std::string op;
  /// Of the mutation: "comparison changed", and "%12: lt made le".
  std::string kind;
  std::string description;
  Fate fate = survived;
  /// The kind of finding that killed it, or why it is excused.
  std::string reason;
  bool fails_usual_test = false;
};

}  // namespace assay
