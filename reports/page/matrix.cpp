#include <algorithm>

#include "core/base/target_prefix.h"
#include "reports/page/sections.h"

namespace assay::page {
namespace {

Html tally_cell(const Tally& tally) {
  if (tally.total() == 0) return badge(Tone::plain, "not run");
  const auto count = [](int64_t cases) { return fmt::to_string(fmt::group_digits(cases)); };
  Html cell = badge(Tone::good, count(tally.passed));
  if (!tally.has_passed()) cell = badge(Tone::warn, "undecided");
  if (tally.failed > 0) cell = badge(Tone::bad, count(tally.failed) + " failed");
  return html(R"(<span title="{} passed, {} failed, {} undecided">{}</span>)", tally.passed,
              tally.failed, tally.undecided, cell);
}

bool has_problem(const std::vector<Tally>& tallies) {
  return std::ranges::any_of(tallies, [](const Tally& tally) {
    return tally.failed > 0 || (tally.total() > 0 && !tally.has_passed());
  });
}

Html tally_cells(const std::vector<Tally>& tallies) {
  Html cells;
  Tally all;
  for (const Tally& tally : tallies) {
    cells += tally_cell(tally);
    all += tally;
  }
  // Only cases that pass have a share of the budget, so beside a failure it would mislead.
  return cells +=
         all.passed > 0 && all.failed == 0 ? meter(all.budget_used) : html("<span></span>");
}

Html family_rows(const std::string& family, const std::vector<const CheckRecord*>& checks) {
  std::vector<Tally> sums(checks.front()->tallies.size());
  Html rows;
  for (const CheckRecord* check : checks) {
    for (size_t i = 0; i < sums.size(); ++i) sums[i] += check->tallies[i];
    rows += html("<div class=\"row\" {}><code>{}</code>{}</div>\n",
                 filtered_by(check->target, has_problem(check->tallies)),
                 short_target(check->target), tally_cells(check->tallies));
  }
  if (checks.front()->target == family) return rows;
  return html(
      R"(<details data-group><summary class="row"><span><b>{}</b> <small>{}</small></span>{}</summary>{}</details>)",
      family, checks.size(), tally_cells(sums), rows);
}

}  // namespace

Html matrix_section(const Report& report) {
  Named<std::vector<const CheckRecord*>> families;
  for (const CheckRecord& check : report.checks) {
    if (check.has_run()) families[check.family].push_back(&check);
  }
  if (families.empty()) return {};
  Html heads;
  for (const BackendRecord& backend : report.backends)
    heads += html("<span>{}</span>", backend.name);
  Html failing;
  Html passing;
  for (const auto& [family, checks] : families) {
    const bool has_failed = std::ranges::count(checks, Verdict::fail, &CheckRecord::verdict) > 0;
    (has_failed ? failing : passing) += family_rows(family, checks);
  }
  return html(R"(<p class="small">Cases passed in the latest run of each entry; open an op for its
entries. The error budget is the largest share of its radius that an element's error took, beyond the
last rounding. It is shown where no case failed.</p>
<div class="matrix" style="--backends:{}"><div class="row head"><span>op and entry</span>{}<span>error budget</span></div>
{}{}</div>)",
              report.backends.size(), heads, failing, passing);
}

}  // namespace assay::page
