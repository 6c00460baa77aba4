#pragma once

#include "core/kernel/backend.h"

namespace assay {

/// The checking interpreter. It reports what hardware lets pass by luck: stray and misaligned
/// accesses, undefined values, races, divergence, endless loops and launches a GPU would refuse.
class Simulator final : public Backend {
 public:
  std::string_view name() const override { return "sim"; }
  Execution execute(const Plan& plan, Contents contents) override;
};

}  // namespace assay
