#pragma once

#include "properties/mutation/mutations.h"

namespace assay {

/// Why a mutation is no fault.
struct Excuse {
  std::string_view reason;
  /// The results are the original's to the bit. This says that they may be those that the original
  /// gives on misaligned buffers, where it takes its general path.
  bool may_take_general_path = false;
};

/// What the kernel's code suggests. It is only a claim until the results bear it out.
std::optional<Excuse> find_excuse(const ir::Kernel& kernel, const Mutation& mutation);

}  // namespace assay
