#pragma once

// The saved form of a case. docs/case-files.md describes it.

#include "properties/subject.h"

namespace assay {

struct SavedCase {
  std::shared_ptr<const Subject> subject;
  Case test;
};

/// JSON. The finding and its back end are there for the reader; replay does not rely on them.
std::string encode_case(const Subject& subject, const Case& test, const Finding& finding,
                        std::string_view backend);

/// Gives null for an unknown target.
using SubjectFinder = std::function<std::shared_ptr<const Subject>(const std::string& target)>;

/// Throws InputError naming what is wrong.
SavedCase decode_case(std::string_view text, const SubjectFinder& find_subject);

}  // namespace assay
