#pragma once

// What a history knows a kernel and a fault by, from one night to the next.

#include "properties/subjects/subject.h"

namespace assay {

/// What a report lists it under: a catalog kernel's op, or else its target.
std::string family_name(const Subject& subject);

/// Changes when the subject's kernels do. For one with knobs, it covers a few of their settings.
std::string fingerprint_of(const Subject& subject);

/// The finding's kind and its message, less all that differs from case to case.
std::string symptom_of(const Finding& finding);

/// One kernel's source, whatever its dtype and schedule, or programs of the same operations.
std::string source_of(const Subject& subject, const Case& test);

/// The same for shrunk cases with the same symptom from one source. Those may yet be different
/// faults, which FaultIds tells apart.
std::string symptom_id(const Subject& subject, const Case& test, const Finding& finding);

}  // namespace assay
