#include <algorithm>
#include <cctype>

#include "reports/page/sections.h"

namespace assay::page {
namespace {

using Counts = std::vector<std::pair<std::string, int64_t>>;

Html chips(Counts counts) {
  // Numbers come first, in their own order.
  std::ranges::stable_sort(counts, {}, [](const auto& count) {
    const bool is_number = std::isdigit(static_cast<unsigned char>(count.first[0])) != 0;
    return is_number ? std::strtoll(count.first.c_str(), nullptr, 10) : INT64_MAX;
  });
  Html all;
  for (const auto& [value, cases] : counts) {
    all += cases > 0 ? html(R"(<span class="chip">{} <small>×{}</small></span>)", value, cases)
                     : html(R"(<span class="chip missed">{} <small>never</small></span>)", value);
  }
  return all;
}

Html family_coverage(const std::string& family, const Traits& traits) {
  std::map<std::pair<std::string, std::string>, Counts> topics;
  Named<std::pair<int, int>> reached;
  for (const auto& [trait, cases] : traits) {
    topics[{trait.aspect, trait.topic}].emplace_back(trait.value, cases);
    reached[trait.aspect].first += cases > 0 ? 1 : 0;
    ++reached[trait.aspect].second;
  }
  Html shares;
  for (const char* aspect : {"shapes", "schedules", "edges"}) {
    const auto [some, all] = reached[aspect];
    shares += all == 0 ? html("<span>–</span>")
                       : html("<span>{}</span>", badge(some == all ? Tone::good : Tone::warn,
                                                       fmt::format("{} of {}", some, all)));
  }
  Html rows;
  for (const auto& [topic, counts] : topics)
    rows +=
        html("<dt><small>{}</small> {}</dt><dd>{}</dd>", topic.first, topic.second, chips(counts));
  return html(
      "<details {}><summary "
      "class=\"row\"><span><b>{}</b></span>{}</summary><dl>{}</dl></details>\n",
      filtered_by(family, false), family, shares, rows);
}

}  // namespace

Html coverage_section(const Report& report) {
  Html rows;
  for (const auto& [family, traits] : report.traits) rows += family_coverage(family, traits);
  if (rows.empty()) return {};
  return html(
      R"(<p class="small">The kinds of case that were decided, of those that could occur.</p>
<div class="matrix" style="--backends:2"><div class="row head"><span>op</span><span>shapes</span><span>schedules</span><span>edges</span></div>
{}</div>)",
      rows);
}

}  // namespace assay::page
