#pragma once

#include "core/sim/ptx/symbols.h"

namespace assay::ptx {

/// One instruction on its way to being ops. A rule takes from it the modifiers that it knows; any
/// that is left over makes the instruction unsupported, so none is ever ignored.
class Reader {
 public:
  Reader(const Instruction& instruction, Linker& linker, Scopes& scopes, Routine& routine);

  const Instruction& instruction() const { return instruction_; }
  const std::string& opcode() const { return instruction_.opcode; }
  const Module& module() const { return linker_.module(); }
  Scopes& scopes() { return scopes_; }

  // Modifiers.

  /// Whether it has it, taken or not.
  bool names(std::string_view modifier) const {
    return std::ranges::count(instruction_.modifiers, modifier) > 0;
  }
  bool take(std::string_view modifier);
  /// Gives its index.
  std::optional<size_t> take_one_of(std::initializer_list<std::string_view> modifiers);
  size_t require_one_of(std::initializer_list<std::string_view> modifiers);
  /// Of those that it has, takes the one that is written first.
  std::optional<size_t> take_first_of(std::initializer_list<std::string_view> modifiers);
  size_t require_first_of(std::initializer_list<std::string_view> modifiers);
  /// All that start so.
  void discard(std::string_view prefix);
  /// The first that is left.
  Type take_type();
  bool has_float_type() const;

  // Operands. Each of these throws BuildError for one of the wrong kind.

  /// Throws Unsupported if one has a form that no rule takes.
  void require_plain_operands() const;
  size_t operand_count() const { return instruction_.operands.size(); }
  /// Call it once all modifiers are taken.
  void expect_operands(size_t count) const;
  /// A vector register comes as the list of its components.
  const Operand& operand(size_t index) const;
  Symbol symbol(const Operand& operand);
  /// In bits, of the register that it names. It is 0 if it names something else.
  int width_of(const Operand& operand);
  bool is_predicate(const Operand& operand) {
    return operand.kind == Operand::name && width_of(operand) == 1;
  }
  Ref source(const Operand& operand, Type type);
  Ref source(size_t index, Type type) { return source(operand(index), type); }
  int64_t literal(size_t index) const;
  /// Adds the `count` items of a vector.
  void add_sources(size_t index, size_t count, Type type, std::vector<Ref>& sources);
  Ref result(const Operand& operand, Type type);
  Ref result(size_t index, Type type) { return result(operand(index), type); }
  /// The `count` items of a vector, or a lone operand.
  std::span<const Operand> items(size_t index, size_t count) const;
  /// The items of the first operand.
  std::vector<Ref> result_list(size_t count, Type type);
  /// `d`, or `d|p`.
  std::vector<Ref> results(Type type);
  /// Within the variable's own space.
  Ref address_of(const Symbol& variable, Cell offset = 0);
  Ref constant(Cell value) { return linker_.constant(value); }
  int bits_of(Ref result) const { return routine_.registers[result]; }
  Ref temporary(int bits = 64) { return routine_.add_register(bits); }

  // Ops.

  void emit(Operation operation, std::vector<Ref> results = {}, std::vector<Ref> sources = {});
  /// Gives `result`.
  Ref compute(Ref result, Formula formula, std::vector<Ref> sources, Spread spread = Spread::whole);
  /// For the usual form: a result and then sources, of these types.
  void compute(Formula formula, const std::vector<Type>& types, Spread spread = Spread::whole);
  Op& last_op() { return ops_.back(); }
  /// Under the instruction's guard.
  std::vector<Op> finish() &&;

  /// Throws Unavailable unless it holds.
  void support(bool holds) const;
  [[noreturn]] void fail_lacking(std::string_view what) const;
  [[noreturn]] void fail(std::string_view cause) const;

 private:
  Ref checked_register(const Operand& operand, const Symbol& found, Type type) const;

  const Instruction& instruction_;
  Linker& linker_;
  Scopes& scopes_;
  Routine& routine_;
  std::vector<std::string_view> modifiers_;
  /// By index, the operands that name a whole vector register.
  std::map<size_t, Operand> vectors_;
  std::vector<Op> ops_;
};

using Rule = void (*)(Reader&);
using Rules = std::map<std::string_view, Rule>;

// By opcode.
const Rules& float_rules();
const Rules& integer_rules();
const Rules& bit_rules();
const Rules& comparison_rules();
const Rules& conversion_rules();
const Rules& memory_rules();
const Rules& control_rules();
const Rules& thread_rules();
const Rules& matrix_rules();
const Rules& wmma_rules();
const Rules& warpgroup_rules();
const Rules& copy_rules();
const Rules& mbarrier_rules();
const Rules& cluster_rules();

/// In the order tried. The first is only for an instruction with a floating-point type.
inline auto all_rules() {
  return std::array{&float_rules(),      &integer_rules(), &bit_rules(),       &comparison_rules(),
                    &conversion_rules(), &memory_rules(),  &control_rules(),   &thread_rules(),
                    &matrix_rules(),     &wmma_rules(),    &warpgroup_rules(), &copy_rules(),
                    &mbarrier_rules(),   &cluster_rules()};
}

/// Unset for a generic address.
std::optional<Space> take_space(Reader& reader);
/// Gives the register or constant in the brackets, and sets the offset and any space that follows.
Ref read_address(Reader& r, size_t index, Reach& reach);
/// For `.and`, `.add`, `.min` and the like on integers, as atomics and `redux` have them.
Reduction take_reduction(Reader& reader);
std::function<Cell(Cell, Cell)> take_combination(Reader& reader, Type type);

/// For `.min` or `.max` of floats, with any `.NaN`.
Formula take_float_extremum(Reader& r, Type type, bool is_max, bool is_of_magnitudes = false);
std::optional<Scope> take_scope(Reader& r);

// Rules for instructions whose opcode has another rule, which hands them on.

/// `st.async` and `red.async`
void store_asynchronously(Reader& r);
/// `cp.async.mbarrier.arrive`
void track_copies(Reader& r);
/// `barrier.cluster`
void use_cluster_barrier(Reader& r);
/// A `cvt` to or from values of under 16 bits that are packed. Gives false for any other.
bool try_convert_packed(Reader& r);

/// Whether it is %tid or the like, which has four components.
bool is_special_vector(std::string_view name);
/// For "x" to "w" or "r" to "a".
std::optional<int> component_named(std::string_view suffix);

/// Emits what reads a register such as %tid.x, if that is one.
std::optional<Ref> read_special(Reader& reader, std::string_view name);

}  // namespace assay::ptx
