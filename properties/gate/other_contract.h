#pragma once

#include "properties/check.h"

namespace assay {

/// The line, if there is one, that a manifest would need for both forms of the failing case to
/// pass: accuracy = "fast".
std::optional<std::string> find_allowing_contract(const Failure& failure,
                                                  const Reproducer& reproduce);

}  // namespace assay
