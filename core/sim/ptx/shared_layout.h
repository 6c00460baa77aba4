#pragma once

#include <set>

#include "core/ptx/syntax.h"

namespace assay::ptx {

/// Where ptxas puts the variables in shared memory. An access that is wider than a variable's own
/// alignment works or faults according to this.
struct SharedLayout {
  /// In bytes from the start of the block's shared memory. The `extern` arrays come last.
  std::map<const Variable*, int64_t> offsets;
  /// Before those arrays.
  int64_t static_bytes = 0;
};

/// `functions` are the kernel and then all that it may call, and `used` is what they name.
SharedLayout lay_out_shared(const Module& module, std::vector<const Function*> functions,
                            const std::set<const Variable*>& used);

}  // namespace assay::ptx
