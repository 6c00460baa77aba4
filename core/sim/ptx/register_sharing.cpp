// PTX gives nearly every value a register of its own. With a few that take turns, a warp's
// registers stay in the processor's cache.

#include <map>

#include "core/sim/ptx/passes.h"

namespace assay::ptx {
namespace {

/// A register is short-lived if it is written before anything reads it, and all its uses lie where
/// no branch can come between them. Each lane then goes through them in order.
struct Life {
  int first = -1;
  int last = -1;
  bool is_short = false;
};

/// Calls visit(ref, is_result) for each register that the op names, with the results last.
template <class Visit>
void for_each_register(Op& op, Visit visit) {
  if (op.guard) visit(*op.guard, false);
  for (Ref& source : op.sources) {
    if (source >= 0) visit(source, false);
  }
  for (Ref& result : op.results) visit(result, true);
}

std::vector<Life> lives_in(Routine& routine) {
  std::vector<Life> lives(routine.registers.size());
  int latest_join = 0;
  for (int index = 0; index < std::ssize(routine.ops); ++index) {
    Op& op = routine.ops[index];
    if (op.is_join) latest_join = index;
    for_each_register(op, [&](Ref ref, bool is_result) {
      Life& life = lives[ref];
      if (life.first < 0) life = {.first = index, .is_short = is_result && !op.guard};
      life.last = index;
      // A product goes on using its registers after its op.
      life.is_short = life.is_short && life.first >= latest_join &&
                      !std::holds_alternative<StartProduct>(op.operation);
    });
  }
  for (const std::vector<Ref>* refs : {&routine.parameters, &routine.results}) {
    for (const Ref ref : *refs) {
      if (ref >= 0) lives[ref] = {.first = 0};
    }
  }
  return lives;
}

}  // namespace

void share_registers(Routine& routine) {
  const std::vector<Life> lives = lives_in(routine);
  const std::vector<int> widths = std::exchange(routine.registers, {});
  std::vector<Ref> places(lives.size(), -1);
  for (size_t ref = 0; ref < lives.size(); ++ref) {
    if (lives[ref].first >= 0 && !lives[ref].is_short)
      places[ref] = routine.add_register(widths[ref]);
  }
  std::erase_if(routine.zeroed, [&](Ref ref) { return places[ref] < 0; });
  for (std::vector<Ref>* refs : {&routine.parameters, &routine.results, &routine.zeroed}) {
    for (Ref& ref : *refs) ref = ref < 0 ? ref : places[ref];
  }

  std::map<int, std::vector<Ref>> free_by_width;
  for (int index = 0; index < std::ssize(routine.ops); ++index) {
    std::vector<Ref> ending;
    for_each_register(routine.ops[index], [&](Ref& ref, bool /*is_result*/) {
      Ref& place = places[ref];
      if (place < 0) {
        std::vector<Ref>& free = free_by_width[widths[ref]];
        if (free.empty()) free.push_back(routine.add_register(widths[ref]));
        place = free.back();
        free.pop_back();
      }
      if (lives[ref].is_short && lives[ref].last == index && std::ranges::count(ending, place) == 0)
        ending.push_back(place);
      ref = place;
    });
    for (const Ref place : ending) free_by_width[routine.registers[place]].push_back(place);
  }
}

void list_arithmetic(Routine& routine) {
  routine.arithmetic.resize(routine.ops.size());
  // The last op is a return.
  for (auto index = std::ssize(routine.ops) - 2; index >= 0; --index) {
    const Op& op = routine.ops[index];
    const auto* compute = std::get_if<Compute>(&op.operation);
    if (compute == nullptr || op.guard || op.touches_product) continue;
    Arithmetic& own = routine.arithmetic[index];
    if (!routine.ops[index + 1].is_join) own = routine.arithmetic[index + 1];
    ++own.length;
    own.instructions += op.is_counted ? 1 : 0;
    std::tie(own.call, own.work) = compute->formula.parts();
    own.result = op.results[0];
    own.is_wide = routine.registers[own.result] > 32;
    own.sources.fill(op.sources[0]);
    std::ranges::copy(op.sources, own.sources.begin());
  }
}

}  // namespace assay::ptx
