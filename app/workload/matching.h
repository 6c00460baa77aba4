#pragma once

#include <filesystem>

#include "properties/subjects/subject.h"

namespace assay {

/// With or without the prefix of the catalog's targets.
bool glob_matches(const std::string& glob, const std::string& target);

bool is_program_file(const std::filesystem::path& path);

/// The subjects that the words name, each once. A word is an op, a target, a glob over targets, a
/// program's file or a manifest. Throws Unavailable for a word that matches nothing, and InputError
/// for a bad file.
Subjects match_subjects(const std::vector<std::string>& words, const Subjects& known);

/// One of `known`, or else a catalog entry that is not listed. Null if there is none.
std::shared_ptr<const Subject> find_subject(std::string_view target, const Subjects& known);

}  // namespace assay
