// CUDA code says `volatile` both of a flag, which it means to read while another thread writes it,
// and of data, in the belief that a warp runs in step. What becomes of the value tells them apart.

#include <set>

#include "core/sim/ptx/passes.h"

namespace assay::ptx {
namespace {

/// The registers from which those that `wanted` gives for some op are computed.
class Slice {
 public:
  Slice(const Routine& routine, const std::function<std::vector<Ref>(const Op&)>& wanted) {
    std::vector<std::vector<Ref>> sources(routine.registers.size());
    std::vector<Ref> pending;
    for (const Op& op : routine.ops) {
      std::ranges::copy(wanted(op), std::back_inserter(pending));
      if (reach_of(op)) continue;
      for (const Ref result : op.results)
        std::ranges::copy(op.sources, std::back_inserter(sources[result]));
    }
    has_ = reachable(sources, std::move(pending));
  }

  bool has_result_of(const Op& op) const {
    return std::ranges::any_of(op.results, [&](Ref result) { return has_[result]; });
  }

 private:
  std::vector<bool> has_;
};

using Refs = std::vector<Ref>;

Refs guard_of(const Op& op) { return op.guard ? Refs{*op.guard} : Refs{}; }

/// Where a value goes on out of sight, it may end a loop there.
Refs ends_of_loops(const Routine& routine, const Op& op) {
  if (std::holds_alternative<Return>(op.operation)) return routine.results;
  const auto* store = std::get_if<Store>(&op.operation);
  if (store != nullptr && store->space == Space::local) return op.sources;
  return op.may_leave_loop ? guard_of(op) : Refs{};
}

class Classifier {
 public:
  explicit Classifier(const Routine& routine)
      : ends_loop_(routine, [&](const Op& op) { return ends_of_loops(routine, op); }),
        decides_(routine, guard_of),
        is_used_(routine, [](const Op& op) { return op.sources; }),
        is_stored_(routine,
                   [](const Op& op) {
                     return reach_of(op) ? Refs(op.sources.begin() + 1, op.sources.end()) : Refs{};
                   }),
        is_expected_(routine, [](const Op& op) {
          const auto* atomic = std::get_if<Atomic>(&op.operation);
          return atomic && atomic->kind == Atomic::compare ? Refs{op.sources[1]} : Refs{};
        }) {
    for (const Op& op : routine.ops) {
      if (const auto* compute = std::get_if<Compute>(&op.operation);
          compute && compute->spread == Spread::copy)
        origins_.emplace(op.results[0], origin_of(op.sources[0]));
    }
    for (const Op& op : routine.ops) {
      const auto* load = std::get_if<Load>(&op.operation);
      if (load && load->is_volatile && ends_loop_.has_result_of(op)) polls_.insert(place_of(op));
      const auto* atomic = std::get_if<Atomic>(&op.operation);
      if (!atomic || atomic->kind != Atomic::extremum) continue;
      int& last = last_extrema_.try_emplace(place_of(op), op.rank).first->second;
      last = std::max(last, op.rank);
    }
  }

  void classify(Op& op) const {
    const bool may_wait = decides_.has_result_of(op) || ends_loop_.has_result_of(op);
    if (auto* atomic = std::get_if<Atomic>(&op.operation)) {
      atomic->acquires = atomic->acquires || may_wait || is_used_.has_result_of(op);
      atomic->is_poll = may_wait;
    }
    auto* load = std::get_if<Load>(&op.operation);
    if (!load) return;
    // A compiler copies a loop's first test to before the loop.
    if (load->is_volatile && may_wait && polls_.contains(place_of(op)))
      load->access = Access::atomic_read;
    load->acquires = load->access != Access::read;
    load->is_poll = load->acquires && may_wait;
    if (!is_peek(op)) return;
    load->access = Access::atomic_read;
    load->is_noncoherent = false;
  }

 private:
  /// A base register and an offset.
  using Place = std::pair<Ref, int64_t>;

  Place place_of(const Op& op) const { return {origin_of(op.sources[0]), reach_of(op)->offset}; }

  Ref origin_of(Ref ref) const { return origins_.contains(ref) ? origins_.at(ref) : ref; }

  /// A look at a place before an atomic, which comes out right however stale the look was.
  bool is_peek(const Op& load) const {
    if (is_expected_.has_result_of(load)) return true;
    const auto last = last_extrema_.find(place_of(load));
    return decides_.has_result_of(load) && !is_stored_.has_result_of(load) &&
           last != last_extrema_.end() && last->second > load.rank;
  }

  Slice ends_loop_;
  Slice decides_;
  Slice is_used_;
  Slice is_stored_;
  Slice is_expected_;
  /// For a register that is a copy of another.
  std::map<Ref, Ref> origins_;
  std::set<Place> polls_;
  /// The highest rank of an atomic min or max there.
  std::map<Place, int> last_extrema_;
};

}  // namespace

void classify_reads(Code& code) {
  for (Routine& routine : code.routines) {
    const Classifier classifier(routine);
    for (Op& op : routine.ops) classifier.classify(op);
  }
  const auto acquires = [](const Reach& reach) { return reach.acquires; };
  if (!code.has<Load>(acquires) && !code.has<Atomic>(acquires)) return;
  for (Routine& routine : code.routines) {
    for (Op& op : routine.ops) {
      if (auto* store = std::get_if<Store>(&op.operation); store && store->is_volatile)
        store->access = Access::atomic;
    }
  }
}

}  // namespace assay::ptx
