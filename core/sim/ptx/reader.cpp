#include "core/sim/ptx/reader.h"

#include <fmt/format.h>

#include "core/base/util/text.h"

namespace assay::ptx {
namespace {

constexpr std::string_view kComponents = "xyzwrgba";

const Operand* find_unsupported(const std::vector<Operand>& operands) {
  for (const Operand& operand : operands) {
    if (operand.kind == Operand::unsupported) return &operand;
    if (const Operand* inner = find_unsupported(operand.items)) return inner;
  }
  return nullptr;
}

}  // namespace

std::optional<int> component_named(std::string_view suffix) {
  const size_t index = kComponents.find(suffix);
  if (suffix.size() != 1 || index == std::string_view::npos) return std::nullopt;
  return index % 4;
}

Reader::Reader(const Instruction& instruction, Linker& linker, Scopes& scopes, Routine& routine)
    : instruction_(instruction),
      linker_(linker),
      scopes_(scopes),
      routine_(routine),
      modifiers_(instruction.modifiers.begin(), instruction.modifiers.end()) {
  for (size_t index = 0; index < operand_count(); ++index) {
    const Operand& whole = instruction.operands[index];
    if (whole.kind != Operand::name) continue;
    const int count = is_special_vector(whole.text) ? 4 : scopes.components_of(whole.text);
    for (int i = 0; i < count && count > 1; ++i) {
      vectors_.try_emplace(index, Operand{Operand::list})
          .first->second.items.push_back({Operand::name, whole.text + '.' + kComponents[i]});
    }
  }
}

void Reader::require_plain_operands() const {
  if (const Operand* operand = find_unsupported(instruction_.operands)) fail_lacking(operand->text);
}

bool Reader::take(std::string_view modifier) {
  const auto found = std::ranges::find(modifiers_, modifier);
  if (found == modifiers_.end()) return false;
  modifiers_.erase(found);
  return true;
}

std::optional<size_t> Reader::take_one_of(std::initializer_list<std::string_view> modifiers) {
  for (size_t i = 0; i < modifiers.size(); ++i) {
    if (take(modifiers.begin()[i])) return i;
  }
  return std::nullopt;
}

size_t Reader::require_one_of(std::initializer_list<std::string_view> modifiers) {
  const std::optional<size_t> index = take_one_of(modifiers);
  support(index.has_value());
  return *index;
}

std::optional<size_t> Reader::take_first_of(std::initializer_list<std::string_view> modifiers) {
  const auto own = std::ranges::find_first_of(modifiers_, modifiers);
  if (own == modifiers_.end()) return std::nullopt;
  const size_t index = std::ranges::find(modifiers, *own) - modifiers.begin();
  modifiers_.erase(own);
  return index;
}

size_t Reader::require_first_of(std::initializer_list<std::string_view> modifiers) {
  const std::optional<size_t> index = take_first_of(modifiers);
  support(index.has_value());
  return *index;
}

void Reader::discard(std::string_view prefix) {
  std::erase_if(modifiers_,
                [&](std::string_view modifier) { return modifier.starts_with(prefix); });
}

Type Reader::take_type() {
  for (const std::string_view modifier : modifiers_) {
    if (const std::optional<Type> type = Type::named(modifier)) {
      take(modifier);
      return *type;
    }
  }
  support(modifiers_.empty());
  fail("a type is missing");
}

bool Reader::has_float_type() const {
  return std::ranges::any_of(modifiers_, [](std::string_view modifier) {
    return Type::named(modifier).value_or(kB32).is_float() || modifier == "f32x2";
  });
}

void Reader::expect_operands(size_t count) const {
  support(modifiers_.empty());
  if (operand_count() != count)
    fail(fmt::format("it takes {}, not {}", count_of(static_cast<int64_t>(count), "operand"),
                     operand_count()));
}

const Operand& Reader::operand(size_t index) const {
  if (index >= operand_count()) fail("an operand is missing");
  return vectors_.contains(index) ? vectors_.at(index) : instruction_.operands[index];
}

Symbol Reader::symbol(const Operand& operand) {
  if (operand.text.empty()) fail("expected a name");
  const size_t dot = operand.text.find('.');
  std::optional<Symbol> found = scopes_.find(operand.text.substr(0, dot));
  if (!found) fail(operand.text + " is not declared");
  if (dot == std::string::npos) {
    if (found->components > 1) fail_lacking("a whole vector register in a list or an address");
    return *found;
  }
  const std::optional<int> component = component_named(operand.text.substr(dot + 1));
  if (!component || found->kind != Symbol::reg || found->components == 1 ||
      *component >= found->components)
    fail_lacking("the operand " + operand.text);
  return {Symbol::reg, found->index + *component};
}

int Reader::width_of(const Operand& operand) {
  const Symbol found = symbol(operand);
  return found.kind == Symbol::reg ? routine_.registers[found.index] : 0;
}

Ref Reader::checked_register(const Operand& operand, const Symbol& found, Type type) const {
  if (found.kind != Symbol::reg) fail(operand.text + " is not a register");
  const int bits = routine_.registers[found.index];
  if ((bits == 1) != (type == kPredicate))
    fail(fmt::format("{} is {}a predicate", operand.text, bits == 1 ? "" : "not "));
  if (bits < type.bits)
    fail(fmt::format("{} has {} bits, where {} are needed", operand.text, bits, type.bits));
  return found.index;
}

Ref Reader::source(const Operand& operand, Type type) {
  if (operand.kind >= Operand::address) fail("expected a register or a number");
  if (operand.kind != Operand::name) return constant(literal_bits(operand, type));
  if (const std::optional<Ref> special = read_special(*this, operand.text)) return *special;
  const Symbol found = symbol(operand);
  if (found.kind == Symbol::memory || found.kind == Symbol::function)
    return address_of(found, operand.bits);
  if (found.kind == Symbol::parameter) {
    const std::optional<Symbol> memory = scopes_.memory_of(found);
    if (!memory) fail_lacking("the address of a result, or of a call's argument");
    return address_of(*memory, operand.bits);
  }
  const Ref value = checked_register(operand, found, type);
  if (operand.is_negated)
    return compute(temporary(1), dense32<1>([](uint32_t p) { return ~p & 1; }), {value});
  if (operand.bits == 0) return value;
  return compute(temporary(), dense<2>(std::plus<>()), {value, constant(operand.bits)});
}

int64_t Reader::literal(size_t index) const {
  if (operand(index).kind != Operand::integer) fail("expected a number");
  return static_cast<int64_t>(operand(index).bits);
}

void Reader::add_sources(size_t index, size_t count, Type type, std::vector<Ref>& sources) {
  for (const Operand& item : items(index, count)) sources.push_back(source(item, type));
}

Ref Reader::result(const Operand& operand, Type type) {
  if (operand.kind != Operand::name) fail("its result must be a register");
  if (operand.text == "_") return temporary(type.bits);
  return checked_register(operand, symbol(operand), type);
}

std::span<const Operand> Reader::items(size_t index, size_t count) const {
  const Operand& whole = operand(index);
  const std::span<const Operand> all =
      whole.kind == Operand::list ? std::span(whole.items) : std::span(&whole, 1);
  if (all.size() != count) fail(fmt::format("expected a vector of {}, not {}", count, all.size()));
  return all;
}

std::vector<Ref> Reader::result_list(size_t count, Type type) {
  std::vector<Ref> list;
  for (const Operand& item : items(0, count)) list.push_back(result(item, type));
  return list;
}

std::vector<Ref> Reader::results(Type type) {
  const Operand& first = operand(0);
  if (first.kind != Operand::pair) return {result(first, type)};
  return {result(first.items[0], type), result(first.items[1], kPredicate)};
}

Ref Reader::address_of(const Symbol& variable, Cell offset) {
  if (variable.space != Space::local) return linker_.address_of(variable, offset);
  const Ref start = temporary();
  emit(ReadSpecial{ReadSpecial::local_address, variable.index}, {start});
  return offset == 0 ? start : compute(start, dense<2>(std::plus<>()), {start, constant(offset)});
}

void Reader::emit(Operation operation, std::vector<Ref> results, std::vector<Ref> sources) {
  ops_.push_back({std::move(operation), std::move(results), std::move(sources)});
  linker_.count(ops_.back(), instruction_.line);
}

Ref Reader::compute(Ref result, Formula formula, std::vector<Ref> sources, Spread spread) {
  if (formula.is_narrow() && bits_of(result) > 32) formula = widened(formula);
  emit(Compute{std::move(formula), spread}, {result}, std::move(sources));
  return result;
}

void Reader::compute(Formula formula, const std::vector<Type>& types, Spread spread) {
  expect_operands(types.size());
  std::vector<Ref> sources;
  for (size_t i = 1; i < types.size(); ++i) sources.push_back(source(i, types[i]));
  if (types.front().is_pair && spread != Spread::bitwise) spread = Spread::halves;
  compute(result(0, types.front()), std::move(formula), std::move(sources), spread);
}

std::vector<Op> Reader::finish() && {
  support(modifiers_.empty());
  if (ops_.empty()) emit(Mark{});
  if (const std::optional<Operand>& guard = instruction_.guard) {
    const Operation& only = ops_.front().operation;
    const bool can_be_masked = ops_.size() == 1 && (std::holds_alternative<Compute>(only) ||
                                                    std::holds_alternative<Branch>(only) ||
                                                    reach_of(ops_.front()) != nullptr);
    if (!can_be_masked) {
      const int after = scopes_.new_label();
      ops_.insert(ops_.begin(), {Branch{{after}}});
      emit(Mark{after});
    }
    ops_.front().guard = checked_register(*guard, symbol(*guard), kPredicate);
    ops_.front().is_guard_negated = guard->is_negated == can_be_masked;
  }
  ops_.front().is_counted = true;
  const Site site = linker_.site_of(instruction_);
  const bool moves = opcode() == "mov" || opcode() == "selp" || opcode() == "prmt";
  for (Op& op : ops_) {
    op.site = site;
    if (auto* compute = std::get_if<Compute>(&op.operation)) compute->moves = moves;
  }
  return std::move(ops_);
}

void Reader::support(bool holds) const {
  if (!holds) fail_lacking("the instruction " + instruction_.spelling());
}

void Reader::fail_lacking(std::string_view what) const {
  fail_unsupported(linker_.place_of(instruction_), what);
}

void Reader::fail(std::string_view cause) const {
  fail_malformed(linker_.module().file, instruction_.line,
                 fmt::format("in {}, {}", instruction_.spelling(), cause));
}

}  // namespace assay::ptx
