#pragma once

// The names in a module, and what they come to stand for.

#include <deque>

#include "core/sim/ptx/code.h"

namespace assay::ptx {

struct Symbol {
  enum Kind : uint8_t { reg, parameter, memory, function, label };

  Kind kind;
  /// A register; the first of those that hold a parameter; a label's number; or a local's.
  int32_t index = 0;
  /// Of a parameter.
  int64_t bytes = 0;
  /// Of a vector register, each of which is a register.
  int components = 1;
  Space space = Space::global;
  /// Of a function, or of memory in its own space. A local's is known only when it runs, and
  /// Linker::address_of() adds where a shared variable is laid out.
  Cell address = 0;
  /// Of memory other than local.
  const Variable* variable = nullptr;
  const Label* table = nullptr;

  /// Of a parameter: the register or constant that holds this one of its 8-byte words.
  Ref word(int64_t number) const {
    return static_cast<Ref>(index + (index < 0 ? -number : number));
  }
};

/// Something that a kernel, with all that it may call, has only so much of.
struct Allowance {
  int64_t limit;
  std::string_view what;
  int64_t used = 0;
};

/// Gathers into a Code the constants, variables and functions that a kernel turns out to use.
class Linker {
 public:
  explicit Linker(const Module& module);

  const Module& module() const { return module_; }
  Code& code() { return code_; }
  /// In the order of their addresses. It grows as they are named.
  const std::vector<const Function*>& functions() const { return functions_; }

  std::optional<Symbol> find(const std::string& name);
  /// Gives it a place in global, constant or shared memory.
  Symbol place(const Variable& variable);
  /// Gives a kernel's parameter a place in constant memory.
  Symbol place_parameter(std::string name, int64_t bytes, std::vector<Ref> words, int line);
  Ref constant(Cell value);
  /// A constant that is the address of a byte in this function or memory.
  Ref address_of(const Symbol& symbol, Cell offset);
  /// Call it once every function is decoded.
  void lay_out_shared_memory();
  /// One that each launch sets.
  Ref argument();
  /// "softmax.cu:12", where the PTX says so, and otherwise its own line.
  std::string place_of(const Instruction& instruction) const;
  Site site_of(const Instruction& instruction);

  /// Throws Unavailable unless it has a type, and a size that its space could hold.
  void require_storable(const Variable& variable) const;
  [[noreturn]] void fail_lacking(int line, std::string_view what) const;

  // A short text can ask for a great deal. These throw Unavailable, naming the limit.
  void count(const Op& op, int line);
  void count_registers(int64_t count, int line) { spend(registers_, count, line); }
  void spend(Allowance& allowance, int64_t amount, int line) const;

 private:
  /// For one that is not among the module's variables. Throws Unavailable if there are too many.
  size_t next_constant_slot(int line);
  void require_slot(size_t slot, int line) const;
  std::vector<std::byte> initial_bytes(const Variable& variable);
  std::optional<std::string> text_of(const SourceLine& line) const;
  Site site_for(const std::string& text, Site caller);

  const Module& module_;
  Code code_;
  std::vector<const Function*> functions_;
  std::map<std::string_view, const Variable*> variables_;
  /// For each of the module's variables: its index among them, and among those in constant memory.
  std::map<const Variable*, std::pair<size_t, size_t>> indices_;
  /// These count on from the module's variables, for those that a function declares.
  size_t variable_count_ = 0;
  size_t constant_count_ = 0;
  std::map<const Variable*, Symbol> placed_;
  std::map<Cell, Ref> constants_;
  /// The constants that hold a shared variable's address, plus an offset.
  std::map<std::pair<const Variable*, Cell>, Ref> shared_addresses_;
  std::map<std::pair<std::string, Site>, Site> sites_;
  /// By index in the module's source lines.
  std::map<int, Site> sites_of_lines_{{0, 0}};
  Allowance ops_{1'000'000, "operations in a kernel"};
  Allowance links_{32'000'000, "operands and branch targets in a kernel"};
  Allowance registers_{1'000'000, "registers in a kernel"};
  Allowance variable_bytes_{int64_t{1} << 28, "bytes of variables in a kernel"};
};

/// The names that are in scope at one point of a function.
class Scopes {
 public:
  Scopes(Linker& linker, Routine& routine, bool is_kernel)
      : linker_(linker), routine_(routine), is_kernel_(is_kernel) {}

  bool is_kernel() const { return is_kernel_; }

  void open() { scopes_.emplace_back(); }
  void close() { scopes_.pop_back(); }
  /// Gives the registers of a parameter.
  std::vector<Ref> declare_parameter(const Variable& variable, bool is_result);
  /// Parameters are kept in registers, so one whose address is taken gets a copy in memory. A
  /// kernel's is in constant memory, and a function's in local memory. A result has none.
  std::optional<Symbol> memory_of(const Symbol& parameter);
  /// The ops that fill those in local memory.
  std::vector<Op> copy_parameters();
  void declare(const Variable& variable);
  void declare(const Label& label);
  std::optional<Symbol> find(const std::string& name);

  /// Of a vector register, and otherwise 1. It takes up no room, as find() may.
  int components_of(const std::string& name) const;

  int new_label() { return labels_++; }
  /// Holds what `.cc` leaves.
  Ref carry();

 private:
  struct Names {
    std::map<std::string, Symbol> known;
    /// These take up room only once they are used.
    std::map<std::string, const Variable*> declared;
    std::map<std::string, const Variable*> numbered;
  };

  static const Variable* declaration_in(const Names& names, const std::string& name);
  struct Parameter {
    const Variable* variable;
    size_t position;
    std::vector<Ref> words;
    std::optional<Symbol> memory;
  };

  Symbol make(const Variable& variable);

  Linker& linker_;
  Routine& routine_;
  bool is_kernel_;
  /// By their first words.
  std::map<Ref, Parameter> parameters_;
  std::deque<Names> scopes_;
  bool has_vectors_ = false;
  int labels_ = 0;
  Allowance local_bytes_{kLargestNear, "bytes of local memory in a function"};
  std::optional<Ref> carry_;
};

/// A number's bits as an operand of this type.
Cell literal_bits(const Operand& number, Type type);

}  // namespace assay::ptx
