#include "core/sim/ptx/symbols.h"

#include <fmt/format.h>

#include <bit>
#include <charconv>
#include <ranges>
#include <utility>

#include "core/base/util/integer.h"
#include "core/base/util/text.h"
#include "core/sim/ptx/shared_layout.h"

namespace assay::ptx {
namespace {

/// Without mangling, or the function that declares it.
std::string short_name(const std::string& symbol) {
  const std::string full = demangled(symbol.substr(0, symbol.find('$')));
  if (full.empty()) return symbol.starts_with("__local_depot") ? "arrays" : symbol;
  const size_t last = full.rfind("::");
  return last == std::string::npos ? full : full.substr(last + 2);
}

}  // namespace

Cell literal_bits(const Operand& number, Type type) {
  if (type == kPredicate) return number.bits != 0 ? 1 : 0;
  if (type == kB32 && number.kind == Operand::f64) type = kF32;
  if (type != kF32 && type != kF64) return number.bits;
  const DType written = number.kind == Operand::f32 ? DType::f32 : DType::f64;
  const Scalar value{number.kind == Operand::integer ? DType::i64 : written, number.bits};
  const DType wanted = type == kF32 ? DType::f32 : DType::f64;
  return value.dtype == wanted ? value.bits : value.cast(wanted).bits;
}

Linker::Linker(const Module& module) : module_(module) {
  for (const Variable& variable : module.variables) {
    variables_.emplace(variable.name, &variable);
    indices_[&variable] = {variable_count_++, constant_count_};
    constant_count_ += variable.space == StateSpace::constant ? 1 : 0;
  }
}

std::optional<Symbol> Linker::find(const std::string& name) {
  if (const auto found = module_.functions.find(name); found != module_.functions.end()) {
    const Function& function = found->second;
    if (!function.body)
      fail_lacking(function.line, fmt::format("a call to {}, which is not in the PTX", name));
    const Cell address = function_address(module_.first_number, function.order);
    if (code_.callees.emplace(address, functions_.size()).second) functions_.push_back(&function);
    return Symbol{.kind = Symbol::function, .address = address};
  }
  const auto variable = variables_.find(name);
  if (variable == variables_.end()) return std::nullopt;
  return place(*variable->second);
}

Symbol Linker::place(const Variable& variable) {
  if (const auto found = placed_.find(&variable); found != placed_.end()) return found->second;
  require_storable(variable);
  const bool is_shared = variable.space == StateSpace::shared;
  const bool is_global = variable.space == StateSpace::global;
  if (!is_shared && (variable.is_extern || (!is_global && variable.space != StateSpace::constant)))
    fail_lacking(variable.line, fmt::format("the declaration of {}", variable.name));

  Symbol symbol{.kind = Symbol::memory, .space = is_shared ? Space::shared : Space::constant};
  if (is_global) symbol.space = Space::global;
  symbol.variable = &variable;
  std::vector<Storage>& others = is_global ? code_.globals : code_.constant_memory;
  std::vector<Storage>& all = is_shared ? code_.shared : others;
  const size_t index = variable.is_extern ? kDynamicSlot : all.size();
  require_slot(index, variable.line);
  spend(variable_bytes_, variable.bytes(), variable.line);
  if (!variable.is_extern)
    all.push_back({.bytes = variable.bytes(), .alignment = variable.least_alignment()});
  Storage& storage = all[index];
  storage.name = short_name(variable.name);
  storage.slot = index;
  const auto own = indices_.find(&variable);
  if (!is_shared)
    storage.number =
        module_.first_number + (own != indices_.end() ? own->second.first : variable_count_++);
  if (symbol.space == Space::constant) {
    storage.slot = own != indices_.end() ? own->second.second : next_constant_slot(variable.line);
    require_slot(storage.slot, variable.line);
    // A module's only constant starts its bank.
    if (std::ranges::count(module_.variables, StateSpace::constant, &Variable::space) == 1)
      storage.alignment = INT64_MAX;
  }
  if (sim::variable_slot(storage.number) >= sim::kFarSlots)
    fail_lacking(variable.line, "so many variables");
  symbol.address = is_global ? sim::far_address(sim::variable_slot(storage.number))
                             : near_address(symbol.space, storage.slot);
  // First, as an initialiser may lead back here.
  placed_.emplace(&variable, symbol);
  std::vector<std::byte> initial = initial_bytes(variable);
  all[index].initial = std::move(initial);
  return symbol;
}

Symbol Linker::place_parameter(std::string name, int64_t bytes, std::vector<Ref> words, int line) {
  const size_t slot = next_constant_slot(line);
  code_.constant_memory.push_back({.name = std::move(name),
                                   .bytes = bytes,
                                   .alignment = INT64_MAX,
                                   .slot = slot,
                                   .words = std::move(words)});
  return {.kind = Symbol::memory,
          .space = Space::constant,
          .address = near_address(Space::constant, slot)};
}

size_t Linker::next_constant_slot(int line) {
  require_slot(constant_count_, line);
  return constant_count_++;
}

void Linker::require_slot(size_t slot, int line) const {
  if (slot >= kNearSlots)
    fail_lacking(line, fmt::format("over {} variables in one space", kNearSlots));
}

std::vector<std::byte> Linker::initial_bytes(const Variable& variable) {
  std::vector<std::byte> bytes;
  for (const Operand& value : variable.initial) {
    Cell bits = literal_bits(value, *variable.type);
    if (value.kind == Operand::name) {
      const std::optional<Symbol> symbol = find(value.text);
      if (!symbol) fail_malformed(module_.file, variable.line, value.text + " is not declared");
      const bool is_near = value.is_generic && symbol->space != Space::global;
      bits = (is_near ? to_generic(symbol->address) : symbol->address) + value.bits;
    }
    bits = (bits & value.mask) >> std::countr_zero(value.mask);
    for (int i = 0; i < variable.type->bytes(); ++i)
      bytes.push_back(static_cast<std::byte>(bits >> (8 * i)));
  }
  if (!bytes.empty()) bytes.resize(variable.bytes());
  return bytes;
}

Ref Linker::constant(Cell value) {
  const auto [found, is_new] = constants_.emplace(value, ~static_cast<Ref>(code_.constants.size()));
  if (is_new) code_.constants.push_back(value);
  return found->second;
}

Ref Linker::argument() {
  code_.constants.push_back(0);
  return ~static_cast<Ref>(code_.constants.size() - 1);
}

Ref Linker::address_of(const Symbol& symbol, Cell offset) {
  if (symbol.kind != Symbol::memory || symbol.space != Space::shared)
    return constant(symbol.address + offset);
  const auto [found, is_new] = shared_addresses_.try_emplace({symbol.variable, offset});
  if (is_new) {
    found->second = argument();
    code_.constants.back() = symbol.address + offset;
  }
  return found->second;
}

void Linker::lay_out_shared_memory() {
  // The variables follow what a GPU sets aside in each block.
  const auto true_address = [](int64_t offset) {
    return (device_limits::kReservedSharedBytes + offset) % (kLargestNear / 2);
  };
  std::set<const Variable*> used;
  for (const auto& [variable, symbol] : placed_) {
    if (symbol.space == Space::shared) used.insert(variable);
  }
  const SharedLayout layout = lay_out_shared(module_, functions_, used);
  code_.static_shared_bytes = layout.static_bytes;

  // Each variable keeps a slot of its own, so that an access past its end is seen. The extern
  // arrays share one, which begins with the first of them.
  int64_t first_extern = layout.static_bytes;
  for (const Variable* variable : used) {
    if (variable->is_extern) first_extern = std::min(first_extern, layout.offsets.at(variable));
  }
  code_.shared[kDynamicSlot].bytes = layout.static_bytes - first_extern;
  code_.shared[kDynamicSlot].start = true_address(first_extern);
  std::map<const Variable*, int64_t> shifts;
  for (const Variable* variable : used) {
    const int64_t offset = layout.offsets.at(variable);
    const int64_t first = variable->is_extern ? first_extern : offset;
    code_.shared[near_slot(placed_.at(variable).address)].start = true_address(first);
    shifts[variable] = true_address(first) + offset - first;
  }
  for (const auto& [byte, ref] : shared_addresses_) code_.constants[~ref] += shifts.at(byte.first);
}

std::optional<std::string> Linker::text_of(const SourceLine& line) const {
  const auto file = module_.source_files.find(line.file);
  if (line.line == 0 || file == module_.source_files.end()) return std::nullopt;
  return fmt::format("{}:{}", file->second.name, line.line);
}

std::string Linker::place_of(const Instruction& instruction) const {
  int outermost = instruction.source;
  while (module_.source_lines[outermost].caller != 0)
    outermost = module_.source_lines[outermost].caller;
  return text_of(module_.source_lines[outermost])
      .value_or(
          fmt::format("{}:{}", module_.file.substr(module_.file.rfind('/') + 1), instruction.line));
}

Site Linker::site_of(const Instruction& instruction) {
  std::vector<int> chain{instruction.source};
  while (!sites_of_lines_.contains(chain.back()))
    chain.push_back(module_.source_lines[chain.back()].caller);
  Site site = sites_of_lines_.at(chain.back());
  chain.pop_back();
  for (const int index : std::views::reverse(chain)) {
    if (const auto text = text_of(module_.source_lines[index])) site = site_for(*text, site);
    sites_of_lines_[index] = site;
  }
  return site != 0 ? site : site_for(place_of(instruction), 0);
}

Site Linker::site_for(const std::string& text, Site caller) {
  const auto [found, is_new] = sites_.try_emplace({text, caller}, code_.sites.size());
  if (is_new) code_.sites.push_back({text, caller});
  return found->second;
}

void Linker::require_storable(const Variable& variable) const {
  if (!variable.type) fail_lacking(variable.line, fmt::format("the type of {}", variable.name));
  constexpr int64_t kLargestParameter = 32768;
  int64_t most = variable.space == StateSpace::global ? variable_bytes_.limit : kLargestNear;
  if (variable.space == StateSpace::param) most = kLargestParameter;
  if (variable.bytes() > most) {
    fail_lacking(variable.line,
                 fmt::format("a variable as large as {}, over {} bytes", variable.name, most));
  }
}

void Linker::count(const Op& op, int line) {
  spend(ops_, 1, line);
  // The passes follow every source to every result.
  spend(links_, (std::ssize(op.results) + 1) * (std::ssize(op.sources) + 1), line);
  if (const auto* branch = std::get_if<Branch>(&op.operation))
    spend(links_, std::ssize(branch->targets), line);
}

void Linker::spend(Allowance& allowance, int64_t amount, int line) const {
  allowance.used += amount;
  // This is no Unsupported, after which decoding would go on.
  if (allowance.used > allowance.limit)
    throw Unavailable("{}:{}: sim does not support over {} {}", module_.file, line, allowance.limit,
                      allowance.what);
}

void Linker::fail_lacking(int line, std::string_view what) const {
  fail_unsupported(fmt::format("{}:{}", module_.file, line), what);
}

std::vector<Ref> Scopes::declare_parameter(const Variable& variable, bool is_result) {
  linker_.require_storable(variable);
  if (variable.bytes() == 0 || (variable.space == StateSpace::reg && variable.elements > 1))
    linker_.fail_lacking(variable.line, "a parameter that is a vector register, or has no size");
  const bool is_argument = is_kernel_ && !is_result;
  const int64_t count = ceil_div(variable.bytes(), 8);
  if (is_argument) linker_.count_registers(count, variable.line);
  const Symbol symbol = is_argument
                            ? Symbol{Symbol::parameter, linker_.argument(), variable.bytes()}
                            : make(variable);
  scopes_.back().known.insert_or_assign(variable.name, symbol);
  std::vector<Ref> words{symbol.index};
  for (int64_t i = 1; i < count; ++i)
    words.push_back(is_argument ? linker_.argument() : symbol.word(i));
  if (!is_result)
    parameters_.emplace(symbol.index, Parameter{&variable, parameters_.size(), words});
  return words;
}

std::optional<Symbol> Scopes::memory_of(const Symbol& parameter) {
  const auto found = parameters_.find(parameter.index);
  if (found == parameters_.end()) return std::nullopt;
  auto& [variable, position, words, memory] = found->second;
  if (memory) return memory;
  const std::string name = fmt::format("parameter {}", position + 1);
  if (is_kernel_)
    return memory = linker_.place_parameter(name, parameter.bytes, words, variable->line);
  return memory = make({.space = StateSpace::local,
                        .type = kB64,
                        .name = name,
                        .elements = std::ssize(words),
                        .alignment = std::max<int64_t>(variable->least_alignment(), 8),
                        .line = variable->line});
}

std::vector<Op> Scopes::copy_parameters() {
  std::vector<Op> ops;
  for (const auto& [first, parameter] : parameters_) {
    if (is_kernel_ || !parameter.memory) continue;
    const Ref start = routine_.add_register();
    ops.push_back({ReadSpecial{ReadSpecial::local_address, parameter.memory->index}, {start}});
    for (int64_t offset = 0; const Ref word : parameter.words) {
      const Reach reach{Space::local, std::exchange(offset, offset + 8), kB64, 1, Access::write};
      ops.push_back({Store{reach}, {}, {start, word}});
    }
  }
  return ops;
}

void Scopes::declare(const Variable& variable) {
  Names& names = scopes_.back();
  has_vectors_ = has_vectors_ || (variable.space == StateSpace::reg && variable.components > 1);
  if (!(variable.numbered ? names.numbered : names.declared)
           .emplace(variable.name, &variable)
           .second)
    fail_malformed(linker_.module().file, variable.line, variable.name + " is declared twice");
}

void Scopes::declare(const Label& label) {
  const Symbol symbol{.kind = Symbol::label, .index = new_label(), .table = &label};
  if (!scopes_.back().known.emplace(label.name, symbol).second)
    fail_malformed(linker_.module().file, label.line, label.name + " is defined twice");
}

const Variable* Scopes::declaration_in(const Names& names, const std::string& name) {
  if (const auto found = names.declared.find(name); found != names.declared.end())
    return found->second;
  constexpr size_t kMostDigits = 10;
  const size_t digits = name.size() - (name.find_last_not_of("0123456789") + 1);
  for (size_t split = name.size() - std::min(digits, kMostDigits); split < name.size(); ++split) {
    const auto found = names.numbered.find(name.substr(0, split));
    int64_t number = INT64_MAX;
    std::from_chars(&name[split], name.data() + name.size(), number);
    if (found != names.numbered.end() && number < *found->second->numbered) return found->second;
  }
  return nullptr;
}

std::optional<Symbol> Scopes::find(const std::string& name) {
  for (Names& names : std::views::reverse(scopes_)) {
    if (const auto found = names.known.find(name); found != names.known.end()) return found->second;
    const Variable* variable = declaration_in(names, name);
    if (variable == nullptr) continue;
    // %r03 is %r3.
    if (const size_t at = variable->name.size(); name.size() > at + 1 && name[at] == '0')
      return find(std::string(name).erase(at, 1));
    return names.known.emplace(name, make(*variable)).first->second;
  }
  return linker_.find(name);
}

int Scopes::components_of(const std::string& name) const {
  if (!has_vectors_) return 1;
  for (const Names& names : std::views::reverse(scopes_)) {
    if (const auto found = names.known.find(name); found != names.known.end())
      return found->second.components;
    if (const Variable* variable = declaration_in(names, name))
      return variable->space == StateSpace::reg ? variable->components : 1;
  }
  return 1;
}

Symbol Scopes::make(const Variable& variable) {
  linker_.require_storable(variable);
  switch (variable.space) {
    case StateSpace::reg: {
      if (variable.elements != variable.components || variable.components > 4)
        linker_.fail_lacking(variable.line, "an array of registers");
      linker_.count_registers(variable.components, variable.line);
      const Ref first = routine_.add_register(variable.type->bits);
      for (int i = 1; i < variable.components; ++i) routine_.add_register(variable.type->bits);
      return {.kind = Symbol::reg, .index = first, .components = variable.components};
    }
    case StateSpace::param: {
      linker_.count_registers(ceil_div(variable.bytes(), 8), variable.line);
      const Ref first = routine_.add_register();
      for (int64_t at = 8; at < variable.bytes(); at += 8) routine_.add_register();
      return {Symbol::parameter, first, variable.bytes()};
    }
    case StateSpace::local:
      linker_.spend(local_bytes_, variable.bytes(), variable.line);
      routine_.locals.push_back(
          {short_name(variable.name), variable.bytes(), variable.least_alignment()});
      return {.kind = Symbol::memory,
              .index = static_cast<int32_t>(routine_.locals.size() - 1),
              .space = Space::local};
    default: return linker_.place(variable);
  }
}

Ref Scopes::carry() {
  if (!carry_) carry_ = routine_.add_register(1);
  return *carry_;
}

}  // namespace assay::ptx
