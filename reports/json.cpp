#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "reports/dates.h"
#include "reports/report.h"

namespace assay {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kSchema = 1;

template <class Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

Json encode_moment(const std::optional<Moment>& moment) {
  return moment ? Json{{"date", format_iso_date(moment->time)}, {"commit", moment->commit}}
                : Json();
}

Json encode(const FindingRecord& record) {
  return {{"kind", name_of(record.finding.kind)},
          {"target", record.target},
          {"backend", record.backend},
          {"case_file", record.case_file.empty() ? Json() : Json(record.case_file)},
          {"message", record.finding.message},
          {"details", record.details},
          {"id", record.id},
          {"status", kStandingNames[record.standing]},
          {"reason", record.reason},
          {"occurrences", record.occurrences},
          {"since", encode_moment(record.since)},
          {"last_passed", encode_moment(record.last_passed)}};
}

Json encode(const Measurement& m) {
  Json sizes = Json::object();
  for (const auto& [axis, extent] : m.sizes) sizes[axis] = extent;
  Json peers = Json::array();
  for (const auto& [name, timing] : m.peers)
    peers.push_back(
        {{"name", name}, {"time_ns", timing.nanoseconds}, {"variation", timing.variation}});
  return {{"name", benchmark_name(m.target, m.sizes)},
          {"target", m.target},
          {"backend", m.backend},
          {"sizes", sizes},
          {"knobs", m.knobs},
          {"time_ns", m.timing.nanoseconds},
          {"variation", m.timing.variation},
          {"repetitions_ns", m.timing.repetitions_ns},
          {"code", m.code},
          {"bytes", m.bytes},
          {"gbps", m.gbps()},
          {"ceiling_gbps", m.ceiling_gbps},
          {"ceiling_share", or_null(m.ceiling_share())},
          {"peer", peers.empty() ? Json() : peers[0]["name"]},
          {"peer_time_ns", peers.empty() ? Json() : peers[0]["time_ns"]},
          {"peers", peers}};
}

Json encode(const CandidateRecord& candidate) {
  return {
      {"target", candidate.target}, {"backend", candidate.backend}, {"time_ns", candidate.time_ns}};
}

Json encode(const ExhaustiveRecord& record) {
  return {{"target", record.target},           {"backend", record.backend},
          {"inputs", record.inputs},           {"worst_ulp", record.worst_ulp},
          {"worst_input", record.worst_input}, {"overflowed", record.overflowed},
          {"seconds", record.seconds}};
}

Json encode(const BackendRecord& backend) {
  return {{"name", backend.name}, {"description", backend.description}};
}

Json encode(const GateRecord& gate) {
  Json steps = Json::array();
  for (const auto& [name, verdict, detail] : gate.steps)
    steps.push_back({{"name", name}, {"verdict", name_of(verdict)}, {"detail", detail}});
  Json sizes = Json::object();
  for (const auto& [name, least, greatest] : gate.sizes)
    sizes[name] = {{"min", least}, {"max", greatest}};
  return {{"target", gate.target},
          {"steps", steps},
          {"sizes", std::move(sizes)},
          {"typical_relative_error", or_null(gate.typical_resolution)},
          {"smallest_relative_error", or_null(gate.resolution)},
          {"repeatable", or_null(gate.is_repeatable)},
          {"not_checked", gate.unchecked}};
}

Json encode(const Comparison& one) {
  return {{"name", one.name},
          {"ratio", or_null(one.ratio)},
          {"verdict", name_of(one.verdict)},
          {"interval",
           one.interval ? Json::array({one.interval->first, one.interval->second}) : Json()},
          {"old_ns", one.ratio ? Json(one.old_ns) : Json()},
          {"new_ns", one.ratio ? Json(one.new_ns) : Json()},
          {"samples", one.samples},
          {"same_code", or_null(one.has_same_code)},
          {"reason", one.reason}};
}

Json encode(const Trend& trend) {
  Json changes = Json::array();
  for (const LevelChange& change : trend.changes) {
    changes.push_back(
        {{"ratio", change.ratio()},
         {"verdict", name_of(change.ratio() > 1 ? Change::regressed : Change::improved)},
         {"at", encode_moment(change.at)},
         {"after", encode_moment(change.from)},
         {"by", encode_moment(change.to)},
         {"same_code", or_null(change.has_same_code)},
         {"drift", change.point.is_drift()},
         {"alarm", change.is_alarm()}});
  }
  return {{"name", trend.name},
          {"machine", trend.machine},
          {"device", trend.device},
          {"runs", trend.times_ns.size()},
          {"time_ns", trend.times_ns.back()},
          {"ceiling_share", or_null(trend.ceiling_share)},
          {"changes", changes}};
}

Json encode(const RunRecord& run) {
  return {{"id", run.id},
          {"command", run.command},
          {"date", format_iso_date(run.started)},
          {"commit", run.commit},
          {"machine", run.machine},
          {"seed", run.seed},
          {"shard", fmt::format("{}/{}", run.shard.index, run.shard.count)},
          {"finished", run.is_finished}};
}

Json encode_findings(const Report& report, bool is_fixed) {
  Json all = Json::array();
  for (const FindingRecord& record : report.findings) {
    if (is_open(record.standing) != is_fixed) all.push_back(encode(record));
  }
  return all;
}

template <class Record>
Json encode_all(const std::vector<Record>& records) {
  Json all = Json::array();
  for (const Record& record : records) all.push_back(encode(record));
  return all;
}

Json encode_checks(const Report& report) {
  Json all = Json::array();
  for (const CheckRecord& check : report.checks) {
    for (size_t i = 0; i < report.backends.size() && check.has_run(); ++i) {
      const Tally& tally = check.tallies.at(i);
      all.push_back({{"target", check.target},
                     {"backend", report.backends[i].name},
                     {"passed", tally.passed},
                     {"failed", tally.failed},
                     {"undecided", tally.undecided},
                     {"elements", tally.elements},
                     {"budget_used", tally.budget_used}});
    }
  }
  return all;
}

Json encode_coverage(const Report& report) {
  Json all = Json::array();
  for (const auto& [cell, cases] : report.coverage) {
    for (size_t i = 0; i < cases.size(); ++i) {
      all.push_back({{"op", cell.op},
                     {"dtype", name_of(cell.dtype)},
                     {"backend", report.backends[i].name},
                     {"cases", cases[i]}});
    }
  }
  return all;
}

Json encode_mutants(const Report& report) {
  const auto listed = [&](MutantRecord::Fate fate) {
    Json all = Json::array();
    for (const MutantRecord& mutant : report.mutants) {
      if (mutant.fate != fate) continue;
      all.push_back(
          {{"target", mutant.target}, {"kind", mutant.kind}, {"mutation", mutant.description}});
      if (fate == MutantRecord::excused) all.back()["reason"] = mutant.reason;
    }
    return all;
  };
  const MutationScore score = MutationScore::of(report.mutants);
  return {{"seed", or_null(report.seed)},
          {"seconds", report.seconds},
          {"mutants", score.total()},
          {"killed", score.killed},
          {"equivalent", score.identical + score.excused},
          {"identical", score.identical},
          {"excused", score.excused},
          {"survived", score.survived},
          {"killed_by_usual_test", score.killed_by_usual_test},
          {"survivors", listed(MutantRecord::survived)},
          {"excuses", listed(MutantRecord::excused)}};
}

std::string finish(Json head, const Json& rest) {
  head.update(rest);
  // A file's name need not be valid UTF-8.
  return head.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

Json head(std::string_view command, std::string_view verdict) {
  return {{"schema", kSchema}, {"command", command}, {"verdict", verdict}};
}

}  // namespace

std::string format_json(const Report& report) {
  if (!report.mutants.empty())
    return finish(head(report.command, name_of(report.verdict())), encode_mutants(report));
  if (const auto& comparisons = report.comparisons) {
    return finish(head(report.command, name_of(report.verdict())),
                  {{"seconds", report.seconds},
                   {"min_effect", comparisons->min_effect},
                   {"comparisons", encode_all(comparisons->all)},
                   {"added", comparisons->added},
                   {"removed", comparisons->removed},
                   {"notes", report.notes},
                   {"obstacles", report.obstacles}});
  }
  return finish(head(report.command, name_of(report.verdict())),
                {{"seed", or_null(report.seed)},
                 {"cases", report.tally().total()},
                 {"undecided", report.tally().undecided},
                 {"elements", report.tally().elements},
                 {"seconds", report.seconds},
                 {"launches", or_null(report.launches)},
                 {"backends", encode_all(report.backends)},
                 {"findings", encode_findings(report, false)},
                 {"fixed", encode_findings(report, true)},
                 {"benchmarks", encode_all(report.benchmarks)},
                 {"candidates", encode_all(report.candidates)},
                 {"exhaustive", encode_all(report.exhaustive)},
                 {"checks", encode_checks(report)},
                 {"gates", encode_all(report.gates)},
                 {"coverage", encode_coverage(report)},
                 {"trends", encode_all(report.trends)},
                 {"runs", encode_all(report.runs)},
                 {"notes", report.notes},
                 {"obstacles", report.obstacles}});
}

std::string format_json(std::string_view command, const Listing& listing) {
  Json items = Json::array();
  for (const TableRow& row : listing.rows) {
    Json& item = items.emplace_back(Json::object());
    for (size_t i = 0; i < row.size(); ++i) item[listing.columns.at(i)] = row[i];
  }
  return finish(head(command, name_of(Verdict::pass)), {{listing.name, items}});
}

std::string format_json(std::string_view command, std::string_view verdict,
                        std::string_view error) {
  return finish(head(command, verdict), {{"error", error}});
}

}  // namespace assay
