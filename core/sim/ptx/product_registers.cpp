// What other instructions do to the registers of a `wgmma`.

#include <map>
#include <set>

#include "core/sim/ptx/passes.h"

namespace assay::ptx {
namespace {

using Edges = std::vector<std::vector<int>>;

bool is_order(const Op& op, OrderProducts::Kind kind) {
  const auto* order = std::get_if<OrderProducts>(&op.operation);
  return order != nullptr && order->kind == kind;
}

bool is_product(const Op& op) { return std::holds_alternative<StartProduct>(op.operation); }

bool only_copies(const Op& op) {
  const auto* compute = std::get_if<Compute>(&op.operation);
  return compute != nullptr && compute->spread == Spread::copy;
}

/// Whether no compiler can have moved it down past a fence.
bool keeps_its_place(const Op& op) {
  const auto* load = std::get_if<Load>(&op.operation);
  return load != nullptr && !load->is_noncoherent && load->space != Space::constant;
}

/// A compiler may move arithmetic from before a fence to after it, and the source is right all the
/// same. So an op counts only if it depends on what a load or a wait has given since the last
/// fence.
class TouchFinder {
 public:
  explicit TouchFinder(const Routine& routine)
      : routine_(routine), since_fence_(routine.ops.size()), since_drain_(routine.ops.size()) {
    Edges successors(routine.ops.size());
    std::vector<int> waits;
    for (const int index : reached_from(routine, 0)) {
      const Op& op = routine.ops[index];
      const bool is_wait = is_order(op, OrderProducts::wait);
      const bool is_drain = is_wait && std::get<OrderProducts>(op.operation).pending == 0;
      if (is_wait) waits.push_back(index);
      for (const int next : successors_of(routine, index)) {
        if (!is_drain) since_drain_[next].push_back(index);
        if (is_order(op, OrderProducts::fence)) continue;
        successors[index].push_back(next);
        since_fence_[next].push_back(index);
      }
    }
    follows_wait_ = reachable(successors, waits);
  }

  /// The ops that use the product's registers, on some path to it that has no fence.
  std::vector<int> touches_of(int product) const {
    const Operands operands = operands_of(product);
    const std::vector<bool> is_late = late_registers(operands);
    std::vector<int> touches;
    for (const auto& [index, own] : operands) {
      const Op& op = routine_.ops[index];
      if (is_product(op) || only_copies(op)) continue;
      const bool writes = std::ranges::any_of(
          op.results, [&](Ref ref) { return own.contains(ref) && is_late[ref]; });
      const bool reads = std::ranges::any_of(
          op.sources, [&](Ref ref) { return own.contains(ref) && is_late[ref]; });
      if (writes || (reads && follows_wait_[index])) touches.push_back(index);
    }
    return touches;
  }

 private:
  /// By op, the registers whose values just after it reach a product, as they are or by moves.
  using Operands = std::map<int, std::set<Ref>>;

  Operands operands_of(int product) const {
    Operands operands;
    std::set<int> pending;
    const auto pass_back = [&](int index, std::set<Ref> own) {
      std::erase_if(own, [](Ref ref) { return ref < 0; });
      for (const int earlier : since_fence_[index]) {
        const auto [at, is_new] = operands.try_emplace(earlier);
        const size_t count = at->second.size();
        at->second.insert(own.begin(), own.end());
        if (is_new || at->second.size() != count) pending.insert(earlier);
      }
    };
    const Op& last = routine_.ops[product];
    const bool has_left = std::get<StartProduct>(last.operation).has_left_in_registers;
    pass_back(product, {last.sources.begin() + StartProduct::kFirstOfLeft + (has_left ? 0 : 1),
                        last.sources.end()});
    while (!pending.empty()) {
      const int index = pending.extract(std::prev(pending.end())).value();
      const Op& op = routine_.ops[index];
      std::set<Ref> own = operands.at(index);
      const bool is_moved = only_copies(op) && own.contains(op.results[0]);
      for (const Ref result : op.results) {
        if (!op.guard && !is_product(op)) own.erase(result);
      }
      if (is_moved) own.insert(op.sources.begin(), op.sources.end());
      pass_back(index, std::move(own));
    }
    return operands;
  }

  /// Those that these ops cannot have computed before the last fence.
  std::vector<bool> late_registers(const Operands& operands) const {
    Edges feeds(routine_.registers.size());
    std::vector<Ref> late;
    std::vector<int> waits;
    for (const auto& [index, own] : operands) {
      const Op& op = routine_.ops[index];
      if (is_order(op, OrderProducts::wait)) waits.push_back(index);
      if (keeps_its_place(op)) std::ranges::copy(op.results, std::back_inserter(late));
      for (const Ref source : op.sources) {
        if (source >= 0 && !is_product(op))
          std::ranges::copy(op.results, std::back_inserter(feeds[source]));
      }
    }
    const std::vector<bool> may_be_running = reachable(since_drain_, waits);
    for (size_t index = 0; index < routine_.ops.size(); ++index) {
      if (const Op& op = routine_.ops[index]; may_be_running[index] && is_product(op))
        std::ranges::copy(op.results, std::back_inserter(late));
    }
    return reachable(feeds, late);
  }

  const Routine& routine_;
  /// By op, its predecessors: other than fences, and other than waits for all products.
  Edges since_fence_;
  Edges since_drain_;
  /// By op, whether a wait leads to it with no fence between.
  std::vector<bool> follows_wait_;
};

}  // namespace

void serialize_uncommitted_sums(Routine& routine) {
  for (auto at = routine.ops.begin(); at != routine.ops.end(); ++at) {
    auto* start = std::get_if<StartProduct>(&at->operation);
    if (start == nullptr) continue;
    const auto next = std::ranges::find_if(at + 1, routine.ops.end(), [&](const Op& op) {
      return is_order(op, OrderProducts::commit) ||
             (!is_product(op) && !only_copies(op) &&
              std::ranges::count(op.sources, at->results[0]) > 0);
    });
    if (next != routine.ops.end() && !is_order(*next, OrderProducts::commit))
      start->is_serialized = true;
  }
}

void find_unfenced_touches(Routine& routine) {
  if (std::ranges::none_of(routine.ops, is_product)) return;
  const TouchFinder finder(routine);
  for (int index = 0; index < std::ssize(routine.ops); ++index) {
    auto* start = std::get_if<StartProduct>(&routine.ops[index].operation);
    if (start == nullptr || start->is_serialized) continue;
    start->touches = finder.touches_of(index);
    for (const int touch : start->touches) routine.ops[touch].touches_product = true;
  }
}

}  // namespace assay::ptx
