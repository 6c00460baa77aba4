#pragma once

#include <algorithm>
#include <tuple>
#include <vector>

#include "core/base/finding.h"

namespace assay {

/// A finding is new until it is put on the list of known ones, or its case passes and so it is
/// fixed. It is closed if its case can no longer be run, as when its manifest is gone.
enum class Standing : uint8_t { fresh, known, fixed, closed };

inline constexpr auto kStandingNames = enum_names<Standing>("new", "known", "fixed", "closed");

constexpr bool is_open(Standing standing) { return standing < Standing::fixed; }

/// A history holds a closed finding as a fixed one with a reason.
inline std::string_view stored_name(Standing standing) {
  return kStandingNames[std::min(standing, Standing::fixed)];
}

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
  /// Why it is known, or closed.
  std::string reason;
  /// The failing cases that it stands for.
  int64_t occurrences = 1;
  /// These come from a history. The second is the last run before then in which its target passed.
  std::optional<Moment> since;
  std::optional<Moment> last_passed;
  /// From a history too: when it first failed, and the machines on which it is open.
  double first_seen = 0;
  std::vector<std::string> machines;
  /// Shared by findings with one symptom in one kernel's source, which may be several faults. It
  /// is empty in what an earlier release has recorded, whose ids were these.
  std::string symptom_id;

  /// What a history follows it by.
  auto key() const { return std::tuple(id, target, backend); }
};

/// Findings that seem to be of one fault, on one back end and each in another target. The one with
/// the smallest case comes first.
using FindingGroup = std::vector<const FindingRecord*>;

/// New ones first, and fixed ones last.
std::vector<FindingGroup> group_findings(const std::vector<FindingRecord>& findings);

/// The command that runs it again. Empty if its case was not saved.
std::string replay_line(const FindingRecord& record);

/// As JSON, for a history or another process. What depends on a folder or a history is left out.
/// A case of over `most_bytes` is replaced by the path of its file, if it has one.
std::string pack_finding(const FindingRecord& record, size_t most_bytes = SIZE_MAX);
/// Throws InputError.
FindingRecord unpack_finding(std::string_view text);

}  // namespace assay
