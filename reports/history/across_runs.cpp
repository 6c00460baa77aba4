// What a history says over all its runs.

#include <algorithm>
#include <ranges>

#include "core/base/util/hash.h"
#include "reports/history/history.h"

namespace assay {
namespace {

/// One row of the table of findings.
struct Sighting {
  int64_t row = 0;
  const RunRecord* run = nullptr;
  /// The one that the finding's back end had in that run.
  std::string device;
  /// A digest of its case.
  std::string saved_case;
  Standing standing = Standing::fresh;
  int64_t occurrences = 0;

  bool shares_place_with(const Sighting& other) const {
    return run->shares_machine_with(*other.run) && device == other.device;
  }

  /// Whether this later row ends that failure. A pass shows nothing about another case, another
  /// kind of device or machine, or a newer commit.
  bool ends(const Sighting& failure) const {
    const bool is_older = run->commit_time && failure.run->commit_time &&
                          *run->commit_time < *failure.run->commit_time;
    return !is_older && saved_case == failure.saved_case &&
           (standing == Standing::closed ? run->shares_machine_with(*failure.run)
                                         : shares_place_with(failure));
  }
};

/// One finding, as its rows go by in the order in which they were run.
struct Course {
  /// The latest in each place where it has not passed since.
  std::vector<Sighting> failures;
  /// The row that ended the last of those.
  Sighting ending;
  Moment since;
  std::optional<double> first_seen;
  /// In the latest campaign that saw it fail.
  int64_t occurrences = 0;

  void see(const Sighting& row) { is_open(row.standing) ? see_failure(row) : see_pass(row); }

  void see_failure(const Sighting& row) {
    if (!first_seen) first_seen = row.run->started;
    if (failures.empty()) since = {row.run->started, row.run->commit};
    const bool goes_on =
        !failures.empty() && failures.back().run->campaign() == row.run->campaign();
    occurrences = row.occurrences + (goes_on ? occurrences : 0);
    std::erase_if(failures, [&](const Sighting& old) { return old.shares_place_with(row); });
    failures.push_back(row);
  }

  void see_pass(const Sighting& row) {
    const size_t ended =
        std::erase_if(failures, [&](const Sighting& old) { return row.ends(old); });
    // A merge may bring a pass without the failure that it answers.
    const bool is_news = ended > 0 || ending.run == nullptr ||
                         (ending.standing == Standing::closed && row.standing == Standing::fixed);
    if (!failures.empty() || !is_news) return;
    ending = row;
    since = {row.run->started, row.run->commit};
  }

  const Sighting& shown_to(const RunRecord& asker) const {
    for (const Sighting& failure : std::views::reverse(failures)) {
      if (failure.run->shares_machine_with(asker)) return failure;
    }
    return failures.empty() ? ending : failures.back();
  }
};

Named<size_t> places_of(const std::vector<RunRecord>& runs) {
  Named<size_t> places;
  for (const RunRecord& run : runs) places.emplace(run.id, places.size());
  return places;
}

}  // namespace

std::vector<FindingRecord> History::findings(const RunRecord& asker) {
  std::vector<FindingRecord> all;
  read([&] {
    const std::vector<RunRecord> records = runs();
    const Named<size_t> places = places_of(records);
    std::map<std::array<std::string, 3>, Course> courses;
    database_.query(
        "SELECT findings.rowid, runs.id, findings.id, target, backend, status, occurrences, "
        "json_extract(record, '$.case'), json_extract(record, '$.reason'), "
        "(SELECT device FROM backends WHERE backends.run = number AND name = backend) "
        "FROM findings JOIN runs ON run = number ORDER BY started, number",
        {}, [&](const Database::Row& row) {
          Standing standing = row.text(8).empty() ? Standing::fixed : Standing::closed;
          if (row.text(5) != stored_name(Standing::fixed)) standing = Standing::fresh;
          courses[{row.text(3), row.text(2), row.text(4)}].see(
              {row.integer(0), &records[places.at(row.text(1))], row.text(9), digest(row.text(7)),
               standing, row.integer(6)});
        });
    for (const auto& [key, course] : courses) {
      database_.query(
          "SELECT record FROM findings WHERE rowid = ?", {course.shown_to(asker).row},
          [&](const Database::Row& row) { all.push_back(unpack_finding(row.text(0))); });
      FindingRecord& record = all.back();
      record.since = course.since;
      record.first_seen = course.first_seen.value_or(course.since.time);
      if (course.failures.empty()) continue;
      record.occurrences = course.occurrences;
      record.last_passed = last_pass(record);
      for (const Sighting& failure : course.failures) {
        if (std::ranges::count(record.machines, failure.run->machine) == 0)
          record.machines.push_back(failure.run->machine);
      }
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
