#pragma once

// A target names an instance fully, so any instance can be found again from its target alone.

#include "core/base/target_prefix.h"
#include "core/catalog/catalog.h"

namespace assay {

std::string target_of(const Instance& instance);

/// As a family entry's target, with "any" where the schedule would be.
std::string sweep_target(const Family& family, const Variant& variant, DType dtype);

/// The instance that has this target, listed or not. The prefix may be left out.
std::optional<Instance> parse_target(std::string_view target);

}  // namespace assay
