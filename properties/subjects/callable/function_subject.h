#pragma once

#include "include/assay/conforms.h"
#include "properties/subjects/subject.h"

namespace assay {

/// A function of this program, to be run on a function device. `specification` is the name of an op
/// or the text of a program. Throws InputError if the parameters do not fit that, or if an option
/// is wrong.
std::shared_ptr<const Subject> function_subject(
    std::string_view specification, const std::vector<detail::FunctionParameter>& parameters,
    const ConformsOptions& options);

}  // namespace assay
