#pragma once

#include "properties/subjects/subject.h"
#include "reports/records/traits.h"

namespace assay {

/// 1 for each that the case has, and 0 for those that another case might. They follow from its
/// recipes, so no values are made.
Traits traits_of(const Subject& subject, const Case& test);

}  // namespace assay
