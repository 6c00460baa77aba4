// Lanes that have parted meet again soonest if those at the lowest rank always run first.

#include "core/base/error.h"
#include "core/sim/ptx/passes.h"

namespace assay::ptx {
namespace {

using Edges = std::vector<std::vector<int>>;

void resolve_labels(Routine& routine) {
  std::map<int, int> places;
  std::vector<Op> ops;
  for (Op& op : routine.ops) {
    if (const auto* mark = std::get_if<Mark>(&op.operation); mark && mark->label) {
      places[*mark->label] = static_cast<int>(ops.size());
    } else {
      ops.push_back(std::move(op));
    }
  }
  routine.ops = std::move(ops);
  for (Op& op : routine.ops) {
    auto* branch = std::get_if<Branch>(&op.operation);
    if (!branch) continue;
    for (int& target : branch->targets) routine.ops[target = places.at(target)].is_join = true;
  }
}

/// For each op, the heads of the loops around it, outermost first. All are positions in the order.
Edges loops_around(const Edges& predecessors) {
  constexpr size_t kDeepestLoop = 64;
  Edges loops(predecessors.size());
  for (int head = 0; head < std::ssize(predecessors); ++head) {
    std::vector<int> pending = predecessors[head];
    while (!pending.empty()) {
      const int member = pending.back();
      pending.pop_back();
      if (member < head || (!loops[member].empty() && loops[member].back() == head)) continue;
      if (loops[member].size() == kDeepestLoop)
        throw Unavailable("sim does not support over {} loops within one another", kDeepestLoop);
      loops[member].push_back(head);
      std::ranges::copy(predecessors[member], std::back_inserter(pending));
    }
  }
  return loops;
}

}  // namespace

std::vector<int> successors_of(const Routine& routine, int index) {
  const Op& op = routine.ops[index];
  if (const auto* branch = std::get_if<Branch>(&op.operation)) {
    std::vector<int> next = branch->targets;
    if (op.guard) next.push_back(index + 1);
    std::ranges::sort(next);
    return next;
  }
  const bool is_last = std::holds_alternative<Return>(op.operation) ||
                       std::holds_alternative<Exit>(op.operation) ||
                       std::holds_alternative<Trap>(op.operation);
  return is_last ? std::vector<int>{} : std::vector{index + 1};
}

std::vector<int> reached_from(const Routine& routine, int start) {
  std::vector<int> order;
  std::vector<bool> is_seen(routine.ops.size());
  std::vector<std::pair<int, std::vector<int>>> path{{start, successors_of(routine, start)}};
  is_seen[start] = true;
  while (!path.empty()) {
    auto& [index, left] = path.back();
    if (left.empty()) {
      order.push_back(index);
      path.pop_back();
      continue;
    }
    const int next = left.back();
    left.pop_back();
    if (!is_seen[next]) path.emplace_back(next, successors_of(routine, next));
    is_seen[next] = true;
  }
  std::ranges::reverse(order);
  return order;
}

void link_control_flow(Routine& routine) {
  resolve_labels(routine);
  const std::vector<int> order = reached_from(routine, 0);
  std::vector<int> position(routine.ops.size());
  for (int at = 0; at < std::ssize(order); ++at) position[order[at]] = at;
  Edges predecessors(order.size());
  for (const int index : order) {
    for (const int next : successors_of(routine, index))
      predecessors[position[next]].push_back(position[index]);
  }

  Edges keys = loops_around(predecessors);
  for (int at = 0; at < std::ssize(order); ++at) {
    Op& op = routine.ops[order[at]];
    op.is_loop_head = std::ranges::any_of(predecessors[at], [&](int from) { return from >= at; });
    op.is_join = op.is_join || op.is_loop_head;
    if (keys[at].empty()) continue;
    op.nest = keys[at].front() + 1;
    op.may_leave_loop = std::ranges::any_of(successors_of(routine, order[at]), [&](int next) {
      return std::ranges::count(keys[position[next]], keys[at].back()) == 0;
    });
  }
  for (int at = 0; at < std::ssize(order); ++at) keys[at].push_back(at);
  std::ranges::sort(keys);
  for (int rank = 0; rank < std::ssize(keys); ++rank)
    routine.ops[order[keys[rank].back()]].rank = rank;
}

std::optional<Choice> choice_at(const Routine& routine, int index) {
  constexpr int kMostOps = 1024;
  Choice choice{};
  // By rank, the ops that some path has come to.
  std::map<int, int> heads{{routine.ops[index].rank, index}};
  for (int count = 0; count == 0 || heads.size() > 1; ++count) {
    const int at = heads.extract(heads.begin()).mapped();
    const Op& op = routine.ops[at];
    const bool is_plain = std::holds_alternative<Compute>(op.operation) ||
                          (std::holds_alternative<Branch>(op.operation) && op.sources.empty());
    if (!is_plain || op.touches_product || count == kMostOps) return std::nullopt;
    std::ranges::copy(op.results, std::back_inserter(choice.results));
    for (const int next : successors_of(routine, at)) {
      if (routine.ops[next].rank <= op.rank) return std::nullopt;
      heads.emplace(routine.ops[next].rank, next);
    }
  }
  choice.end = heads.begin()->second;
  return choice;
}

bool leads_to(const Routine& routine, int from, int to) {
  return std::ranges::count(reached_from(routine, from), to) > 0;
}

std::vector<bool> reachable(const std::vector<std::vector<int>>& links, std::vector<int> pending) {
  std::vector<bool> is_reached(links.size());
  while (!pending.empty()) {
    const int next = pending.back();
    pending.pop_back();
    if (next < 0 || is_reached[next]) continue;
    is_reached[next] = true;
    pending.insert(pending.end(), links[next].begin(), links[next].end());
  }
  return is_reached;
}

}  // namespace assay::ptx
