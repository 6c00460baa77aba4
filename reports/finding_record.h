#pragma once

#include <tuple>
#include <vector>

#include "core/base/finding.h"

namespace assay {

/// A finding is new until it is mended, or put on the list of known ones.
enum class Standing : uint8_t { fresh, known, fixed };

inline constexpr auto kStandingNames = enum_names<Standing>("new", "known", "fixed");

/// The back end of a finding where assay itself, and no kernel's process, crashed or hung.
inline constexpr std::string_view kHarness = "assay";

/// When something happened, and at which commit if that is known.
struct Moment {
  double time = 0;
  std::string commit;
};

/// What a case's files hold.
struct SavedCase {
  std::string json;
  /// Empty unless it is of a tensor program.
  std::string program;
  /// In its largest buffer.
  int64_t elements = 0;

  /// A large input takes less text than a small one, as it is saved as its recipe.
  auto bulk() const { return std::pair(elements, json.size()); }
};

struct FindingRecord {
  std::string target;
  std::string backend;
  Finding finding;
  /// The case, as lines of text.
  std::vector<std::string> details;
  /// Empty if it was not saved.
  std::string case_file;
  SavedCase saved;
  /// Of the case before it was shrunk.
  ErrorMap original_map;
  /// Shared by findings that seem to be one fault.
  std::string id;
  Standing standing = Standing::fresh;
  /// Why it is known.
  std::string reason;
  /// The failing cases that it stands for.
  int64_t occurrences = 1;
  /// These come from a history. The second is the last run before then in which its target passed.
  std::optional<Moment> since;
  std::optional<Moment> last_passed;

  /// What a history follows it by.
  auto key() const { return std::tuple(id, target, backend); }
};

/// Findings of one fault on one back end, the one with the smallest case first.
using FindingGroup = std::vector<const FindingRecord*>;

/// New ones first, and fixed ones last.
std::vector<FindingGroup> group_findings(const std::vector<FindingRecord>& findings);

/// The command that runs it again. Empty if its case was not saved.
std::string replay_line(const FindingRecord& record);

/// As JSON, for a history or another process. What depends on a folder or a history is left out.
std::string pack_finding(const FindingRecord& record);
/// Throws InputError.
FindingRecord unpack_finding(std::string_view text);

}  // namespace assay
