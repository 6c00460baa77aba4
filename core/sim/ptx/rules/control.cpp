// Branches, calls and endings.

#include "core/base/util/integer.h"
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

/// The type that a literal has as this argument. Only a float's bits depend on that.
Type literal_type(const Reader& r, const Operand& literal, const Operand& callee, size_t index) {
  if (literal.kind == Operand::integer) return kB64;
  const auto function = r.module().functions.find(callee.text);
  if (function == r.module().functions.end())
    r.fail_lacking("a floating-point literal as the argument of an indirect call");
  const std::vector<Variable>& parameters = function->second.parameters;
  if (index >= parameters.size()) r.fail(callee.text + " has fewer parameters");
  return parameters[index].type.value_or(kB64);
}

/// Adds the registers that hold an argument or a result.
void add_rows(const Symbol& symbol, std::vector<Ref>& rows) {
  for (Ref row = 0; row < std::max<int64_t>(ceil_div(symbol.bytes, 8), 1); ++row)
    rows.push_back(symbol.word(row));
}

std::vector<Ref> results_of(Reader& r, const Operand& list) {
  std::vector<Ref> rows;
  for (const Operand& item : list.items) {
    if (item.text == "_") r.fail_lacking("a call whose result is thrown away");
    const Symbol symbol = r.symbol(item);
    if (symbol.kind > Symbol::parameter || symbol.index < 0)
      r.fail(item.text + " is neither a register nor a parameter");
    add_rows(symbol, rows);
  }
  return rows;
}

void add_arguments(Reader& r, const Operand& callee, const Operand& list, std::vector<Ref>& rows) {
  for (size_t index = 0; index < list.items.size(); ++index) {
    const Operand& item = list.items[index];
    if (item.kind == Operand::list) r.fail_lacking("a vector as the argument of a call");
    if (item.kind != Operand::name) {
      rows.push_back(r.source(item, literal_type(r, item, callee, index)));
    } else if (const std::optional<Ref> special = read_special(r, item.text)) {
      rows.push_back(*special);
    } else if (const Symbol symbol = r.symbol(item); symbol.kind == Symbol::parameter) {
      add_rows(symbol, rows);
    } else {
      rows.push_back(r.source(item, r.is_predicate(item) ? kPredicate : Type{.bits = 8}));
    }
  }
}

void call(Reader& r) {
  r.take("uni");
  const size_t at = r.operand(0).kind == Operand::list ? 1 : 0;
  const std::vector<Ref> results = at == 1 ? results_of(r, r.operand(0)) : std::vector<Ref>{};
  const Operand& callee = r.operand(at);
  // The two that the driver provides, for printf and assert.
  const bool prints = callee.text == "vprintf";
  const bool fails = callee.text == "__assertfail";
  std::vector<Ref> sources;
  if (!prints && !fails) sources.push_back(r.source(callee, kB64));
  if (at + 1 < r.operand_count()) add_arguments(r, callee, r.operand(at + 1), sources);
  if (prints) {
    if (sources.size() != 2) r.fail("vprintf takes two addresses");
    r.emit(Print{}, results, sources);
  } else if (fails) {
    sources.resize(std::min<size_t>(sources.size(), 1));
    r.emit(Trap{}, {}, sources);
  } else {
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
  r.emit(Trap{});
}

void pause(Reader& r) {
  r.take_type();
  r.expect_operands(1);
  r.emit(Sleep{}, {}, {r.source(0, kB32)});
}

// The runtime takes a dependent launch to start with this one, wherever this one triggers it.
void await_earlier_grids(Reader& r) {
  if (r.require_one_of({"wait", "launch_dependents"}) == 0) r.emit(AwaitEarlierLaunch{});
}

}  // namespace

const Rules& control_rules() {
  static const Rules rules{{"bra", branch},      {"brx", branch_by_index},
                           {"call", call},       {"ret", end<Return>},
                           {"exit", end<Exit>},  {"trap", trap},
                           {"nanosleep", pause}, {"griddepcontrol", await_earlier_grids}};
  return rules;
}

}  // namespace assay::ptx
