#include <fmt/ranges.h>

#include "core/base/target_prefix.h"
#include "reports/page/sections.h"
#include "reports/phrases.h"

namespace assay::page {
namespace {

/// A wrong cell is filled, and an unwritten one is a ring.
Html error_picture(const ErrorMap& map, std::string_view label) {
  if (map.rows.empty()) return {};
  constexpr size_t kCell = 10;
  Html ground;
  Html wrong;
  Html unwritten;
  for (size_t y = 0; y < map.rows.size(); ++y) {
    const std::string& row = map.rows[y];
    ground += html("M0 {}h{}", y * kCell + kCell / 2, row.size() * kCell);
    for (size_t x = 0; x < row.size(); ++x) {
      if (row[x] == ErrorMap::wrong) wrong += html("M{} {}h9v9h-9z", x * kCell, y * kCell);
      if (row[x] == ErrorMap::unwritten)
        unwritten += html("M{} {}h6v6h-6z", x * kCell + 2, y * kCell + 2);
    }
  }
  const size_t width = map.rows.front().size() * kCell;
  return html(
      R"(<figure><svg class="map" role="img" aria-label="Where the errors lie" viewBox="0 0 {} {}" width="{}"><path class="ground" d="{}"/><path class="wrong" d="{}"/><path class="unwritten" d="{}"/></svg>
<figcaption>{}: {}.{}{}</figcaption></figure>)",
      width, map.rows.size() * kCell, width < 200 ? 2 * width : width, ground, wrong, unwritten,
      label, map.caption, wrong.empty() ? "" : " ■ wrong", unwritten.empty() ? "" : " □ unwritten");
}

Html finding_card(const FindingGroup& group, size_t place) {
  const FindingRecord& record = *group.front();
  std::vector<std::string> targets;
  for (const FindingRecord* one : group) targets.push_back(describe_member(*one, group));
  Html body;
  if (is_open(record.standing)) {
    body = html(R"(<p class="message">{}</p><pre>{}</pre><div class="pictures">{}{}</div>)",
                record.finding.message, fmt::to_string(fmt::join(record.details, "\n")),
                error_picture(record.finding.map, "The minimal case"),
                error_picture(record.original_map, "As it was found"));
  }
  if (group.size() > 1) {
    body += html("<details><summary>In {} entries</summary><pre>{}</pre></details>", group.size(),
                 fmt::to_string(fmt::join(targets, "\n")));
  }
  if (!record.case_file.empty())
    body += html(R"(<pre class="replay">{}</pre>)", replay_line(record));
  return html(
      "<article id=\"finding-{}\" {}><h3>{} {}</h3><p class=\"small\">{}; id "
      "<code>{}</code></p>{}</article>\n",
      place,
      filtered_by(fmt::format("{} {} {}", title_of(record), record.id, fmt::join(targets, " ")),
                  is_open(record.standing)),
      badge(tone_of(record.standing), kStandingNames[record.standing]), title_of(record),
      describe_standing(group), record.id, body);
}

}  // namespace

Tone tone_of(Standing standing) {
  return std::array{Tone::bad, Tone::warn, Tone::good, Tone::plain}.at(
      static_cast<size_t>(standing));
}

Html findings_section(const Report& report) {
  Html cards;
  for (size_t place = 0; const FindingGroup& group : group_findings(report.findings))
    cards += finding_card(group, place++);
  return cards;
}

}  // namespace assay::page
