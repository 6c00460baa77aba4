#pragma once

#include <set>

#include "core/base/finding.h"
#include "properties/cases/case_source.h"

namespace assay {

/// What a subject's cases have really covered on one device.
struct Reach {
  struct Span {
    int64_t least = INT64_MAX;
    int64_t greatest = -1;
  };
  using Value = std::pair<std::string, int64_t>;

  /// For each size: the values that ran, and those among them at which the results were judged.
  Named<Span> ran;
  Named<Span> judged;
  /// Each value of a size that ran, and each setting of the knobs. They are kept only on request,
  /// as a long run of many subjects has too many.
  std::set<Value> size_values;
  std::set<Knobs> settings;
  std::set<Value> knob_values;

  /// The drawn cases that had something to judge.
  int64_t drawn = 0;
  /// How many of those left each result undecided. The empty name stands for all the results.
  Named<int64_t> undecided;
  /// How many were undecided for each reason.
  Named<int64_t> reasons;
  /// The cases that were decided only once their values had been made plainer.
  int64_t steered = 0;
  /// The cases of which only a sample ran or was judged.
  int64_t samples = 0;
  /// Whether some case passed only as max and min ignore NaN, or only as they propagate it.
  bool ignores_nan = false;
  bool propagates_nan = false;

  /// Records the sizes and knobs of a case, if it ran.
  void note_run(const Case& test, const Outcome& outcome, bool keeps_values);
  /// Counts a drawn case towards the majority that a pass needs.
  void count(const Outcome& outcome);

  Reach& operator+=(const Reach& other);

  /// For worker::Channel.
  auto members() {
    return std::tie(ran, judged, size_values, settings, knob_values, drawn, undecided, reasons,
                    steered, samples, ignores_nan, propagates_nan);
  }
};

/// Why an outcome is undecided, as a clause: "the oracle allows almost any dst".
std::string reason_for(const Outcome& outcome);

/// Why these cases do not earn a pass, if no more of them were decided than not for some result.
std::optional<std::string> find_lost_majority(const Reach& reach);

/// "1 <= cols <= 4096, rows = 8"
std::string format_spans(const Named<Reach::Span>& spans);

}  // namespace assay
