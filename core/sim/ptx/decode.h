#pragma once

#include "core/sim/ptx/code.h"

namespace assay::ptx {

/// The kernel `entry` and all that it may call. Throws BuildError for what is malformed, and
/// Unavailable for a declaration that is not supported. An instruction that is not supported
/// matters only if it runs.
Code decode(const Module& module, const std::string& entry);

/// Code with no routines. It has that variable of the module, and any that its initialiser names.
Code decode_variable(const Module& module, const std::string& name);

/// A kernel in each form that ptxas may give it.
struct Kernel {
  Code plain;
  /// With every `mul` and `add` fused that may be. Unset if there is no such pair.
  std::optional<Code> fused;

  /// Throws BuildError or Unavailable, as decode() does.
  static Kernel from(const Module& module, const std::string& entry);
};

}  // namespace assay::ptx
