#pragma once

#include "app/backend_set.h"
#include "app/options.h"
#include "app/progress.h"
#include "properties/gate/shape_list.h"

namespace assay {

struct GateSetup {
  const Options& options;
  const Pins& pins;
  const std::vector<ListedShape>& shapes;
  const BackendSet& backends;
  Progress& progress;
};

/// Takes the subject through the steps of docs/validating.md, up to the first that fails.
void pass_through_gate(const std::shared_ptr<const Subject>& subject, const GateSetup& setup,
                       Report& report);

/// What a pass cannot show, given what the subject was promised and the `settings` of its knobs
/// that were run.
std::vector<std::string> left_unchecked(const Subject& subject, const Pins& pins,
                                        const Backends& backends, size_t settings);

}  // namespace assay
