#pragma once

// PTX as it is written, with no meaning given to any instruction.

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "core/base/error.h"
#include "core/ptx/type.h"

namespace assay::ptx {

/// The text may well be PTX, but the simulator cannot run it.
class Unsupported : public Unavailable {
 public:
  Unsupported(std::string_view where, std::string_view what)
      : Unavailable("{}: sim does not support {}", where, what), place(where), feature(what) {}

  std::string place;
  std::string feature;
};

/// Throws BuildError: the text is not PTX.
[[noreturn]] void fail_malformed(std::string_view file, int line, std::string_view cause);
[[noreturn]] void fail_unsupported(std::string_view place, std::string_view what);

struct Operand {
  enum Kind : uint8_t {
    name,
    integer,
    f32,
    f64,
    address,      ///< [name + bits], where either may be missing.
    list,         ///< In braces or parentheses.
    pair,         ///< d|p
    unsupported,  ///< Its text says what it is.
  };

  Kind kind = integer;
  /// With any component: "%tid.x".
  std::string text;
  /// A number's, or the offset from a name.
  uint64_t bits = 0;
  bool is_negated = false;
  /// For an initialiser's `generic(name)`.
  bool is_generic = false;
  /// For an initialiser, the bits that it takes of its value, shifted down.
  uint64_t mask = ~uint64_t{0};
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
  /// 2 or 4 for a vector. They count among the elements.
  int components = 1;
  /// In bytes, if it is stated.
  std::optional<int64_t> alignment;
  bool is_extern = false;
  /// Whether other modules can see it.
  bool is_exported = false;
  /// Flattened, with nothing left out but at the end.
  std::vector<Operand> initial;
  int line = 0;

  int64_t bytes() const { return type->bytes() * elements; }
  int64_t least_alignment() const {
    return alignment.value_or(int64_t{type->bytes()} * components);
  }
};

struct SourceFile {
  /// It ends with a slash, or is empty.
  std::string folder;
  std::string name;
};

/// A line of the source that the PTX was compiled from.
struct SourceLine {
  int file = 0;
  int line = 0;
  /// For a line of an inlined function, the index of its call's line. Otherwise 0.
  int caller = 0;

  auto operator<=>(const SourceLine&) const = default;
};

struct Instruction {
  std::optional<Operand> guard;
  std::string opcode;
  /// Without their dots.
  std::vector<std::string> modifiers;
  std::vector<Operand> operands;
  int line = 0;
  /// An index in the module's `source_lines`, or 0 for none.
  int source = 0;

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
  /// How many other functions were declared before it first was.
  size_t order = 0;
  int line = 0;
};

struct Module {
  /// For messages.
  std::string file;
  std::vector<Variable> variables;
  std::map<std::string, Function> functions;
  std::map<int, SourceFile> source_files;
  /// A caller comes before the lines that it calls.
  std::vector<SourceLine> source_lines{1};
  /// Whether its `.target` says `debug`, as that of `nvcc -G` does.
  bool is_for_debugging = false;
  /// Where several modules are loaded at once, its variables are numbered from this.
  size_t first_number = 0;
};

/// Throws as fail_malformed and fail_unsupported do.
Module parse(std::string_view text, std::string file);

}  // namespace assay::ptx
