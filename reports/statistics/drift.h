#pragma once

#include "reports/statistics/change_points.h"
#include "reports/statistics/shift.h"

namespace assay {

/// Some series are rounded, and would otherwise seem to have no noise at all.
inline constexpr double kLeastNoise = 1e-3;

/// Of a fit's residuals, in their order. It is raised where neighbours stray together, as on a
/// machine whose speed wanders.
double long_run_variance(Values residuals, double degrees_of_freedom);

/// A steady rise or fall of at least `least_change` in all, between two levels. No single step of
/// it stands out, so a search for steps misses it. `alpha` bounds the chance of a false alarm. The
/// values are logarithms, and so are the levels that it gives.
std::optional<ChangePoint> find_drift(Values y, double least_change, double alpha);

}  // namespace assay
