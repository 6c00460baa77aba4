#pragma once

#include "properties/subjects/subject.h"

namespace assay {

/// The kernel IR's functions of one variable: "exp", "log" and so on.
std::vector<std::string> maths_functions();

/// A kernel that applies one of them to each f32 of src. Null for any other name.
std::shared_ptr<const Subject> maths_subject(std::string_view function, Processor processor);

/// The one that has this target, or null.
std::shared_ptr<const Subject> find_maths_subject(std::string_view target);

}  // namespace assay
