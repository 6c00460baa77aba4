#include "reports/phrases.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/base/target_prefix.h"
#include "core/base/util/text.h"
#include "reports/dates.h"

namespace assay {
namespace {

constexpr const char* kSameCode = "its generated code did not change";

/// Only a full hash is cut.
std::string short_commit(const std::string& commit) {
  constexpr size_t kHashDigits = 40;
  const size_t digits = std::min(commit.find_first_not_of("0123456789abcdef"), commit.size());
  return digits < kHashDigits ? commit : commit.substr(0, 10) + commit.substr(digits);
}

std::string describe_moment(const Moment& moment) {
  if (moment.commit.empty()) return format_day(moment.time);
  return fmt::format("{} ({})", format_day(moment.time), short_commit(moment.commit));
}

std::string describe_range(const LevelChange& change) {
  const auto& [from, at, to] = std::tie(change.from.commit, change.at.commit, change.to.commit);
  if (from.empty() || to.empty()) return "";
  if (from == to) return fmt::format(", with no change of commit ({})", short_commit(to));
  const std::string range = fmt::format(", in {}..{}", short_commit(from), short_commit(to));
  const bool is_sharp = change.point.earliest == change.point.latest || change.point.is_drift();
  return is_sharp ? range : fmt::format("{}, likeliest at {}", range, short_commit(at));
}

}  // namespace

std::string headline_of(const Report& report) {
  if (report.verdict() == Verdict::undecided) return "Could not decide";
  const int64_t slower =
      report.comparisons ? report.comparisons->count(Change::regressed) : report.count_alarms();
  std::vector<std::string> parts;
  if (const int64_t fresh = report.count(Standing::fresh); fresh > 0)
    parts.push_back(count_of(fresh, "new finding"));
  if (slower > 0) parts.push_back(count_of(slower, "slower benchmark"));
  if (!parts.empty()) return fmt::to_string(fmt::join(parts, " and "));
  if (report.verdict() == Verdict::fail) return "Too many mutants survived";
  if (report.comparisons) return "No regression";
  const bool has_old_trouble =
      report.count(Standing::known) > 0 || std::ranges::any_of(report.trends, [](const Trend& t) {
        return std::ranges::any_of(t.changes, &LevelChange::stands);
      });
  return has_old_trouble ? "Nothing new is wrong" : "Nothing is wrong";
}

std::string count_findings(const Report& report) {
  const int64_t fresh = report.count(Standing::fresh);
  const int64_t known = report.count(Standing::known);
  const int64_t fixed = report.count(Standing::fixed);
  const int64_t closed = report.count(Standing::closed);
  if (known + fixed + closed == 0) return count_of(fresh, "finding");
  return fmt::format("{} new, {} known and {} fixed findings{}", fresh, known, fixed,
                     closed > 0 ? fmt::format(", {} closed", closed) : "");
}

std::string count_changes(const Comparisons& comparisons) {
  std::vector<std::string> parts;
  const auto add = [&](int64_t count, std::string_view word) {
    if (count > 0) parts.push_back(fmt::format("{} {}", count, word));
  };
  for (const Change change :
       {Change::regressed, Change::improved, Change::unchanged, Change::inconclusive})
    add(comparisons.count(change), name_of(change));
  add(std::ssize(comparisons.added), "added");
  add(std::ssize(comparisons.removed), "removed");
  return fmt::format("{}; changes under {:g}% do not count", fmt::join(parts, ", "),
                     100 * comparisons.min_effect);
}

std::string title_of(const FindingRecord& record) {
  return fmt::format("{} in {} on {}", name_of(record.finding.kind), short_target(record.target),
                     record.backend);
}

std::string describe_standing(const FindingGroup& group) {
  const FindingRecord* oldest = group.front();
  int64_t cases = 0;
  for (const FindingRecord* record : group) {
    if (record->since && (!oldest->since || record->since->time < oldest->since->time))
      oldest = record;
    cases += record->occurrences;
  }
  std::string text(kStandingNames[oldest->standing]);
  if (!oldest->reason.empty()) text += fmt::format(" ({})", oldest->reason);
  if (oldest->since) text += " since " + describe_moment(*oldest->since);
  if (!is_open(oldest->standing)) return text;
  if (oldest->last_passed) text += ", last passed " + describe_moment(*oldest->last_passed);
  return cases > 1 ? fmt::format("{}, in {} cases", text, cases) : text;
}

std::string describe_change(const LevelChange& change) {
  const double ratio = change.ratio();
  std::string text = ratio > 1 ? fmt::format("{:.1f}% slower", 100 * (ratio - 1))
                               : fmt::format("{:.1f}% less time", 100 * (1 - ratio));
  if (change.point.is_drift())
    text += fmt::format(", by degrees over {} runs", change.point.last - change.point.first + 1);
  text += fmt::format(" {} {}{}", change.stands ? "since" : "from", format_day(change.at.time),
                      describe_range(change));
  if (ratio > 1 && !change.stands) text += "; since undone";
  if (change.has_same_code == true) text += fmt::format("; {}", kSameCode);
  return change.new_driver.empty() ? text : fmt::format("{}; new {}", text, change.new_driver);
}

std::string describe_jump(double ratio) {
  return fmt::format("{:.1f} times as slow in its last two runs", ratio);
}

std::string describe_member(const FindingRecord& record, const FindingGroup& group) {
  const std::string target(short_target(record.target));
  return record.id == group.front()->id ? target : fmt::format("{} (id {})", target, record.id);
}

std::string describe_run(const RunRecord& run) {
  std::string text = fmt::format("{}, {}, on {}", run.command,
                                 describe_moment({run.started, run.commit}), run.machine);
  if (!run.seed.empty()) text += ", seed " + run.seed;
  if (run.shard.count > 1) text += fmt::format(", shard {}/{}", run.shard.index, run.shard.count);
  return run.is_finished ? text : text + ", unfinished";
}

TableRow comparison_columns() {
  return {"benchmark", "old", "new", "ratio", "95% interval", "samples", "verdict"};
}

TableRow comparison_row(const Comparison& comparison) {
  TableRow row{std::string(short_target(comparison.name)),
               "-",
               "-",
               "-",
               "-",
               fmt::to_string(comparison.samples),
               std::string(name_of(comparison.verdict))};
  if (comparison.ratio) {
    row[1] = format_time(comparison.old_ns);
    row[2] = format_time(comparison.new_ns);
    row[3] = fmt::format("{:.3f}", *comparison.ratio);
  }
  if (const auto& interval = comparison.interval)
    row[4] = fmt::format("{:.3f} to {:.3f}", interval->first, interval->second);
  if (!comparison.reason.empty()) row.back() += ": " + comparison.reason;
  if (comparison.has_same_code == true) row.back() += fmt::format("; {}", kSameCode);
  return row;
}

}  // namespace assay
