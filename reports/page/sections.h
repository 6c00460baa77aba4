#pragma once

// The parts of the page, in its order. One with nothing to show is empty.

#include "reports/page/html.h"
#include "reports/report.h"

namespace assay::page {

/// Links to "finding-N" and "trend-N", by places in group_findings and in the report.
Html summary_section(const Report& report);
Html matrix_section(const Report& report);
Html findings_section(const Report& report);
Html coverage_section(const Report& report);
Html trends_section(const Report& report);

Tone tone_of(Standing standing);

}  // namespace assay::page
