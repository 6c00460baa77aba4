// Writing and reading whole runs.

#include "reports/history/history.h"

#include <nlohmann/json.hpp>

#include "core/base/error.h"
#include "reports/history/schema.h"

namespace assay {
namespace {

using Details = nlohmann::json;

/// In bytes. SQLite refuses a row of a gigabyte.
constexpr size_t kLargestCase = size_t{1} << 29;

std::string dump(const Details& details) {
  return details.dump(-1, ' ', false, Details::error_handler_t::replace);
}

void read_details(const Database& database, const std::string& text,
                  const std::function<void(const Details&)>& read) {
  try {
    read(Details::parse(text));
  } catch (const Details::exception& error) {
    throw InputError("{}: a run is damaged: {}", database.file().string(), error.what());
  }
}

std::string pack_details(const RunRecord& about, const Report& report) {
  Details traits = Details::object();
  for (const auto& [family, counts] : report.traits) {
    for (const auto& [trait, cases] : counts)
      traits[family][trait.aspect][trait.topic][trait.value] = cases;
  }
  std::vector<std::string> idle;
  Details sources = Details::object();
  for (const CheckRecord& check : report.checks) {
    if (!check.source_digest.empty()) sources[check.target] = check.source_digest;
    if (!check.has_run()) idle.push_back(check.target);
  }
  return dump({{"idle", idle},
               {"sources", sources},
               {"host", about.is_named_after_host ? Details(about.machine) : Details()},
               {"seconds", report.seconds},
               {"notes", report.notes},
               {"obstacles", report.obstacles},
               {"traits", traits}});
}

void unpack_details(const Details& details, Report& report) {
  report.seconds = details.at("seconds");
  details.at("notes").get_to(report.notes);
  details.at("obstacles").get_to(report.obstacles);
  for (const auto& [family, aspects] : details.at("traits").items()) {
    for (const auto& [aspect, topics] : aspects.items()) {
      for (const auto& [topic, values] : topics.items()) {
        for (const auto& [value, cases] : values.items())
          report.traits[family][{aspect, topic, value}] = cases;
      }
    }
  }
}

std::string pack_timing(const Timed& timed) {
  Details details{{"repetitions_ns", timed.repetitions_ns}};
  if (!timed.problem.empty()) details["problem"] = timed.problem;
  if (const auto& all = timed.aggregates)
    details["aggregates"] = {all->mean_ns, all->deviation_ns, all->count};
  return dump(details);
}

void unpack_timing(const Details& details, Timed& timed) {
  details.at("repetitions_ns").get_to(timed.repetitions_ns);
  timed.problem = details.value("problem", "");
  if (const auto all = details.find("aggregates"); all != details.end())
    timed.aggregates = {all->at(0), all->at(1), all->at(2)};
}

}  // namespace

History::History(const std::filesystem::path& file, Access access)
    : database_(file, access == or_new) {
  if (access == existing && is_blank(database_)) database_.move_to_memory();
  prepare_schema(database_);
  if (access == existing) database_.run_script("PRAGMA query_only = ON");
}

bool History::save(const Run& run) {
  const RunRecord& about = run.about;
  const std::string details = pack_details(about, run.report);
  bool is_news = false;
  database_.write([&] {
    is_news =
        database_.integer("SELECT revision FROM runs WHERE id = ?", {about.id}) < about.revision;
    if (!is_news) return;
    database_.query("DELETE FROM runs WHERE id = ?", {about.id});
    const int64_t number = *database_.integer(
        "INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING number",
        {about.id, about.revision, about.command, about.machine, about.commit, about.commit_time,
         about.started, about.seed, about.shard.index, about.shard.count,
         int64_t{about.is_finished ? 1 : 0}, details});
    save_checks(number, run.report);
    save_timings(number, run);
    for (const FindingRecord& record : run.report.findings) {
      database_.query(
          "INSERT INTO findings VALUES (?, ?, ?, ?, ?, ?, ?)",
          {number, record.id, record.target, record.backend, stored_name(record.standing),
           record.occurrences, pack_finding(record, kLargestCase)});
    }
  });
  return is_news;
}

void History::save_checks(int64_t number, const Report& report) {
  for (const BackendRecord& backend : report.backends) {
    database_.query("INSERT INTO backends VALUES (?, ?, ?, ?)",
                    {number, backend.name, backend.device(), backend.driver()});
  }
  for (const CheckRecord& check : report.checks) {
    if (!check.has_run()) continue;
    const std::initializer_list<Database::Value> key{check.target, check.fingerprint, check.family};
    database_.query("INSERT OR IGNORE INTO kernels VALUES (NULL, ?, ?, ?)", key);
    const int64_t kernel = *database_.integer(
        "SELECT number FROM kernels WHERE target = ? AND fingerprint = ? AND family = ?", key);
    for (size_t i = 0; i < check.tallies.size(); ++i) {
      const Tally& tally = check.tallies[i];
      if (tally.total() == 0) continue;
      database_.query("INSERT INTO checks VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                      {number, kernel, report.backends.at(i).name, tally.passed, tally.failed,
                       tally.undecided, tally.empty, tally.budget_used});
    }
  }
}

