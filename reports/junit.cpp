#include <fmt/ranges.h>

#include <algorithm>

#include "reports/escape.h"
#include "reports/phrases.h"

namespace assay {
namespace {

class Suite {
 public:
  enum Result : uint8_t { passed, failure, skipped, error };

  void add(std::string_view group, std::string_view name, Result result,
           std::string_view message = "", std::string_view body = "") {
    constexpr std::array kTags{"", "failure", "skipped", "error"};
    ++counts_.at(result);
    cases_ += fmt::format(R"(    <testcase classname="{}" name="{}")", escape_markup(group),
                          escape_markup(name));
    cases_ += result == passed
                  ? "/>\n"
                  : fmt::format("><{0} message=\"{1}\">{2}</{0}></testcase>\n", kTags.at(result),
                                escape_markup(message), escape_markup(body));
  }

  std::string finish(const Report& report) const {
    const auto totals = [&](const std::string& more) {
      return fmt::format(R"(name="assay {}" tests="{}" failures="{}" errors="{}"{} time="{:.3f}")",
                         report.command,
                         counts_[passed] + counts_[failure] + counts_[skipped] + counts_[error],
                         counts_[failure], counts_[error], more, report.seconds);
    };
    // Jenkins's schema allows a count of the skipped only in each suite.
    return fmt::format(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {}>\n  <testsuite {}>\n{}"
        "  </testsuite>\n</testsuites>\n",
        totals(""), totals(fmt::format(R"( skipped="{}")", counts_[skipped])), cases_);
  }

 private:
  std::array<int, 4> counts_{};
  std::string cases_;
};

void add_checks(Suite& suite, const Report& report) {
  for (const FindingRecord& record : report.findings) {
    if (!is_open(record.standing)) continue;
    suite.add(record.backend,
              fmt::format("{} {} {}", record.target, name_of(record.finding.kind), record.id),
              record.standing == Standing::fresh ? Suite::failure : Suite::skipped,
              record.finding.message,
              fmt::format("{}\n{}\n{}", describe_standing({&record}),
                          fmt::join(record.details, "\n"), replay_line(record)));
  }
  for (const CheckRecord& check : report.checks) {
    for (size_t i = 0; i < check.tallies.size(); ++i) {
      const Tally& tally = check.tallies[i];
      if (tally.total() == 0 || tally.failed > 0) continue;
      suite.add(report.backends[i].name, check.target,
                tally.has_passed() ? Suite::passed : Suite::skipped, "no case was decided");
    }
  }
}

void add_timings(Suite& suite, const Report& report) {
  for (const Trend& trend : report.trends) {
    const auto alarm = std::ranges::find_if(trend.changes, &LevelChange::is_alarm);
    const bool is_slower = alarm != trend.changes.end();
    suite.add(trend.machine + ", " + trend.device, trend.name,
              is_slower ? Suite::failure : Suite::passed, is_slower ? describe_change(*alarm) : "");
  }
  if (!report.comparisons) return;
  for (const Comparison& one : report.comparisons->all) {
    const auto otherwise = one.verdict == Change::inconclusive ? Suite::skipped : Suite::passed;
    const TableRow row = comparison_row(one);
    suite.add("comparison", one.name, one.verdict == Change::regressed ? Suite::failure : otherwise,
              fmt::format("{}; ratio {} ({})", row.back(), row[3], row[4]));
  }
}

}  // namespace

std::string format_junit(const Report& report) {
  Suite suite;
  add_checks(suite, report);
  add_timings(suite, report);
  if (!report.mutants.empty()) {
    suite.add("mutation", "enough mutants are killed",
              report.verdict() == Verdict::pass ? Suite::passed : Suite::failure,
              headline_of(report));
  }
  if (report.verdict() == Verdict::undecided || !report.obstacles.empty()) {
    suite.add("assay", report.command, Suite::error, "Could not decide",
              fmt::to_string(fmt::join(report.obstacles, "\n")));
  }
  return suite.finish(report);
}

}  // namespace assay
