#include "app/results/known_findings.h"

#include <algorithm>

#include "app/workload/matching.h"
#include "core/base/util/text.h"

namespace assay {

KnownFindings::KnownFindings(std::filesystem::path file) {
  constexpr int64_t kVersion = 1;
  if (file.empty()) {
    file = kUsualFile;
    if (std::error_code ignored; !exists(file, ignored)) return;
  }
  has_file_ = true;
  const Setting root = Setting::read(file, "the list of known findings", kVersion);
  root.allow_only({"version", "finding"});
  if (const std::optional<Setting> findings = root.find("finding"))
    std::ranges::transform(findings->items(), std::back_inserter(entries_), read_entry);
}

KnownFindings::Entry KnownFindings::read_entry(const Setting& table) {
  table.allow_only({"id", "target", "kind", "backend", "reason"});
  const auto text = [&](std::string_view key) {
    return table.find(key) ? std::string(trimmed(table.at(key).text())) : "";
  };
  const auto choice = [&](std::string_view key, const std::vector<std::string>& words) {
    return table.find(key) ? words[table.at(key).one_of(words)] : "";
  };
  Entry entry{lower_case(text("id")),
              text("target"),
              choice("kind", {kFindingKindNames.names.begin(), kFindingKindNames.names.end()}),
              choice("backend", {"sim", "cpu", "cuda", std::string(kHarness)}),
              text("reason"),
              table.origin};
  if (entry.id.empty() && entry.target.empty()) table.fail("a finding needs an id or a target");
  if (entry.reason.empty()) table.fail("a finding needs a reason");
  if (!entry.id.empty() &&
      (entry.id.size() != 8 || entry.id.find_first_not_of("0123456789abcdef") != std::string::npos))
    table.at("id").fail("an id has 8 hexadecimal digits, as a report gives it");
  return entry;
}

bool KnownFindings::Entry::matches(const FindingRecord& record) const {
  const bool has_symptom =
      id == record.symptom_id && (faults.empty() || faults.contains(record.id));
  return (id.empty() || id == record.id || has_symptom) &&
         (target.empty() || glob_matches(target, record.target)) &&
         (kind.empty() || kind == name_of(record.finding.kind)) &&
         (backend.empty() || backend == record.backend);
}

void KnownFindings::tie_to(const std::vector<FindingRecord>& earlier) {
  for (Entry& entry : entries_) {
    std::map<double, std::set<std::string>> by_run;
    for (const FindingRecord& record : earlier) {
      if (record.symptom_id == entry.id && record.id != entry.id)
        by_run[record.first_seen].insert(record.id);
    }
    if (!by_run.empty()) entry.faults = by_run.begin()->second;
  }
}

bool KnownFindings::excuses(const FindingRecord& record) const {
  return std::ranges::any_of(entries_, [&](const Entry& entry) { return entry.matches(record); });
}

void KnownFindings::mark(std::vector<FindingRecord>& findings) const {
  for (FindingRecord& record : findings) {
    if (!has_file_ || !is_open(record.standing)) continue;
    const auto entry = std::ranges::find_if(entries_, [&](auto& e) { return e.matches(record); });
    record.standing = entry == entries_.end() ? Standing::fresh : Standing::known;
    record.reason = entry == entries_.end() ? "" : entry->reason;
  }
}

std::vector<std::string> KnownFindings::remarks_on(
    const std::vector<FindingRecord>& findings) const {
  std::vector<std::string> remarks;
  for (const Entry& entry : entries_) {
    const auto has = [&](bool is_fixed) {
      return std::ranges::any_of(findings, [&](const FindingRecord& record) {
        return entry.matches(record) && is_open(record.standing) != is_fixed;
      });
    };
    if (has(true) && !has(false))
      remarks.push_back(
          entry.origin.says("this finding is fixed or closed, and can leave the list"));
    for (const FindingRecord& record : findings) {
      if (entry.id.empty() || entry.id == record.id || !entry.matches(record)) continue;
      remarks.push_back(entry.origin.says(fmt::format(
          "this id names only a symptom; put {} in its place, which names the fault", record.id)));
    }
  }
  return remarks;
}

}  // namespace assay
