#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "core/base/error_map.h"
#include "core/base/util/enum_names.h"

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

inline constexpr auto kFindingKindNames =
    enum_names<FindingKind>("mismatch", "unwritten_output", "input_modified", "out_of_bounds",
                            "misaligned", "uninitialized_read", "race", "divergence",
                            "invalid_launch", "metadata", "compile_error", "crash", "timeout");

inline std::string_view name_of(FindingKind kind) { return kFindingKindNames[kind]; }

/// Something that a kernel did wrong.
struct Finding {
  FindingKind kind;
  std::string message;
  ErrorMap map;
  /// For wrong elements, roughly how many they are and how far off: "most, far".
  std::string manner;
  /// For those too: how far off the worst is, and what the errors look like. A sentence each.
  std::vector<std::string> remarks;
};

/// Threads stored different sums in one place, with nothing to order them.
struct WriteRace {
  std::string message;
  /// Whether the sums were further apart than rounding puts them, unless their terms cancel.
  bool is_gross = false;
};

class Error;

/// What an error raised while building or running a kernel says about that kernel. For use in a
/// handler: any other error is thrown on.
Finding finding_from(const Error& error);

enum class Verdict : uint8_t { pass, fail, undecided };

std::string_view name_of(Verdict verdict);

struct GeometricMean {
  /// The sum of the terms' logarithms to base 2.
  double logarithms = 0;
  int64_t terms = 0;

  std::optional<double> value() const {
    if (terms == 0) return std::nullopt;
    return std::exp2(logarithms / static_cast<double>(terms));
  }
};

/// What passing cases have shown, besides that they passed.
struct Evidence {
  /// The smallest relative error that would surely have been caught, had every element had it.
  double resolution = HUGE_VAL;
  /// The relative error that would have been caught in a typical element.
  GeometricMean typical_resolution;
  /// The largest share of its radius that an element's error took, beyond the store's rounding.
  double budget_used = 0;
  /// The cases that ran more than once, and those whose runs differed in some bit.
  int64_t repeated = 0;
  int64_t unrepeatable = 0;
  /// The cases that ran out of time once, and then never again.
  int64_t stalls = 0;
  /// Whether some result was right only if max and min ignore NaN, or only if they propagate it.
  bool ignores_nan = false;
  bool propagates_nan = false;
  /// The longest that one run took on hardware.
  double seconds = 0;
  /// The work of running and judging them, in steps of the simulator. No clock goes into it.
  double steps = 0;

  Evidence& operator+=(const Evidence& other);
};

/// How one case went on one back end.
struct Outcome {
  Verdict verdict = Verdict::undecided;
  /// Present when the verdict is `fail`.
  std::optional<Finding> finding;
  /// Why the case did not run, when that is what left it undecided.
  std::string obstacle;
  /// Why only part of it ran, when that is what did. Other cases may still decide the matter.
  std::string shortfall;
  /// The results for which the oracle allows almost anything, or of which it judged nothing.
  std::set<std::string> undecided_results;
  /// Whether the simulator lacks something that the code has, so that no other case would run.
  bool is_unsupported = false;
  /// Whether it passed with no element to judge.
  bool is_empty = false;
  /// Whether only some blocks ran, or only windows of the results were judged.
  bool is_sample = false;
  Evidence evidence;

  static Outcome failed(Finding finding) { return {Verdict::fail, std::move(finding)}; }
  /// What merge() can start from.
  static Outcome of_nothing() { return {.verdict = Verdict::pass, .is_empty = true}; }

  /// Takes in another part of the same case. The worst part decides, and the first of those.
  void merge(Outcome part);
};

/// How many cases went each way.
struct Tally {
  int64_t passed = 0;
  int64_t failed = 0;
  int64_t undecided = 0;
  /// Those among the passed that had no element to judge.
  int64_t empty = 0;
  /// In the largest buffer of each case, summed. Only a check counts them.
  int64_t elements = 0;
  /// As Evidence has it, over the passed.
  double budget_used = 0;

  int64_t total() const { return passed + failed + undecided; }
  /// Passes on empty results count only where nothing else was left undecided.
  bool has_passed() const { return passed > (undecided > 0 ? empty : 0); }
  void add(const Outcome& outcome);
  Tally& operator+=(const Tally& other);
  bool operator==(const Tally&) const = default;
};

}  // namespace assay
