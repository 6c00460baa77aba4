#pragma once

#include <string>

#include "core/kernel/ir.h"

namespace assay::ir {

/// "f32", or "f32x4" for a vector.
std::string to_string(Type type);

/// The operation's name, without its attributes or operands.
std::string mnemonic(const Operation& operation);

/// Everything that decides the kernel's code and launch, as text.
std::string to_string(const Kernel& kernel);

/// A digest of that text.
std::string fingerprint(const Kernel& kernel);

}  // namespace assay::ir
