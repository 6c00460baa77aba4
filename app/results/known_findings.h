#pragma once

#include <set>

#include "properties/subjects/manifest/setting.h"
#include "reports/report.h"

namespace assay {

/// The findings that a project has accepted for now. docs/nightly.md describes the file.
class KnownFindings {
 public:
  KnownFindings() = default;
  /// With no file named, known-findings.toml if there is one. Throws InputError.
  explicit KnownFindings(std::filesystem::path file);

  static constexpr const char* kUsualFile = "known-findings.toml";

  /// An entry may hold the id of a symptom, as earlier releases gave no other. This ties it to the
  /// faults that a history first had with that symptom, so that it excuses no later one.
  void tie_to(const std::vector<FindingRecord>& earlier);

  bool is_empty() const { return entries_.empty(); }
  bool excuses(const FindingRecord& record) const;
  /// Makes each open finding known or new. With no file, they stay as they are.
  void mark(std::vector<FindingRecord>& findings) const;
  /// For entries that match no open finding any more, or only by its symptom.
  std::vector<std::string> remarks_on(const std::vector<FindingRecord>& findings) const;

 private:
  /// An empty field matches anything.
  struct Entry {
    std::string id;
    std::string target;
    std::string kind;
    std::string backend;
    std::string reason;
    Origin origin;
    /// The ids that it stands for, if `id` is that of a symptom.
    std::set<std::string> faults;

    bool matches(const FindingRecord& record) const;
  };

  static Entry read_entry(const Setting& table);

  bool has_file_ = false;
  std::vector<Entry> entries_;
};

}  // namespace assay
