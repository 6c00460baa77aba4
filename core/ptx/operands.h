#pragma once

#include "core/ptx/lexer.h"

namespace assay::ptx {

Operand parse_operand(Cursor& in);
/// A constant expression. Throws BuildError unless it lies from 0 to `most`.
int64_t parse_count(Cursor& in, int64_t most = INT32_MAX);

}  // namespace assay::ptx
