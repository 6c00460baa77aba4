#pragma once

// The saved form of a case. docs/case-files.md describes it.

#include "core/base/error.h"
#include "properties/cases/case_source.h"
#include "properties/subjects/subject.h"

namespace assay {

/// Of the buffers that a case needs on the host.
inline constexpr int64_t kMaxCaseBytes = int64_t{16} << 30;

/// The case is sound, but its kernel is gone or no longer takes it.
class ObsoleteCaseError : public InputError {
 public:
  using InputError::InputError;
};

/// The text of a case file. Throws InputError.
std::string read_case_file(const std::filesystem::path& path);

/// Whether the case is of a manifest that is at none of the paths that it knows for it.
bool is_manifest_gone(std::string_view text, const std::filesystem::path& folder);

/// JSON. The finding and its back end are there for the reader; replay does not rely on them.
/// `folder` is where the file lies, from which it names a manifest.
std::string encode_case(const Subject& subject, const Case& test, const Finding& finding,
                        std::string_view backend, const std::filesystem::path& folder = {});

/// Gives null for an unknown target.
using SubjectFinder = std::function<std::shared_ptr<const Subject>(const std::string& target)>;

/// `program` replaces the text of the one saved. Throws InputError naming what is wrong.
Trial decode_case(std::string_view text, const SubjectFinder& find_subject,
                  const std::optional<std::string>& program = {},
                  const std::filesystem::path& folder = {}, int64_t most_bytes = kMaxCaseBytes);

}  // namespace assay
