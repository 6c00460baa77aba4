// A test of an mbarrier may fail for a long time after its phase could have ended. That matters
// only to a thread that can give up, so the others are spared the tries.

#include <map>
#include <set>

#include "core/sim/ptx/passes.h"

namespace assay::ptx {
namespace {

/// So many failures of `test_wait` take about 0.1 ms on an H100.
constexpr int kMostFailures = 4096;
/// `try_wait` sleeps for about 4 µs, so it takes only so many to last as long.
constexpr int kMostSleeps = 32;

bool is_test(const Op& op) {
  const auto* use = std::get_if<UseMbarrier>(&op.operation);
  return use != nullptr && use->kind == UseMbarrier::test;
}

/// Whether it could depend on a wait. To count its tries, watch a flag and report a timeout, a
/// thread needs no more than a volatile load, and global and local memory.
bool carries_on(const Op& op) {
  const auto is = [&]<class... Kinds>() {
    return (std::holds_alternative<Kinds>(op.operation) || ...);
  };
  if (const auto* load = std::get_if<Load>(&op.operation))
    return !load->is_volatile && load->space.value_or(Space::shared) == Space::shared;
  if (const Reach* reach = reach_of(op)) return reach->space == Space::shared;
  return is.operator()<StartProduct, StartCopy, StartBulkCopy, StartStore, UseMbarrier>() &&
         !is_test(op);
}

/// The most that a thread may do while all its tests fail.
enum class Outcome : uint8_t { waits, stops, carries_on };

/// Follows the paths from one test on which every test fails, by propagating constants.
class FailingPaths {
 public:
  FailingPaths(const Code& code, const Routine& routine) : code_(code), routine_(routine) {}

  Outcome follow(int test) && {
    Outcome outcome = Outcome::waits;
    enter(test, {});
    while (!pending_.empty()) {
      const int index = pending_.extract(pending_.begin()).value();
      const Op& op = routine_.ops[index];
      Values values = known_.at(index);
      const std::optional<bool> runs = is_run(op, values);
      if (runs != true) enter(index + 1, values);
      if (runs == false) continue;
      if (carries_on(op)) return Outcome::carries_on;
      const auto* branch = std::get_if<Branch>(&op.operation);
      const std::vector<int> next = branch ? branch->targets : successors_of(routine_, index);
      if (next.empty()) outcome = Outcome::stops;
      apply(op, values);
      for (const int successor : next) enter(successor, values);
    }
    return outcome;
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
    if (is_test(op)) return 0;
    const auto* compute = std::get_if<Compute>(&op.operation);
    if (compute == nullptr) return std::nullopt;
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

  void apply(const Op& op, Values& values) const {
    const std::optional<Cell> result = result_of(op, values);
    for (const Ref ref : op.results) values.erase(ref);
    if (result) values[op.results[0]] = *result;
  }

  /// An op keeps only the values that it has on all paths to it.
  void enter(int index, const Values& values) {
    const auto [at, is_new] = known_.try_emplace(index, values);
    const auto differs = [&](const auto& own) { return value_of(own.first, values) != own.second; };
    if (is_new || std::erase_if(at->second, differs) > 0) pending_.insert(index);
  }

  const Code& code_;
  const Routine& routine_;
  /// By op.
  std::map<int, Values> known_;
  std::set<int> pending_;
};

}  // namespace

void set_failures_of_tests(const Code& code, Routine& routine) {
  for (int index = 0; index < std::ssize(routine.ops); ++index) {
    if (!is_test(routine.ops[index])) continue;
    const Outcome outcome = FailingPaths(code, routine).follow(index);
    if (outcome == Outcome::waits) continue;
    auto& test = std::get<UseMbarrier>(routine.ops[index].operation);
    // A watchdog that stops its thread is right if it waits for long enough.
    test.failures = outcome == Outcome::stops && test.sleeps ? kMostSleeps : kMostFailures;
  }
}

}  // namespace assay::ptx
