#include "reports/finding_record.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>

#include "core/base/error.h"
#include "core/base/target_prefix.h"
#include "reports/table.h"

namespace assay {
namespace {

nlohmann::json pack_map(const ErrorMap& map) {
  return {{"caption", map.caption}, {"rows", map.rows}};
}

ErrorMap unpack_map(const nlohmann::json& json) { return {json.at("caption"), json.at("rows")}; }

}  // namespace

std::vector<FindingGroup> group_findings(const std::vector<FindingRecord>& findings) {
  std::vector<FindingGroup> groups;
  using Likeness = std::tuple<std::string, std::string, Standing>;
  std::map<std::pair<Likeness, std::string>, int> counts;
  std::map<std::pair<Likeness, int>, size_t> places;
  for (const FindingRecord& record : findings) {
    const std::string& id = record.symptom_id.empty() ? record.id : record.symptom_id;
    const Likeness likeness{id.empty() ? record.target : id, record.backend, record.standing};
    // Two ids in one target are two faults, however alike they look.
    const auto key = std::pair(likeness, id.empty() ? 0 : counts[{likeness, record.target}]++);
    const auto [place, is_first] = places.emplace(key, groups.size());
    if (is_first) groups.emplace_back();
    groups[place->second].push_back(&record);
  }
  for (FindingGroup& group : groups)
    std::ranges::stable_sort(group, {}, [](const auto* one) { return one->saved.bulk(); });
  std::ranges::stable_sort(groups, {}, [](const auto& group) { return group.front()->standing; });
  return groups;
}

std::string replay_line(const FindingRecord& record) {
  if (record.case_file.empty()) return "";
  if (record.target.starts_with(kPythonPrefix)) return "";
  // A leading dash would read as a flag.
  return fmt::format("assay replay {}{}", record.case_file.starts_with('-') ? "./" : "",
                     shell_quote(record.case_file));
}

std::string pack_finding(const FindingRecord& record, size_t most_bytes) {
  const bool is_apart = record.saved.json.size() > most_bytes || record.saved.json.empty();
  std::error_code ignored;
  const nlohmann::json json{
      {"id", record.id},
      {"symptom_id", record.symptom_id},
      {"target", record.target},
      {"backend", record.backend},
      {"kind", name_of(record.finding.kind)},
      {"message", record.finding.message},
      {"map", pack_map(record.finding.map)},
      {"original_map", pack_map(record.original_map)},
      {"details", record.details},
      {"case", is_apart ? std::string_view() : record.saved.json},
      {"case_file", is_apart ? std::filesystem::absolute(record.case_file, ignored).string() : ""},
      {"program", record.saved.program},
      {"elements", record.saved.elements},
      {"standing", stored_name(record.standing)},
      {"reason", record.reason},
      {"occurrences", record.occurrences}};
  return json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

FindingRecord unpack_finding(std::string_view text) {
  try {
    const auto json = nlohmann::json::parse(text);
    FindingRecord record{
        .target = json.at("target"),
        .backend = json.at("backend"),
        .finding = {kFindingKindNames.parse(json.at("kind").get<std::string>()).value(),
                    json.at("message"), unpack_map(json.at("map"))},
        .details = json.at("details"),
        .case_file = json.value("case_file", ""),
        .saved = {json.at("case"), json.at("program"), json.at("elements")},
        .original_map = unpack_map(json.at("original_map")),
        .id = json.at("id"),
        .standing = kStandingNames.parse(json.at("standing").get<std::string>()).value(),
        .reason = json.at("reason"),
        .occurrences = json.at("occurrences"),
        .symptom_id = json.value("symptom_id", "")};
    if (record.standing == Standing::fixed && !record.reason.empty())
      record.standing = Standing::closed;
    return record;
  } catch (const std::exception& error) {
    throw InputError("a recorded finding is damaged: {}", error.what());
  }
}

}  // namespace assay
