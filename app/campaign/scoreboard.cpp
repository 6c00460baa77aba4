#include "app/campaign/scoreboard.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "properties/check/identity.h"

namespace assay::campaign {

void Scoreboard::count(const std::string& target, const Answer& answer) {
  if (!answer.obstacle.empty() && remarked_.emplace(target, true).second)
    add_obstacle(answer.obstacle);
  if (!answer.note.empty() && remarked_.emplace(target, false).second) add_note(answer.note);
  const auto check = std::ranges::find(report_.checks, target, &CheckRecord::target);
  if (check == report_.checks.end()) return;
  for (size_t i = 0; i < answer.tallies.size(); ++i) check->tallies.at(i) += answer.tallies[i];
  for (size_t i = 0; i < answer.reach.size(); ++i)
    reach_.try_emplace(target, answer.reach.size()).first->second[i] += answer.reach[i];
  for (const auto& [trait, cases] : answer.traits) report_.traits[check->family][trait] += cases;
}

void Scoreboard::add_note(const std::string& note) {
  if (std::ranges::count(report_.notes, note) == 0) report_.notes.push_back(note);
}

std::optional<Scoreboard::Lead> Scoreboard::add_failure(FindingRecord unshrunk) {
  constexpr int64_t kAlwaysShrunk = 8;
  // The id of a random program changes as it shrinks.
  Lead lead{unshrunk.target, unshrunk.backend,
            unshrunk.id == unshrunk.symptom_id ? symptom_of(unshrunk.finding) : unshrunk.id};
  Trail& trail = trails_[lead];
  if (++trail.failures == 1) {
    trail.first = std::move(unshrunk);
    ++discoveries_;
  }
  if (trail.failures <= kAlwaysShrunk || std::has_single_bit(static_cast<uint64_t>(trail.failures)))
    return lead;
  return std::nullopt;
}

void Scoreboard::add_shrunk(const Lead& lead, FindingRecord record) {
  Trail& trail = trails_.at(lead);
  record.occurrences = trail.failures - std::exchange(trail.credited, trail.failures);
  trail.finding = record.key();
  add_finding(std::move(record));
}

void Scoreboard::add_finding(FindingRecord record) {
  const auto [place, is_first] = findings_.try_emplace(record.key(), record);
  FindingRecord& kept = place->second;
  if (is_first || (!is_open(kept.standing) && is_open(record.standing))) {
    kept = std::move(record);
    ++discoveries_;
  } else if (is_open(record.standing)) {
    const int64_t occurrences = kept.occurrences + record.occurrences;
    if (record.saved.bulk() < kept.saved.bulk()) kept = std::move(record);
    kept.occurrences = occurrences;
  }
}

Report Scoreboard::snapshot() const {
  Scoreboard settled = *this;
  for (const auto& [lead, trail] : trails_) {
    if (trail.finding) {
      settled.findings_.at(*trail.finding).occurrences += trail.failures - trail.credited;
    } else {
      settled.add_shrunk(lead, trail.first);
    }
  }
  for (auto& [key, record] : settled.findings_) {
    record.occurrences = std::max<int64_t>(record.occurrences, 1);
    settled.report_.findings.push_back(std::move(record));
  }
  return std::move(settled.report_);
}

}  // namespace assay::campaign