void History::save_timings(int64_t number, const Run& run) {
  for (const Timed& timed : run.timings) {
    const std::initializer_list<Database::Value> key{run.about.machine, timed.device, timed.name};
    database_.query("INSERT OR IGNORE INTO series VALUES (NULL, ?, ?, ?)", key);
    const int64_t series = *database_.integer(
        "SELECT number FROM series WHERE machine = ? AND device = ? AND name = ?", key);
    database_.query(
        "INSERT INTO timings VALUES (?, ?, ?, ?, ?, ?)",
        {number, series, timed.problem.empty() ? std::optional(timed.time_ns) : std::nullopt,
         timed.code, timed.ceiling_share, pack_timing(timed)});
  }
}

std::vector<RunRecord> History::runs() {
  std::vector<RunRecord> all;
  database_.query(
      "SELECT id, revision, command, machine, commit_id, commit_time, started, seed, shard, "
      "shards, "
      "finished, CASE WHEN json_valid(details) THEN machine = json_extract(details, '$.host') END, "
      "CASE WHEN json_valid(details) THEN json_type(details, '$.idle') IS NOT NULL END "
      "FROM runs ORDER BY started, number",
      {}, [&](const Database::Row& row) {
        all.push_back({row.text(0),
                       row.integer(1),
                       row.text(2),
                       row.text(3),
                       row.text(4),
                       row.number(5),
                       row.number(6).value_or(0),
                       row.text(7),
                       {row.integer(8), row.integer(9)},
                       row.integer(10) != 0,
                       row.integer(11) != 0,
                       row.integer(12) != 0});
      });
  return all;
}

int64_t History::number_of(const RunRecord& about) {
  return database_.integer("SELECT number FROM runs WHERE id = ?", {about.id}).value_or(0);
}

Run History::load(const RunRecord& about) {
  Run run{about};
  read([&] {
    run.report = load_checks(about);
    run.timings = load_timings(about);
    database_.query("SELECT record FROM findings WHERE run = ? ORDER BY rowid", {number_of(about)},
                    [&](const Database::Row& row) {
                      run.report.findings.push_back(unpack_finding(row.text(0)));
                    });
  });
  return run;
}

Report History::load_checks(const RunRecord& about) {
  const int64_t number = number_of(about);
  Report report{.command = about.command};
  std::vector<std::string> idle;
  std::map<std::string, std::string> sources;
  database_.query("SELECT details FROM runs WHERE number = ?", {number}, [&](const auto& row) {
    read_details(database_, row.text(0), [&](const Details& all) {
      unpack_details(all, report);
      idle = all.value("idle", idle);
      sources = all.value("sources", sources);
    });
  });
  Named<size_t> columns;
  database_.query(
      "SELECT name, device || iif(driver = '', '', ', ' || driver) FROM backends WHERE run = ? "
      "ORDER BY rowid",
      {number}, [&](const Database::Row& row) {
        columns.emplace(row.text(0), report.backends.size());
        report.backends.push_back({row.text(0), row.text(1)});
      });
  database_.query(
      "SELECT target, family, fingerprint, backend, passed, failed, undecided, empty, budget_used "
      "FROM checks JOIN kernels ON kernel = number WHERE run = ? ORDER BY kernel",
      {number}, [&](const Database::Row& row) {
        if (report.checks.empty() || report.checks.back().target != row.text(0)) {
          report.checks.push_back(
              {row.text(0), std::vector<Tally>(columns.size()), {}, row.text(1), row.text(2)});
        }
        report.checks.back().tallies.at(columns.at(row.text(3))) = {
            row.integer(4),           row.integer(5), row.integer(6), row.integer(7), 0,
            row.number(8).value_or(0)};
      });
  for (const std::string& target : idle)
    report.checks.push_back({target, std::vector<Tally>(columns.size())});
  for (CheckRecord& check : report.checks) check.source_digest = sources[check.target];
  return report;
}

bool History::has_timings(const RunRecord& about) {
  return database_.integer("SELECT 1 FROM timings WHERE run = ? LIMIT 1", {number_of(about)})
      .has_value();
}

std::vector<Timed> History::load_timings(const RunRecord& about) {
  std::vector<Timed> all;
  database_.query(
      "SELECT name, device, time_ns, code, ceiling_share, details FROM timings "
      "JOIN series ON series = number WHERE run = ? ORDER BY series",
      {number_of(about)}, [&](const Database::Row& row) {
        all.push_back({.name = row.text(0),
                       .device = row.text(1),
                       .time_ns = row.number(2).value_or(0),
                       .code = row.text(3),
                       .ceiling_share = row.number(4)});
        read_details(database_, row.text(5),
                     [&](const Details& details) { unpack_timing(details, all.back()); });
      });
  return all;
}

}  // namespace assay
