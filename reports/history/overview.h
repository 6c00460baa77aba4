#pragma once

#include "reports/history/history.h"

namespace assay {

/// How things stand: each entry's latest results, the findings that are open or lately fixed, and
/// each benchmark's trend. "Lately" is within 30 days of the newest run.
Report overview_of(History& history, double min_effect = kDefaultMinEffect);

}  // namespace assay
