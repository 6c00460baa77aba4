#pragma once

#include "properties/subject.h"

namespace assay {

/// The subjects that the words name, each once; all of `known` if there are none. A word is an op,
/// a target or a glob over targets. Throws Unavailable for a word that matches nothing.
Subjects match_subjects(const std::vector<std::string>& words, const Subjects& known);

/// One of `known`, or else a catalog entry that is not listed. Null if there is none.
std::shared_ptr<const Subject> find_subject(std::string_view target, const Subjects& known);

}  // namespace assay
