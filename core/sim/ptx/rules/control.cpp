// Branches, calls and endings.

#include "core/base/integer.h"
#include "core/sim/ptx/reader.h"

namespace assay::ptx {
namespace {

Symbol label_named(Reader& r, const Operand& operand) {
  const Symbol symbol = r.symbol(operand);
  if (symbol.kind != Symbol::label) r.fail(operand.text + " is not a label");
  return symbol;
}

void branch(Reader& r) {
  r.take("uni");
  r.expect_operands(1);
  r.emit(Branch{{label_named(r, r.operand(0)).index}});
}

void branch_by_index(Reader& r) {
  r.take("uni");
  r.support(r.take("idx"));
  r.expect_operands(2);
  Branch branch;
  for (const std::string& target : label_named(r, r.operand(1)).table->targets)
    branch.targets.push_back(label_named(r, {Operand::name, target}).index);
  if (branch.targets.empty()) r.fail(r.operand(1).text + " is not a list of targets");
  r.emit(branch, {}, {r.source(0, kB32)});
}

/// The registers that hold a call's arguments or its results.
std::vector<Ref> rows_of(Reader& r, const Operand& list, bool are_results) {
  std::vector<Ref> rows;
  for (const Operand& item : list.items) {
    if (item.kind != Operand::name && !are_results) {
      rows.push_back(r.source(item, kB64));
      continue;
    }
    const Symbol symbol = r.symbol(item);
    if (symbol.kind > Symbol::parameter || (are_results && symbol.index < 0))
      r.fail(item.text + " is neither a register nor a parameter");
    for (Ref row = 0; row < std::max<int64_t>(ceil_div(symbol.bytes, 8), 1); ++row)
      rows.push_back(symbol.index + row);
  }
  return rows;
}

void call(Reader& r) {
  r.take("uni");
  const size_t at = r.operand(0).kind == Operand::list ? 1 : 0;
  const std::vector<Ref> results = at == 1 ? rows_of(r, r.operand(0), true) : std::vector<Ref>{};
  const Operand& callee = r.operand(at);
  // The two that the driver provides for printf and assert.
  if (callee.text == "vprintf") {
    for (const Ref result : results) r.compute(result, identity(), {r.constant(0)});
  } else if (callee.text == "__assertfail") {
    r.emit(Trap{"fails an assertion"});
  } else {
    std::vector<Ref> sources{r.source(callee, kB64)};
    if (at + 1 < r.operand_count())
      std::ranges::copy(rows_of(r, r.operand(at + 1), false), std::back_inserter(sources));
    r.emit(Call{}, results, sources);
  }
}

template <class Ending>
void end(Reader& r) {
  r.take("uni");
  r.expect_operands(0);
  r.emit(Ending{});
}

void trap(Reader& r) {
  r.expect_operands(0);
  r.emit(Trap{"traps"});
}

void pause(Reader& r) {
  r.take_type();
  r.expect_operands(1);
}

// No launch here overlaps another.
void await_earlier_grids(Reader& r) { r.require_one_of({"wait", "launch_dependents"}); }

}  // namespace

const Rules& control_rules() {
  static const Rules rules{{"bra", branch},      {"brx", branch_by_index},
                           {"call", call},       {"ret", end<Return>},
                           {"exit", end<Exit>},  {"trap", trap},
                           {"nanosleep", pause}, {"griddepcontrol", await_earlier_grids}};
  return rules;
}

}  // namespace assay::ptx
