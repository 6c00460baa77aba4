// A test of an mbarrier may fail for a long time after its phase could have ended. That matters
// only to a thread that can give up, so the others are spared the tries.

#include <map>
#include <set>

#include "core/sim/ptx/passes.h"

namespace assay::ptx {
namespace {

/// Follows the paths from a test on which it never holds, by propagating constants.
class FailingPaths {
 public:
  FailingPaths(const Code& code, const Routine& routine, int test)
      : code_(code), routine_(routine), test_(test) {}

  /// Whether any of them leaves the function.
  bool has_exit() && {
    enter(test_, {});
    while (!pending_.empty()) {
      const int index = pending_.extract(pending_.begin()).value();
      const Op& op = routine_.ops[index];
      Values values = known_.at(index);
      const std::optional<bool> runs = is_run(op, values);
      if (runs != true) enter(index + 1, values);
      if (runs == false) continue;
      const auto* branch = std::get_if<Branch>(&op.operation);
      const std::vector<int> next = branch ? branch->targets : successors_of(routine_, index);
      if (next.empty()) return true;
      const std::optional<Cell> result = index == test_ ? 0 : result_of(op, values);
      for (const Ref ref : op.results) values.erase(ref);
      if (result) values[op.results[0]] = *result;
      for (const int successor : next) enter(successor, values);
    }
    return false;
  }

 private:
  using Values = std::map<Ref, Cell>;

  std::optional<Cell> value_of(Ref ref, const Values& values) const {
    if (values.contains(ref)) return values.at(ref);
    const bool is_argument = std::ranges::count(code_.routines.front().parameters, ref) > 0;
    return ref < 0 && !is_argument ? std::optional(code_.constants[~ref]) : std::nullopt;
  }

  std::optional<bool> is_run(const Op& op, const Values& values) const {
    if (!op.guard) return true;
    const std::optional<Cell> guard = value_of(*op.guard, values);
    return guard ? std::optional(((*guard & 1) != 0) != op.is_guard_negated) : std::nullopt;
  }

  std::optional<Cell> result_of(const Op& op, const Values& values) const {
    const auto* compute = std::get_if<Compute>(&op.operation);
    if (compute == nullptr) return std::nullopt;
    // Only what follows from the test is of interest, and a kernel has many other constants.
    if (std::ranges::none_of(op.sources, [&](Ref ref) { return values.contains(ref); }))
      return std::nullopt;
    std::array<Row, 4> rows;
    Inputs in{.lanes = sim::kAllLanes};
    for (size_t i = 0; i < op.sources.size(); ++i) {
      const std::optional<Cell> source = value_of(op.sources[i], values);
      if (!source) return std::nullopt;
      rows.at(i) = Row::of(*source);
      in.rows.at(i) = &rows.at(i);
    }
    return compute->formula(in)[0] & Type{.bits = routine_.registers[op.results[0]]}.mask();
  }

  /// An op keeps only the values that it has on all paths to it.
  void enter(int index, const Values& values) {
    const auto [at, is_new] = known_.try_emplace(index, values);
    const auto differs = [&](const auto& own) { return value_of(own.first, values) != own.second; };
    if (is_new || std::erase_if(at->second, differs) > 0) pending_.insert(index);
  }

  const Code& code_;
  const Routine& routine_;
  int test_;
  /// By op.
  std::map<int, Values> known_;
  std::set<int> pending_;
};

}  // namespace

void mark_tests_that_may_give_up(const Code& code, Routine& routine) {
  for (int index = 0; index < std::ssize(routine.ops); ++index) {
    auto* use = std::get_if<UseMbarrier>(&routine.ops[index].operation);
    if (use != nullptr && use->kind == UseMbarrier::test)
      use->may_give_up = FailingPaths(code, routine, index).has_exit();
  }
}

}  // namespace assay::ptx
