#pragma once

#include "properties/outside/setting.h"
#include "reports/report.h"

namespace assay {

/// The findings that a project has accepted for now. docs/nightly.md describes the file.
class KnownFindings {
 public:
  KnownFindings() = default;
  /// With no file named, known-findings.toml if there is one. Throws InputError.
  explicit KnownFindings(std::filesystem::path file);

  /// Makes each open finding known or new. With no file, they stay as they are.
  void mark(std::vector<FindingRecord>& findings) const;
  /// For entries that match fixed findings alone.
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

    bool matches(const FindingRecord& record) const;
  };

  static Entry read_entry(const Setting& table);

  bool has_file_ = false;
  std::vector<Entry> entries_;
};

}  // namespace assay
