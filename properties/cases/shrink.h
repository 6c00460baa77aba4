#pragma once

#include "properties/subjects/subject.h"

namespace assay {

/// The simplest case found that still fails: smaller sizes, plainer knobs, and then plainer values.
/// Pinned knobs, sizes and scalars stay. The effort is bounded by counts, not by a clock, so the
/// same failure always shrinks to the same case. To end sooner, `still_fails` may throw.
Case shrink(const Subject& subject, const Case& failing, const Pins& pins,
            const std::function<bool(const Case&)>& still_fails);

}  // namespace assay
