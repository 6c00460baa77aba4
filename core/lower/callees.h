#pragma once

#include "core/kernel/artifact.h"
#include "core/tensor/call_binding.h"

namespace assay::lower {

/// Adds the catalog entry that has the call's target, listed or not, if the registry lacks it.
/// Throws InputError for a well-formed target that cannot be built.
void register_callee(Registry& registry, const tensor::CustomCall& call);

/// With every catalog entry that the program calls.
Registry registry_for(const tensor::Program& program);

/// The registry must outlive the result.
tensor::SignatureFinder signatures_in(const Registry& registry);

struct ResolvedCall {
  assay::Program kernel;
  tensor::CallBinding binding;
};

/// Throws InputError for an unknown target or version, or operands that the kernel does not take.
ResolvedCall resolve_call(const Registry& registry, const tensor::Program& program,
                          const tensor::Operation& call);

/// Resolves every call in the program and its bodies.
void check_calls(const Registry& registry, const tensor::Program& program);

}  // namespace assay::lower
