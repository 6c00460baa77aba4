#pragma once

#include "core/catalog/family.h"

namespace assay {

/// The schedules and tuning of an op whose buffers all have the one axis `n`.
Family pointwise_family(std::string op, std::string operation, KernelBody body,
                        KernelBody authored = {});

}  // namespace assay
