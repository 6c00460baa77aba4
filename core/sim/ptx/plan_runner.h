#pragma once

#include "core/sim/ptx/code.h"

namespace assay::ptx {

/// A kernel in each form that ptxas may give it.
struct Kernel {
  Code plain;
  std::optional<Code> fused;

  /// `file` is for messages. Throws BuildError or Unavailable, as decode() does.
  static Kernel from(std::string_view ptx, const std::string& file, const std::string& entry);
};

/// One for each of a plan's steps.
using Kernels = std::vector<std::shared_ptr<const Kernel>>;

/// As Backend::execute. Further runs try what else a GPU could make of the same PTX.
Execution execute(const Plan& plan, const Kernels& kernels, Contents contents);
/// As Backend::sample. It always has a shortfall.
Execution sample(const Plan& plan, const Kernels& kernels, Contents tiles,
                 const std::vector<Window>& windows);

}  // namespace assay::ptx
