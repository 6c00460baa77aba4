#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <regex>

#include "core/base/target_prefix.h"
#include "core/base/util/text.h"
#include "reports/escape.h"
#include "reports/phrases.h"

namespace assay {
namespace {

/// GitHub refuses a comment of over 65,536 characters.
constexpr size_t kMostCharacters = 60000;

/// No reader sees it. It shows where text that others append begins.
constexpr std::string_view kEnd = "<!-- The end of assay's report. -->";

/// Leaves out whole pieces once it is full.
class Comment {
 public:
  void add(const std::string& piece) {
    if (left_out_ > 0 || text_.size() + piece.size() > kMostCharacters) {
      ++left_out_;
    } else {
      text_ += piece;
    }
  }
  /// The words in front keep a name from reading as a nested list or a rule.
  void add_item(std::string_view label, std::string_view text) {
    add(fmt::format("- {}: {}\n", label, escape_markdown(text)));
  }
  void add_row(const TableRow& row) {
    std::string line = "|";
    for (const std::string& cell : row) line += fmt::format(" {} |", escape_markdown(cell));
    add(line + "\n");
  }
  /// What `fill` adds is hidden until a reader asks for it. It is closed even if it is cut short.
  void add_details(const std::string& summary, const std::function<void()>& fill) {
    add(fmt::format("\n<details><summary>{}</summary>\n", summary));
    if (left_out_ > 0) return;
    fill();
    text_ += "\n</details>\n";
  }
  std::string finish() const {
    return fmt::format("{}{}\n{}\n", text_,
                       left_out_ == 0 ? "" : "\nThe rest is left out for length: see the JSON.\n",
                       kEnd);
  }

 private:
  std::string text_;
  int left_out_ = 0;
};

void add_finding(Comment& comment, const FindingGroup& group) {
  const FindingRecord& record = *group.front();
  // Indented code has no closing mark that its text could forge.
  std::string lines = record.finding.message;
  for (const std::string& line : record.details) lines += "\n" + line;
  if (!record.case_file.empty()) lines += "\n" + replay_line(record);
  std::string code;
  for (const std::string_view line : split(lines, '\n'))
    code += fmt::format("    {}\n", printable(line));
  const std::string others =
      group.size() > 1 ? fmt::format(", and in {} more", group.size() - 1) : "";
  comment.add(fmt::format("\n### {}{}\n\n{}\n\n{}", escape_markdown(title_of(record)), others,
                          escape_markdown(describe_standing(group)),
                          is_open(record.standing) ? code : ""));
}

void add_comparisons(Comment& comment, const Comparisons& comparisons) {
  const auto add_table = [&](bool is_unchanged) {
    comment.add("\n");
    comment.add_row(comparison_columns());
    comment.add("|---|--:|--:|--:|--:|--:|---|\n");
    for (const Comparison& one : comparisons.all) {
      if ((one.verdict == Change::unchanged) == is_unchanged) comment.add_row(comparison_row(one));
    }
  };
  const int64_t unchanged = comparisons.count(Change::unchanged);
  if (unchanged < std::ssize(comparisons.all)) add_table(false);
  comment.add("\n");
  for (const std::string& name : comparisons.added) comment.add_item("Added", name);
  for (const std::string& name : comparisons.removed) comment.add_item("Removed", name);
  if (unchanged == 0) return;
  comment.add_details(fmt::format("{} unchanged", unchanged), [&] { add_table(true); });
}

void add_benchmarks(Comment& comment, const std::vector<Timed>& timings) {
  if (timings.empty()) return;
  comment.add("\n| benchmark | time | of copy |\n|---|--:|--:|\n");
  for (const Timed& timed : timings) {
    comment.add_row(
        {std::string(short_target(timed.name)), format_time(timed.time_ns),
         timed.ceiling_share ? fmt::format("{:.0f}%", 100 * *timed.ceiling_share) : ""});
  }
}

}  // namespace

std::string format_markdown(const Report& report) {
  Comment comment;
  comment.add(fmt::format("## assay {}: {}\n\n", report.command, headline_of(report)));
  comment.add(report.comparisons ? count_changes(*report.comparisons) + ".\n\n"
                                 : fmt::format("{} in {}.\n\n", count_findings(report),
                                               count_of(report.tally().total(), "case")));
  for (const std::string& obstacle : report.obstacles) comment.add_item("Undecided", obstacle);
  for (const std::string& target : report.undecided_targets())
    comment.add_item("No case decided", short_target(target));
  for (const std::string& note : report.notes) comment.add_item("Note", note);
  for (const Trend& trend : report.trends) {
    for (const LevelChange& change : trend.changes) {
      if (!change.stands && !change.is_recent) continue;
      comment.add_item(change.is_alarm() ? "**Regression**" : "Change",
                       fmt::format("{} on {}, {}", short_target(trend.name), trend.machine,
                                   describe_change(change)));
    }
  }
  for (const FindingGroup& group : group_findings(report.findings)) add_finding(comment, group);
  if (report.comparisons) add_comparisons(comment, *report.comparisons);
  add_benchmarks(comment, report.timings());
  return comment.finish();
}

bool is_markdown_report(std::string_view text) {
  static const std::regex title(
      "## assay ?[a-z]*: (Could not decide|No(thing| regression)|Too many|[0-9]+ (new|slower))");
  static const std::regex own_line(
      R"(- (Undecided|No case decided|Note|\*\*Regression\*\*|Change|Added|Removed): |)"
      R"(### [a-z_]+ in |\| benchmark \| (old \| new|time \| of copy) \||)"
      R"(</details>|<details><summary>[0-9]+ unchanged<|The rest is left out for length)");
  const auto starts = [](std::string_view line, const std::regex& pattern) {
    const std::string start(line.substr(0, 64));
    return std::regex_search(start, pattern, std::regex_constants::match_continuous);
  };
  const std::vector<std::string_view> lines = split(text, '\n');
  if (lines.size() < 3 || !starts(lines[0], title)) return false;
  const auto end = std::ranges::find(lines, kEnd, trimmed);
  if (end != lines.end())
    return std::all_of(end + 1, lines.end(), [](auto line) { return trimmed(line).empty(); });
  // A stored report may have no mark at its end, and is then known by the form of each line.
  for (size_t i = 1; i < lines.size(); ++i) {
    const std::string_view line = lines[i];
    if (trimmed(line).empty() || starts(line, own_line)) continue;
    const bool is_summary = i == 2 || (i > 2 && lines[i - 2].starts_with("### "));
    const bool is_row = line.starts_with('|') && lines[i - 1].starts_with('|');
    const bool is_code = line.starts_with("    ") && (lines[i - 1].starts_with("    ") ||
                                                      (i > 4 && lines[i - 4].starts_with("### ")));
    if (!is_summary && !is_row && !is_code) return false;
  }
  return true;
}

}  // namespace assay
