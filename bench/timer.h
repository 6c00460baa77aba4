#pragma once

#include "bench/stopwatch.h"
#include "core/device/hardware.h"
#include "properties/subjects/subject.h"

namespace assay {

/// The case to time: random data, aligned, at the typical sizes. Those are cut to `max_elements`
/// and fitted to the subject, and pins override everything. Nothing if that leaves no work, or if
/// the subject does not take the pins.
std::optional<Case> timing_case(const Subject& subject, int64_t max_elements, const Pins& pins);

/// As a Measurement has them.
std::vector<std::pair<std::string, int64_t>> sizes_in_order(const OpSignature& op,
                                                            const Case& test);

/// Times subjects on one device, beside a copy ceiling that it measures when it is made.
class Timer {
 public:
  struct Result {
    /// Of the output that the timed runs left.
    Outcome outcome;
    /// Set only if that passed.
    std::optional<Measurement> measurement;
    /// Why any peer was left out, or is to be doubted.
    std::vector<std::string> notes;
    /// Set if the output of the baseline that was passed is wrong.
    std::optional<Finding> baseline_finding;
  };

  Timer(Hardware& device, const Effort& effort, bool with_peers);

  /// A `baseline` takes the peers' place, and runs on the same data. Throws Unavailable if the
  /// device has too little memory, or if a run outlasts its time limit.
  Result measure(const Subject& subject, const Case& test, const Subject* baseline = nullptr) const;

 private:
  Result measure_plan(const Subject& subject, const Case& test, const Plan& plan,
                      const Subject* baseline) const;

  Hardware& device_;
  Effort effort_;
  bool with_peers_;
  double ceiling_gbps_;
};

}  // namespace assay
