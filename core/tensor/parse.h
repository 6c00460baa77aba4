#pragma once

#include "core/base/op.h"
#include "core/tensor/layer.h"
#include "core/tensor/lexer.h"
#include "core/tensor/program.h"

namespace assay::tensor {

inline constexpr size_t kMaxTextBytes = size_t{64} << 20;

struct DeclaredSize {
  std::string name;
  /// As written, whatever overrides it.
  int64_t value;
};

struct ParsedProgram {
  Program program;
  std::vector<DeclaredSize> sizes;
  /// For each axis of each parameter: the name of the size that it follows, or its extent's digits.
  std::vector<Names> parameter_sizes;
  /// For the integer inputs that state a range.
  Named<InputRange> ranges;
  /// For each output that replaces an input in memory, by its index: that input's name.
  std::map<size_t, std::string> updates;
};

struct ParseOptions {
  /// Replace the values of declared sizes.
  Sizes sizes;
  /// Sees each custom call before it is bound, and may throw InputError.
  std::function<void(const Program&, const Operation&)> check_call;
  /// Sizes that the text may use without declaring them. Those that it uses count as declared.
  Sizes ambient;
  Limits limits;
};

/// Reads the text form, which docs/tensor-programs.md describes. Throws ParseError.
ParsedProgram parse_program(std::string_view text, const ParseOptions& options = {});

}  // namespace assay::tensor
