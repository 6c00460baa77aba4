#pragma once

#include "core/ptx/lexer.h"

namespace assay::ptx {

/// An instruction's operand, or a variable's initialiser.
Operand parse_operand(Cursor& in);
/// A call's operand, for which parentheses hold a list and not a constant expression.
Operand parse_call_operand(Cursor& in);

}  // namespace assay::ptx
