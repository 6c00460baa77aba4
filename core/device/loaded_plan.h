#pragma once

#include "core/device/fenced_layout.h"

namespace assay {

/// A plan whose kernels are ready to launch, so that it can be replayed at little cost. The plan
/// must outlive it.
struct LoadedPlan {
  /// Throws BuildError.
  LoadedPlan(Device& device, const Plan& source) : plan(source), layout(source.buffers) {
    for (const Step& step : plan.steps) kernels.push_back(device.load(step.code));
  }

  /// Queues every step, over the buffers that are laid out from `base`.
  void launch(uint64_t base) const {
    const auto address_of = [&](size_t slot) { return base + layout.start_of(slot); };
    for (size_t i = 0; i < kernels.size(); ++i)
      kernels[i]->launch(plan.steps[i].launch, plan.steps[i].words(address_of));
  }

  const Plan& plan;
  FencedLayout layout;
  std::vector<std::shared_ptr<const LoadedKernel>> kernels;
};

}  // namespace assay
