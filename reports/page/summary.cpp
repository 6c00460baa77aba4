#include <algorithm>

#include "core/base/target_prefix.h"
#include "core/base/util/text.h"
#include "reports/page/sections.h"
#include "reports/phrases.h"

namespace assay::page {
namespace {

struct Headline {
  Tone tone;
  Html line;
};

Headline linked(Tone tone, std::string_view label, const char* anchor, size_t place,
                std::string_view title, std::string_view detail) {
  return {tone, html(R"(<li>{}<span><a href="#{}-{}">{}</a> <small>{}</small></span></li>)",
                     badge(tone, label), anchor, place, title, detail)};
}

void add_slowdowns(const std::vector<Trend>& trends, std::vector<Headline>& all) {
  for (size_t i = 0; i < trends.size(); ++i) {
    for (const LevelChange& change : trends[i].changes) {
      if (!change.stands) continue;
      all.push_back(linked(change.is_recent ? Tone::bad : Tone::warn,
                           change.is_recent ? "slower" : "older", "trend", i,
                           short_target(trends[i].name),
                           fmt::format("{}; on {}", describe_change(change), trends[i].machine)));
    }
  }
}

/// The worst first.
std::vector<Headline> headlines(const Report& report) {
  std::vector<Headline> all;
  const auto add_remark = [&](std::string_view label, std::string_view text) {
    all.push_back({Tone::warn, html("<li>{}<span>{}</span></li>", badge(Tone::warn, label), text)});
  };
  for (const std::string& obstacle : report.obstacles) add_remark("undecided", obstacle);
  for (const std::string& target : report.undecided_targets())
    add_remark("undecided", fmt::format("every case of {}", short_target(target)));
  for (const std::string& note : report.notes) add_remark("note", note);
  for (size_t place = 0; const FindingGroup& group : group_findings(report.findings)) {
    const FindingRecord& record = *group.front();
    const std::string more = group.size() > 1 ? fmt::format(", and {} more", group.size() - 1) : "";
    all.push_back(linked(tone_of(record.standing), kStandingNames[record.standing], "finding",
                         place++, title_of(record) + more, describe_standing(group)));
  }
  add_slowdowns(report.trends, all);
  std::ranges::stable_sort(all, {}, [](const Headline& headline) {
    return std::pair(headline.tone != Tone::bad, headline.tone != Tone::warn);
  });
  return all;
}

Html figures(const Report& report) {
  Html all;
  const auto add = [&](int64_t number, std::string_view label) {
    if (number > 0)
      all += html("<div><b>{}</b> {}</div>", fmt::to_string(fmt::group_digits(number)), label);
  };
  add(std::ranges::count_if(report.checks, &CheckRecord::has_run), "entries");
  add(report.tally().total(), "cases");
  add(report.tally().undecided, "undecided");
  add(std::ssize(report.trends), "benchmarks");
  return html(R"(<div class="figures">{}</div>)", all);
}

}  // namespace

Html summary_section(const Report& report) {
  constexpr size_t kMostShown = 6;
  const std::vector<Headline> all = headlines(report);
  std::array<Html, 2> lists;
  for (size_t i = 0; i < all.size(); ++i) lists.at(i < kMostShown ? 0 : 1) += all[i].line;
  Html trouble = html(R"(<ul class="headlines">{}</ul>)", lists[0]);
  if (!lists[1].empty()) {
    trouble += html(R"(<details><summary>{} more</summary><ul class="headlines">{}</ul></details>)",
                    all.size() - kMostShown, lists[1]);
  }
  const Tone tone =
      std::array{Tone::good, Tone::bad, Tone::warn}.at(static_cast<size_t>(report.verdict()));
  return html(R"(<p class="small">assay · {}</p><h1>{}</h1>{}{})",
              report.runs.empty() ? report.command : "latest: " + describe_run(report.runs.front()),
              badge(tone, headline_of(report)), trouble, figures(report));
}

}  // namespace assay::page
