#pragma once

#include "core/lower/layouts.h"
#include "core/tensor/call_binding.h"
#include "core/tensor/layer.h"

namespace assay::lower {

/// The catalog op that does just what this operation does, if its inputs are in memory.
std::optional<tensor::CallBinding> match_catalog(const tensor::Program& program, ValueId value);

/// Transposes the operands of each dot_general that the catalog's matmul could then take.
std::unique_ptr<tensor::Layer> order_matmul_operands(tensor::Layer& next);

}  // namespace assay::lower
