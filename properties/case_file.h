#pragma once

// The saved form of a case. docs/case-files.md describes it.

#include "properties/subject.h"

namespace assay {

/// JSON. The finding and its back end are there for the reader; replay does not rely on them.
/// `folder` is where the file lies, from which it names a manifest.
std::string encode_case(const Subject& subject, const Case& test, const Finding& finding,
                        std::string_view backend, const std::filesystem::path& folder = {});

/// Gives null for an unknown target.
using SubjectFinder = std::function<std::shared_ptr<const Subject>(const std::string& target)>;

/// `program` replaces the text of the one saved. Throws InputError naming what is wrong.
Trial decode_case(std::string_view text, const SubjectFinder& find_subject,
                  const std::optional<std::string>& program = {},
                  const std::filesystem::path& folder = {});

}  // namespace assay
