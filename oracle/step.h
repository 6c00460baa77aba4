#pragma once

#include <atomic>
#include <map>
#include <set>

#include "oracle/bounds/arithmetic.h"
#include "oracle/leeway.h"

namespace assay::oracle {

/// Where in a program an error can arise: a value, and then its result or one of its slacks.
using Site = std::pair<uint32_t, uint32_t>;

/// Stands for all roundings to a half, each taken as eager code takes it. They need not cancel: a
/// small addend, for one, is lost from every element.
inline constexpr Site kEagerSite{UINT32_MAX, 0};

/// A rounding has no long tail. So for this many elements or fewer, its worst case is a narrower
/// limit than its noise would give.
inline constexpr int64_t kMostElementsBounded = 8;

/// What an evaluation works out.
struct Pass {
  enum Kind : uint8_t {
    worst_case,  ///< Bounds that hold for every right kernel.
    screening,   ///< The same, but what comes after a jump or a sharp bend may be anything.
    likely,  ///< Narrower than those, in which many roundings count as the root of their number.
    noise,   ///< The values that one kernel might get, were each of its errors random.
    bias,    ///< The values that it might get from the systematic error at one site.
  };
  Kind kind = worst_case;
  uint64_t seed = 0;
  Site biased;
  /// Whether a step that rounds to a grid adds noise, and so is no jump.
  bool dithers = false;
  /// Whether roundings to a half are biases where a step has few elements.
  bool bounds_few = false;
  /// Added to each value's number, so that the sites in a scan's body differ from those around it.
  uint32_t first_id = 0;

  bool gives_bounds() const { return kind <= likely; }
  bool screens() const { return kind == screening || kind == likely; }
  bool is_biased_at(Site site) const { return kind == bias && biased == site; }
  /// For this sample's random numbers at one site.
  uint64_t key_of(Site site) const {
    return (seed << 40) + (uint64_t{site.first} << 8) + site.second;
  }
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
  /// Whether an error may have met a jump, as at a comparison that is in doubt.
  std::atomic<bool> has_jump = false;
  /// Whether there is a step whose errors a pass of noise cannot imitate.
  bool defies_noise = false;
  /// The sites that a pass of noise has gone through, and those of them that it left to the biases.
  std::set<Site> sites;
  std::set<Site> bounded_sites;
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
  /// For a result that took the slow path, in an operation that is continuous or that is not. Past
  /// a jump or a sharp bend an error is not in proportion to its causes, so a pass that screens
  /// gives such a float up. An integer stays a span, which whatever uses it takes for a jump.
  Bounds noting(const Bounds& result, bool can_jump = false) const {
    if (result.is_exact()) return result;
    if (can_jump) seen->has_jump.store(true, std::memory_order_relaxed);
    if (!pass.screens() || !is_float(math.dtype())) return result;
    const Real above = result.high - result.value;
    const Real below = result.value - result.low;
    // A likely radius in a half is a dozen deviations or so. Where even that meets only a gentle
    // curve, the errors that really occur see a straight line.
    if (pass.kind == Pass::likely && leeway.half && !can_jump && result.is_finite() &&
        std::max(above, below) <= 8 * std::min(above, below)) {
      Bounds line = Bounds::around(result.value, std::sqrt(above * below));
      line.reach = result.reach;
      return line;
    }
    const bool is_straight = result.is_finite() && above <= 2 * below && below <= 2 * above;
    return is_straight && !can_jump ? result : Bounds::anything(result.value);
  }
  void note_nan_choice() const { seen->has_nan_choice.store(true, std::memory_order_relaxed); }
};

}  // namespace assay::oracle
