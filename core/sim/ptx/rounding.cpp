// Racing writes can differ by rounding alone only if floating-point arithmetic made their values.

#include "core/sim/ptx/passes.h"

namespace assay::ptx {
namespace {

/// What crosses a call is out of sight here, and is taken to be rounded.
bool may_round(const Op& op) {
  const auto* compute = std::get_if<Compute>(&op.operation);
  return (compute != nullptr && compute->rounds) || std::holds_alternative<Call>(op.operation) ||
         std::holds_alternative<MultiplyMatrices>(op.operation) ||
         std::holds_alternative<StartProduct>(op.operation);
}

}  // namespace

void mark_rounded_stores(Routine& routine) {
  // One more register stands for all that threads hand on through shared and local memory.
  const auto scratch = static_cast<Ref>(routine.registers.size());
  std::vector<std::vector<Ref>> feeds(scratch + 1);
  std::vector<Ref> pending = routine.parameters;
  for (const Op& op : routine.ops) {
    if (may_round(op)) std::ranges::copy(op.results, std::back_inserter(pending));
    const Reach* reach = reach_of(op);
    const bool uses_scratch = reach != nullptr && reach->space != Space::global;
    if (uses_scratch) std::ranges::copy(op.results, std::back_inserter(feeds[scratch]));
    for (const Ref source : std::span(op.sources).subspan(reach ? 1 : 0)) {
      if (source < 0) continue;
      std::ranges::copy(op.results, std::back_inserter(feeds[source]));
      if (uses_scratch) feeds[source].push_back(scratch);
    }
  }

  const std::vector<bool> is_rounded = reachable(feeds, std::move(pending));
  for (Op& op : routine.ops) {
    if (auto* store = std::get_if<Store>(&op.operation)) {
      store->is_rounded = std::ranges::any_of(std::span(op.sources).subspan(1), [&](Ref source) {
        return source >= 0 && is_rounded[source];
      });
    }
  }
}

}  // namespace assay::ptx
