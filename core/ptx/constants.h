#pragma once

// Constant expressions, by the rules of the PTX ISA's section 4.5.

#include "core/ptx/lexer.h"

namespace assay::ptx {

/// Gives an integer, an f32 or an f64.
Operand parse_constant(Cursor& in);
/// Throws BuildError unless it is a whole number from 0 to `most`.
int64_t parse_count(Cursor& in, int64_t most = INT32_MAX);
/// For the `<8>` of `%r<8>`. Gives nothing if there is no bracket.
std::optional<int64_t> parse_range(Cursor& in);

}  // namespace assay::ptx
