#include <gmock/gmock.h>

#include <sstream>

#include "reports/escape.h"
#include "reports/report.h"

namespace assay {
namespace {

using testing::HasSubstr;
using testing::Not;

/// With the text in each place that a user's files can fill.
Report report_full_of(const std::string& text) {
  const Moment moment{0, text};
  return {
      .command = "report",
      .backends = {{"cpu", text}},
      .checks = {{text, {{.passed = 1}}, {}, text}},
      .findings = {{.target = text,
                    .backend = "cpu",
                    .finding = {FindingKind::mismatch, text, {text, {"x"}}},
                    .details = {text},
                    .case_file = text,
                    .id = text,
                    .reason = text,
                    .since = moment}},
      .traits = {{text, {{{"shapes", text, text}, 1}}}},
      .comparisons = Comparisons{0.03, {{.name = text, .reason = text}}, {text}, {text}},
      .trends = {{.name = text,
                  .machine = text,
                  .device = text,
                  .times_ns = {1, 2},
                  .changes = {{{1, 1, 1, 1, 2}, moment, moment, moment, {}, text, true, true}}}},
      .runs = {{.id = text, .machine = text, .commit = text}},
      .notes = {text},
      .obstacles = {text}};
}

TEST(Formats, MarkupInANameStaysTextInThePageAndInJUnit) {
  const Report report = report_full_of("\"><evil a='&\x01\xff");
  for (const std::string& text : {format_html(report), format_junit(report)}) {
    EXPECT_THAT(text, HasSubstr("&quot;&gt;&lt;evil a=&#39;&amp;"));
    for (const char* raw : {"<evil", "\x01", "\xff"}) EXPECT_THAT(text, Not(HasSubstr(raw)));
  }
}

TEST(Formats, MarkdownInANameStaysText) {
  std::istringstream lines(format_markdown(report_full_of("[a](b) <i> | @c\n# d\r# e")));
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("    ")) continue;
    for (const char* raw : {"[a]", "<i>", "| @", "@c", "# d", "# e"})
      EXPECT_THAT(line, Not(HasSubstr(raw)));
  }
  EXPECT_EQ(escape_markdown("row_sum_f32/n:8"), "row_sum_f32/n:8");
}

TEST(Formats, MarkdownIsToldFromWhatOthersAppendToIt) {
  Report cut{.command = "compare", .comparisons = Comparisons{0.03}};
  cut.comparisons->all.assign(5000, {"a", Change::unchanged});
  Report findings = report_full_of("a\n\n# b\n| c");
  findings.command = "fuzz";
  findings.comparisons.reset();
  for (const Report& report : {cut, findings, Report{.obstacles = {"no command"}}}) {
    const std::string text = format_markdown(report);
    for (const std::string& own : {text, text.substr(0, text.rfind("\n<!--"))}) {
      EXPECT_TRUE(is_markdown_report(own)) << own;
      for (const char* more : {"Done.", "## Lint\n", "- one\n", "\n| a | b |\n", "\n    make\n",
                               "### Next\n\nMore.\n"})
        EXPECT_FALSE(is_markdown_report(own + more)) << own << more;
    }
    EXPECT_FALSE(is_markdown_report(text + "- Note: mine\n"));
  }
}

TEST(Formats, MarkdownFitsInAComment) {
  Report report{.command = "compare", .comparisons = Comparisons{}};
  report.comparisons->all.resize(5000, {.name = "a benchmark"});
  EXPECT_LT(format_markdown(report).size(), 65536);
  EXPECT_THAT(format_markdown(report), HasSubstr("left out for length"));
}

TEST(Formats, JUnitFailsForWhatIsNewAndSkipsWhatIsKnown) {
  Report report{.command = "fuzz",
                .backends = {{"cpu"}},
                .checks = {{"a", {{.passed = 1}}}, {"b", {{.failed = 1}}}},
                .findings = {{.target = "b", .backend = "cpu"}}};
  EXPECT_THAT(format_junit(report), HasSubstr(R"(tests="2" failures="1" errors="0" skipped="0")"));
  report.findings[0].standing = Standing::known;
  EXPECT_THAT(format_junit(report), HasSubstr(R"(tests="2" failures="0" errors="0" skipped="1")"));
  report.add_obstacle("no GPU");
  EXPECT_THAT(format_junit(report), HasSubstr(R"(errors="1")"));
}

TEST(Formats, MarkdownThatIsCutShortClosesItsDetails) {
  Report report{.command = "compare", .comparisons = Comparisons{0.03}};
  report.comparisons->all.assign(5000, {std::string(40, 'b'), Change::unchanged});
  EXPECT_THAT(format_markdown(report), HasSubstr("|\n\n</details>\n\nThe rest is left out"));
}

TEST(Formats, JUnitHasOnlyTheTotalsThatJenkinsAllows) {
  EXPECT_THAT(
      format_junit({.command = "check"}),
      HasSubstr(
          R"(<testsuites name="assay check" tests="1" failures="0" errors="1" time="0.000">)"));
}

TEST(Formats, ThePageShowsNoErrorBudgetBesideAFailure) {
  Report report{.backends = {{"cpu"}},
                .checks = {{"k", {{.passed = 9, .budget_used = 0.32}}, {}, "k"}}};
  EXPECT_THAT(format_html(report), HasSubstr("</i>32%"));
  report.checks[0].tallies[0].failed = 1;
  EXPECT_THAT(format_html(report), Not(HasSubstr("</i>32%")));
}

}  // namespace
}  // namespace assay
