#include <fmt/ranges.h>

#include <algorithm>

#include "reports/report.h"

namespace assay {
namespace {

/// The count that every back end reached, or else the names of those that reached the cell at all.
std::string format_cell(const Report& report, const CoverageRecord& record) {
  const int64_t fewest = std::ranges::min(record.cases);
  std::vector<std::string> reached;
  for (size_t i = 0; i < record.cases.size(); ++i) {
    if (record.cases[i] > 0) reached.push_back(report.backends[i].name);
  }
  return fewest > 0 || reached.empty() ? fmt::to_string(fewest)
                                       : fmt::format("{} only", fmt::join(reached, ", "));
}

}  // namespace

std::string format_coverage(const Report& report) {
  if (report.coverage.empty()) return "";
  std::vector<TableRow> rows{{"programs passed with"}};
  for (const DType dtype : arithmetic_dtypes()) rows[0].emplace_back(name_of(dtype));
  for (const CoverageRecord& record : report.coverage) {
    if (rows.back()[0] != record.cell.op)
      rows.emplace_back(rows[0].size(), "-")[0] = record.cell.op;
    rows.back()[1 + static_cast<size_t>(record.cell.dtype)] = format_cell(report, record);
  }
  std::string text = format_table(rows, "<>>>>>>>");
  for (size_t i = 0; i < report.backends.size(); ++i) {
    const auto reached = std::ranges::count_if(
        report.coverage, [&](const CoverageRecord& record) { return record.cases[i] > 0; });
    text += fmt::format("{} reached {} of {} op × dtype cells\n", report.backends[i].name, reached,
                        report.coverage.size());
  }
  return text + "\n";
}

}  // namespace assay
