// What a history says over all its runs.

#include <algorithm>

#include "reports/history/history.h"

namespace assay {
namespace {

/// One finding, as its rows go by in order of their runs' position.
struct Course {
  int64_t latest_row = 0;
  std::string campaign;
  /// The machine and the case.
  std::string sighting;
  bool is_fixed = false;
  Moment failing_since;
  Moment fixed_since;
  int64_t occurrences = 0;

  void see(int64_t row, const RunRecord& run, bool passes, int64_t cases,
           const std::string& saved_case) {
    const bool is_same_campaign = run.campaign() == campaign;
    // One shard may replay the old case in vain while another finds a new one.
    if (passes && (is_fixed || (is_same_campaign && sighting != run.machine + saved_case))) return;
    sighting = run.machine + saved_case;
    if (latest_row == 0 || (is_fixed && !is_same_campaign))
      failing_since = {run.started, run.commit};
    if (passes) fixed_since = {run.started, run.commit};
    occurrences = cases + (is_same_campaign && !is_fixed ? occurrences : 0);
    latest_row = row;
    campaign = run.campaign();
    is_fixed = passes;
  }
};

Named<size_t> places_of(const std::vector<RunRecord>& runs) {
  Named<size_t> places;
  for (const RunRecord& run : runs) places.emplace(run.id, places.size());
  return places;
}

}  // namespace

std::vector<FindingRecord> History::findings() {
  std::vector<FindingRecord> all;
  read([&] {
    const std::vector<RunRecord> records = runs();
    const Named<size_t> places = places_of(records);
    std::map<std::array<std::string, 3>, Course> courses;
    database_.query(
        "SELECT findings.rowid, runs.id, findings.id, target, backend, status, occurrences, "
        "json_extract(record, '$.case') FROM findings JOIN runs ON run = number "
        "ORDER BY coalesce(commit_time, started), started, number",
        {}, [&](const Database::Row& row) {
          courses[{row.text(3), row.text(2), row.text(4)}].see(
              row.integer(0), records[places.at(row.text(1))],
              row.text(5) == kStandingNames[Standing::fixed], row.integer(6), row.text(7));
        });
    for (const auto& [key, course] : courses) {
      database_.query(
          "SELECT record FROM findings WHERE rowid = ?", {course.latest_row},
          [&](const Database::Row& row) { all.push_back(unpack_finding(row.text(0))); });
      FindingRecord& record = all.back();
      record.occurrences = course.occurrences;
      record.since = course.is_fixed ? course.fixed_since : course.failing_since;
      if (!course.is_fixed) record.last_passed = last_pass(record);
    }
  });
  return all;
}

std::optional<Moment> History::last_pass(const FindingRecord& record) {
  std::optional<Moment> found;
  // A run of the same commit that passed only missed the fault.
  database_.query(
      "SELECT started, commit_id FROM kernels JOIN checks ON kernel = kernels.number "
      "JOIN runs ON run = runs.number WHERE target = ?1 AND backend = ?2 AND failed = 0 "
      "AND passed > 0 AND started < ?3 AND (commit_id != ?4 OR ?4 = '') "
      "ORDER BY started DESC LIMIT 1",
      {record.target, record.backend, record.since->time, record.since->commit},
      [&](const Database::Row& row) { found = {row.number(0).value_or(0), row.text(1)}; });
  return found;
}

std::vector<History::Series> History::series() {
  std::map<int64_t, Series> by_number;
  read([&] {
    database_.query("SELECT number, name, machine, device FROM series", {}, [&](const auto& row) {
      by_number[row.integer(0)].trend = {row.text(1), row.text(2), row.text(3)};
    });
    std::vector<RunRecord> records = runs();
    const Named<size_t> places = places_of(records);
    std::ranges::stable_sort(records, {}, &RunRecord::position);
    for (const RunRecord& run : records) {
      database_.query(
          "SELECT series, time_ns, code, ceiling_share, "
          "iif(time_ns > 0, '', json_extract(details, '$.problem')) FROM timings WHERE run = ?",
          {number_of(run)}, [&, place = places.at(run.id)](const Database::Row& row) {
            Series& one = by_number[row.integer(0)];
            one.last.problem = row.text(4);
            one.last_run = place;
            if (row.number(1) <= 0) return;
            one.runs.push_back(place);
            one.trend.times_ns.push_back(row.number(1).value_or(0));
            one.codes.push_back(row.text(2));
            one.trend.ceiling_share = row.number(3);
          });
    }
  });
  std::vector<Series> all;
  for (auto& [number, one] : by_number) {
    if (!one.runs.empty()) all.push_back(std::move(one));
  }
  return all;
}

std::map<std::pair<std::string, std::string>, int64_t> History::experience() {
  std::map<std::pair<std::string, std::string>, int64_t> cases;
  database_.query(
      "SELECT target, fingerprint, sum(passed + failed) FROM checks "
      "JOIN kernels ON kernel = number GROUP BY kernel",
      {}, [&](const Database::Row& row) { cases[{row.text(0), row.text(1)}] += row.integer(2); });
  return cases;
}

}  // namespace assay
