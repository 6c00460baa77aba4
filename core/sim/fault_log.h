#pragma once

#include <set>
#include <tuple>
#include <utility>

#include "core/sim/fault.h"
#include "core/sim/timeline.h"

namespace assay::sim {

/// Lets a launch go on after the faults that it can survive, and keeps the first at each place.
class FaultLog {
 public:
  /// Unless this is set, a fault ends the launch.
  bool goes_on = false;

  /// `fail` throws the Fault. It is not called again for the same kind at the same pair of sites.
  template <class Fail>
  void report(FindingKind kind, Site one, Site other, const Fail& fail) {
    if (has(kind, one, other)) return;
    try {
      fail();
    } catch (const Fault& fault) {
      if (!goes_on) throw;
      seen_.insert(new_places_.emplace_back(place_of(kind, one, other)));
      faults_.push_back(fault);
    }
  }
  void add(Fault fault) { faults_.push_back(std::move(fault)); }
  bool has(FindingKind kind, Site one, Site other) const {
    return goes_on && seen_.contains(place_of(kind, one, other));
  }

  const std::vector<Fault>& pending() const { return faults_; }
  /// Gives the faults since the last call.
  std::vector<Fault> take() {
    new_places_.clear();
    return std::exchange(faults_, {});
  }
  /// Forgets those, for a launch that starts again.
  void discard() {
    for (const Place& place : new_places_) seen_.erase(place);
    take();
  }

 private:
  using Place = std::tuple<FindingKind, Site, Site>;

  static Place place_of(FindingKind kind, Site one, Site other) {
    return {kind, std::min(one, other), std::max(one, other)};
  }

  std::set<Place> seen_;
  std::vector<Place> new_places_;
  std::vector<Fault> faults_;
};

}  // namespace assay::sim
