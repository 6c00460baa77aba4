#pragma once

// PTX as it is written, with no meaning given to any instruction.

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "core/ptx/type.h"

namespace assay::ptx {

/// Throws BuildError: the text is not PTX.
[[noreturn]] void fail_malformed(std::string_view file, int line, std::string_view cause);
/// Throws Unavailable: it may well be PTX, but the simulator cannot run it.
[[noreturn]] void fail_unsupported(std::string_view place, std::string_view what);

struct Operand {
  enum Kind : uint8_t {
    name,
    integer,
    f32,
    f64,
    address,  ///< [name + bits], where either may be missing.
    list,     ///< In braces or parentheses.
    pair,     ///< d|p
  };

  Kind kind = integer;
  /// With any component: "%tid.x".
  std::string text;
  /// A number's, or the offset from a name.
  uint64_t bits = 0;
  bool is_negated = false;
  /// For an initialiser's `generic(name)`.
  bool is_generic = false;
  std::vector<Operand> items;
};

enum class StateSpace : uint8_t { reg, param, global, constant, shared, local };

struct Variable {
  StateSpace space = StateSpace::reg;
  /// Unset if it is one that Type lacks.
  std::optional<Type> type;
  std::string name;
  /// For `%r<8>`, which declares %r0 to %r7.
  std::optional<int64_t> numbered;
  /// Over all its dimensions. 0 for `name[]` with no initialiser.
  int64_t elements = 1;
  bool is_extern = false;
  /// Flattened, with nothing left out but at the end.
  std::vector<Operand> initial;
  int line = 0;

  int64_t bytes() const { return type->bytes() * elements; }
};

/// A line of the source that the PTX was compiled from. Files count from 1.
struct SourceLine {
  int file = 0;
  int line = 0;

  auto operator<=>(const SourceLine&) const = default;
};

struct Instruction {
  std::optional<Operand> guard;
  std::string opcode;
  /// Without their dots.
  std::vector<std::string> modifiers;
  std::vector<Operand> operands;
  int line = 0;
  /// For code inlined from a header, that of the call in its function's own file.
  SourceLine source;

  /// "ld.global.f32"
  std::string spelling() const;
};

struct Label {
  std::string name;
  /// For a `.branchtargets` list.
  std::vector<std::string> targets;
  int line = 0;
};

struct Statement;

/// What lies between two braces.
struct Body {
  std::vector<Statement> statements;
};

struct Statement {
  std::variant<Instruction, Variable, Label, Body> what;
};

struct Function {
  std::string name;
  bool is_entry = false;
  std::vector<Variable> results;
  std::vector<Variable> parameters;
  /// Such as `.maxntid 256, 1, 1`.
  std::map<std::string, std::vector<int64_t>> directives;
  /// Unset for a mere declaration.
  std::optional<Body> body;
  int line = 0;
};

struct Module {
  /// For messages.
  std::string file;
  std::vector<Variable> variables;
  std::map<std::string, Function> functions;
  std::map<int, std::string> source_files;
};

/// Throws as fail_malformed and fail_unsupported do.
Module parse(std::string_view text, std::string file);

}  // namespace assay::ptx
