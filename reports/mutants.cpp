#include <fmt/format.h>

#include "core/base/target_prefix.h"
#include "reports/report.h"

namespace assay {
namespace {

TableRow format_score(std::string name, const MutationScore& score) {
  const auto share = [](int64_t count, int64_t all) {
    return all == 0 ? ""
                    : fmt::format("{:.1f}%",
                                  100.0 * static_cast<double>(count) / static_cast<double>(all));
  };
  TableRow row{std::move(name)};
  for (const int64_t count :
       {score.total(), score.identical, score.excused, score.survived, score.killed})
    row.push_back(fmt::to_string(count));
  row.insert(row.end(), {share(score.killed, score.faulty()),
                         share(score.killed, score.faulty() + score.excused),
                         share(score.killed_by_usual_test, score.faulty())});
  return row;
}

std::string format_scores(const std::vector<MutantRecord>& mutants, const char* title,
                          std::string MutantRecord::* key) {
  Named<MutationScore> scores;
  for (const MutantRecord& mutant : mutants) scores[mutant.*key].add(mutant);
  std::vector<TableRow> rows{{title, "mutants", "identical", "excused", "survived", "killed",
                              "by assay", "with no excuse", "by the usual test"}};
  for (const auto& [name, score] : scores) rows.push_back(format_score(name, score));
  rows.push_back(format_score("all", MutationScore::of(mutants)));
  return format_table(rows, "<>>>>>>>>") + "\n";
}

}  // namespace

MutationScore MutationScore::of(const std::vector<MutantRecord>& mutants) {
  MutationScore score;
  for (const MutantRecord& mutant : mutants) score.add(mutant);
  return score;
}

void MutationScore::add(const MutantRecord& mutant) {
  ++*std::array{&killed, &identical, &excused, &survived}.at(mutant.fate);
  if (mutant.fails_usual_test) ++killed_by_usual_test;
}

std::string format_mutants(const std::vector<MutantRecord>& mutants) {
  Named<std::vector<TableRow>> lists;
  for (const MutantRecord& mutant : mutants) {
    if (mutant.fate == MutantRecord::excused || mutant.fate == MutantRecord::survived)
      lists[mutant.reason.empty() ? "survived" : "excused, as " + mutant.reason].push_back(
          {"", std::string(short_target(mutant.target)), mutant.description});
  }
  std::string text;
  for (const auto& [title, rows] : lists)
    text += fmt::format("{}:\n{}\n", title, format_table(rows));
  return text + format_scores(mutants, "op", &MutantRecord::op) +
         format_scores(mutants, "mutation", &MutantRecord::kind);
}

}  // namespace assay
