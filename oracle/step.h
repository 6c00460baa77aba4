#pragma once

#include <atomic>
#include <map>
#include <set>

#include "oracle/bounds/arithmetic.h"
#include "oracle/leeway.h"

namespace assay::oracle {

/// Where in a program an error can arise: a value, and then its result or one of its slacks.
using Site = std::pair<uint32_t, uint32_t>;

/// What an evaluation works out.
struct Pass {
  enum Kind : uint8_t {
    worst_case,  ///< Bounds that hold for every right kernel.
    likely,      ///< Narrower bounds, in which many roundings count as the root of their number.
    noise,       ///< The values that one kernel might get, were each of its errors random.
    bias,        ///< The values that it might get from the systematic error at one site.
  };
  Kind kind = worst_case;
  uint64_t seed = 0;
  Site biased;

  bool gives_bounds() const { return kind <= likely; }
  /// What this many roundings count as.
  double count(double units) const {
    return kind == likely ? std::min(units, 8 + 1.5 * std::sqrt(units)) : units;
  }
};

/// For each rank of each row of an argsort, the index that a kernel gave, if that can be seen.
using Answer = std::vector<std::optional<int64_t>>;

/// What an evaluation has come across so far. Tensors are worked out as they are read, so this is
/// complete only once the outputs have been.
struct Sightings {
  /// Whether a maximum, a minimum or a sort met NaN.
  std::atomic<bool> has_nan_choice = false;
  /// Whether an error met a jump, as at a comparison, or a sharp bend, as at a pole. Past either it
  /// is not in proportion to its causes.
  std::atomic<bool> has_jump = false;
  std::atomic<bool> has_bend = false;
  /// The sites that a pass of noise has gone through.
  std::set<Site> sites;
  /// For each argsort that was given no answer: the right ones, if there are a few.
  std::map<const tensor::Operation*, std::vector<Answer>> open_choices;
};

/// All that the rule for one operation needs to know, besides its operands.
struct Step {
  Arithmetic math;
  Leeway leeway;
  Pass pass;
  uint32_t id = 0;
  std::shared_ptr<Sightings> seen;

  const Contract& contract() const { return math.contract(); }
  /// The unit roundoff of its half, or 0 if it has none.
  double half_unit() const { return leeway.half ? unit_of(*leeway.half) : 0; }
  /// For a result that took the slow path, in an operation that is continuous or that is not.
  Bounds noting(const Bounds& result, bool can_jump = false) const {
    if (result.is_exact()) return result;
    const Real above = result.high - result.value;
    const Real below = result.value - result.low;
    const bool is_straight = result.is_finite() && above <= 2 * below && below <= 2 * above;
    if (can_jump || !is_straight)
      (can_jump ? seen->has_jump : seen->has_bend).store(true, std::memory_order_relaxed);
    return result;
  }
  void note_nan_choice() const { seen->has_nan_choice.store(true, std::memory_order_relaxed); }
};

}  // namespace assay::oracle
