#pragma once

#include "reports/dates.h"
#include "reports/history/history.h"

namespace assay {

/// What happened within this long of a history's latest run counts as recent.
inline constexpr double kLately = 30 * kSecondsPerDay;

/// Adds a trend for each series, and an obstacle for each slowdown that may be there but cannot
/// be confirmed. `runs` are the history's, of which there is at least one.
void add_trends(History& history, const std::vector<RunRecord>& runs, double min_effect,
                Report& overview);

}  // namespace assay
