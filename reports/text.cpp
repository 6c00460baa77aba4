#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "core/base/target_prefix.h"
#include "core/base/util/text.h"
#include "reports/phrases.h"
#include "reports/report.h"
#include "reports/table.h"

namespace assay {
namespace {

std::string format_tally(const Tally& tally) {
  if (tally.failed > 0) return "FAILED";
  if (tally.total() == 0) return "not run";
  const std::string passed = fmt::format("{} passed", tally.passed);
  return tally.undecided == 0 ? passed : fmt::format("{}, {} undecided", passed, tally.undecided);
}

std::string format_checks(const Report& report) {
  std::vector<TableRow> rows{{"checked"}};
  for (const BackendRecord& backend : report.backends) rows[0].push_back(backend.name);
  for (const CheckRecord& check : report.checks) {
    if (!check.has_run()) continue;
    TableRow& row = rows.emplace_back(TableRow{std::string(short_target(check.target))});
    std::ranges::transform(check.tallies, std::back_inserter(row), format_tally);
  }
  return rows.size() == 1 ? "" : format_table(rows) + "\n";
}

TableRow format_measurement(const Measurement& m) {
  std::vector<int64_t> extents;
  for (const auto& size : m.sizes) extents.push_back(size.second);
  TableRow row{
      std::string(short_target(m.target)), fmt::to_string(fmt::join(extents, "x")),
      format_time(m.timing.nanoseconds),   fmt::format("{:.1f}%", 100 * m.timing.variation),
      fmt::format("{:.1f}", m.gbps()),     m.is_cold ? "-" : "cached"};
  if (m.ceiling_share()) row.back() = fmt::format("{:.0f}%", 100 * *m.ceiling_share());
  for (const auto& [name, value] : m.knobs) row.front() += fmt::format(" {}={}", name, value);
  std::vector<std::string> rivals;
  for (const auto& [name, timing] : m.peers)
    rivals.push_back(fmt::format("{:.2f}x the speed of {} ({})",
                                 timing.nanoseconds / m.timing.nanoseconds, name,
                                 format_time(timing.nanoseconds)));
  if (!rivals.empty()) row.push_back(fmt::to_string(fmt::join(rivals, ", ")));
  return row;
}

std::string format_benchmarks(const Report& report, const std::string& backend) {
  std::vector<TableRow> rows{{"", "sizes", "time", "±", "GB/s", "of copy"}};
  for (const Measurement& measurement : report.benchmarks) {
    if (measurement.backend != backend) continue;
    rows[0][0] = "timed on " + backend;
    if (measurement.ceiling_gbps > 0)
      rows[0][0] += fmt::format(" (copy: {:.1f} GB/s)", measurement.ceiling_gbps);
    rows.push_back(format_measurement(measurement));
  }
  return rows.size() == 1 ? "" : format_table(rows, "<>>>>>") + "\n";
}

/// The entries of one op, taken together.
struct OpRecord {
  std::string name;
  int64_t entries = 0;
  std::vector<Tally> tallies;
  /// By back end, the timing that moves data fastest. One from the cache counts only if all are.
  std::map<std::string, const Measurement*> fastest;
};

std::vector<OpRecord> group_by_op(const Report& report) {
  std::vector<OpRecord> ops;
  for (const CheckRecord& check : report.checks) {
    if (!check.has_run()) continue;
    const std::string name = check.op.empty() ? std::string(short_target(check.target)) : check.op;
    auto op = std::ranges::find(ops, name, &OpRecord::name);
    if (op == ops.end()) op = ops.insert(op, {name, 0, std::vector<Tally>(check.tallies.size())});
    ++op->entries;
    for (size_t i = 0; i < check.tallies.size(); ++i) op->tallies[i] += check.tallies[i];
    for (const Measurement& own : report.benchmarks) {
      if (own.target != check.target) continue;
      const Measurement*& best = op->fastest[own.backend];
      if (best == nullptr ||
          std::pair(own.is_cold, own.gbps()) > std::pair(best->is_cold, best->gbps()))
        best = &own;
    }
  }
  return ops;
}

std::string format_speed(const Measurement& m) {
  if (const std::optional<double> share = m.ceiling_share())
    return fmt::format("{:.1f} GB/s, {:3.0f}% of copy", m.gbps(), 100 * *share);
  return fmt::format("{:.1f} GB/s{}", m.gbps(), m.is_cold ? "" : ", cached");
}

std::string format_ops(const Report& report) {
  std::vector<TableRow> rows{{"op", "entries"}};
  std::string alignments = "<>" + std::string(report.backends.size(), '<');
  std::vector<std::string> timed;
  for (const BackendRecord& backend : report.backends) {
    rows[0].push_back(backend.name);
    if (std::ranges::count(report.benchmarks, backend.name, &Measurement::backend) > 0)
      timed.push_back(backend.name);
  }
  for (const std::string& backend : timed) {
    rows[0].push_back("fastest on " + backend);
    alignments += '>';
  }
  for (const OpRecord& op : group_by_op(report)) {
    TableRow& row = rows.emplace_back(TableRow{op.name, fmt::to_string(op.entries)});
    std::ranges::transform(op.tallies, std::back_inserter(row), format_tally);
    for (const std::string& backend : timed)
      row.push_back(op.fastest.contains(backend) ? format_speed(*op.fastest.at(backend)) : "-");
  }
  return format_table(rows, alignments) + "\n";
}

std::string format_candidates(const Report& report, const std::string& backend) {
  constexpr size_t kMostShown = 8;
  std::vector<TableRow> rows;
  for (const CandidateRecord& candidate : report.candidates) {
    if (candidate.backend == backend)
      rows.push_back({std::string(short_target(candidate.target)), format_time(candidate.time_ns)});
  }
  if (rows.empty()) return "";
  const TableRow heading{fmt::format("the fastest of {} tried on {}", rows.size(), backend),
                         "brief time"};
  rows.resize(std::min(rows.size(), kMostShown));
  rows.insert(rows.begin(), heading);
  return format_table(rows, "<>") + "\n";
}

std::string format_exhaustive(const std::vector<ExhaustiveRecord>& records) {
  std::vector<TableRow> rows{
      {"every input of", "on", "inputs", "worst ULP", "at", "by overflow", "seconds"}};
  for (const ExhaustiveRecord& record : records) {
    rows.push_back({std::string(short_target(record.target)), record.backend,
                    fmt::to_string(record.inputs), fmt::format("{:.3f}", record.worst_ulp),
                    record.worst_ulp > 0 ? fmt::to_string(record.worst_input) : "-",
                    fmt::to_string(record.overflowed), fmt::format("{:.1f}", record.seconds)});
  }
  return records.empty() ? "" : format_table(rows, "<<>>>>>") + "\n";
}

std::string format_changes(const std::vector<Trend>& trends) {
  std::string text;
  for (const Trend& trend : trends) {
    for (const LevelChange& change : trend.changes) {
      text += printable(fmt::format("{} on {}: {}", short_target(trend.name), trend.machine,
                                    describe_change(change)));
      text += '\n';
    }
  }
  return text.empty() ? "" : text + "\n";
}

std::string format_summary(const Report& report) {
  const Tally all = report.tally();
  std::string text = fmt::format("{}: ", name_of(report.verdict()));
  if (report.comparisons)
    return fmt::format("{}{}, {:.1f} s\n", text, count_changes(*report.comparisons),
                       report.seconds);
  if (report.launches) {
    return fmt::format("{}{}, {} {}, {:.1f} s\n", text, count_findings(report), *report.launches,
                       *report.launches == 1 ? "launch" : "launches", report.seconds);
  }
  text += fmt::format("{}, {}", count_findings(report), count_of(all.total(), "case"));
  if (all.undecided > 0) {
    text +=
        fmt::format(" ({} undecided, {:.1f}%)", all.undecided,
                    100.0 * static_cast<double>(all.undecided) / static_cast<double>(all.total()));
  }
  if (!report.benchmarks.empty()) text += ", " + count_of(std::ssize(report.benchmarks), "timing");
  if (!report.trends.empty()) {
    text += fmt::format(", {} of {} lately slower", report.count_alarms(),
                        count_of(std::ssize(report.trends), "benchmark"));
  }
  if (report.seed) text += fmt::format(", seed {}", *report.seed);
  return text + fmt::format(", {:.1f} s\n", report.seconds);
}

std::string format_findings(const Report& report) {
  std::string text;
  for (const FindingGroup& group : group_findings(report.findings))
    text += report.launches ? "" : format_finding(group, !report.runs.empty());
  return text;
}

/// The back ends, what there is to remark on, and the verdict.
std::string format_ending(const Report& report) {
  std::string text;
  for (const BackendRecord& backend : report.backends)
    text += fmt::format("{}: {}\n", backend.name, backend.description);
  for (const std::string& note : report.notes) text += fmt::format("note: {}\n", note);
  for (const std::string& obstacle : report.obstacles)
    text += fmt::format("could not decide: {}\n", obstacle);
  for (const std::string& target : report.undecided_targets()) {
    if (!report.launches)
      text += fmt::format("could not decide: any case of {}\n", short_target(target));
  }
  return text + format_summary(report);
}

}  // namespace

std::string format_finding(const FindingGroup& group, bool shows_id) {
  const FindingRecord& record = *group.front();
  std::string text = title_of(record) + "\n";
  if (is_open(record.standing)) {
    text += fmt::format("  {}\n", record.finding.message);
    for (const std::string& line : record.details) text += fmt::format("  {}\n", line);
  }
  for (const FindingRecord* other : std::span(group).subspan(1))
    text += fmt::format("  also in {}\n", describe_member(*other, group));
  if (shows_id || record.standing != Standing::fresh)
    text += fmt::format("  {}; id {}\n", describe_standing(group), record.id);
  if (!record.case_file.empty()) text += fmt::format("  {}\n", replay_line(record));
  return text + "\n";
}

std::string format_time(double nanoseconds) {
  if (nanoseconds < 100) return fmt::format("{:.3g} ns", nanoseconds);
  if (nanoseconds < 1e3) return fmt::format("{:.0f} ns", nanoseconds);
  if (nanoseconds < 1e6) return fmt::format("{:.1f} µs", nanoseconds / 1e3);
  if (nanoseconds < 1e9) return fmt::format("{:.2f} ms", nanoseconds / 1e6);
  return fmt::format("{:.2f} s", nanoseconds / 1e9);
}

std::string format_comparisons(const Comparisons& comparisons) {
  std::vector<TableRow> rows{comparison_columns()};
  for (const Comparison& one : comparisons.all) rows.push_back(comparison_row(one));
  std::string text = rows.size() == 1 ? "" : format_table(rows, "<>>>>>");
  for (const std::string& name : comparisons.added)
    text += fmt::format("added: {}\n", printable(name));
  for (const std::string& name : comparisons.removed)
    text += fmt::format("removed: {}\n", printable(name));
  return text + "\n";
}

std::string format_text(const Report& report) {
  if (!report.mutants.empty()) {
    const MutationScore score = MutationScore::of(report.mutants);
    return fmt::format(
        "{}{}: {} of {} faulty mutants killed, where the usual test kills {}; seed {}, {:.1f} s\n",
        format_mutants(report.mutants), name_of(report.verdict()), score.killed, score.faulty(),
        score.killed_by_usual_test, report.seed.value_or(0), report.seconds);
  }
  std::string text = report.gates.empty() && report.exhaustive.empty() && !report.launches
                         ? format_coverage(report) + format_checks(report)
                         : "";
  for (const GateRecord& gate : report.gates) text += format_gate(gate);
  for (const BackendRecord& backend : report.backends)
    text += format_candidates(report, backend.name) + format_benchmarks(report, backend.name);
  text += format_exhaustive(report.exhaustive);
  if (report.comparisons) text += format_comparisons(*report.comparisons);
  text += format_changes(report.trends);
  return text + format_findings(report) + format_ending(report);
}

std::string format_for_screen(const Report& report) {
  constexpr size_t kMostRows = 24;
  if (report.command != "run" || report.checks.size() + report.benchmarks.size() <= kMostRows)
    return format_text(report);
  return format_findings(report) + format_ops(report) + format_ending(report);
}

}  // namespace assay
