#include "page_assets.h"
#include "reports/page/sections.h"
#include "reports/phrases.h"

namespace assay {
namespace page {
namespace {

Html runs_section(const Report& report) {
  Html items;
  for (const BackendRecord& backend : report.backends)
    items += html("<li><b>{}</b>: {}</li>", backend.name, backend.description);
  for (const RunRecord& run : report.runs)
    items += html("<li><code>{}</code> {}</li>", run.id.substr(0, 8), describe_run(run));
  return items.empty() ? Html() : html(R"(<ul class="small">{}</ul>)", items);
}

Html whole_page(const Report& report) {
  const std::array<std::tuple<const char*, const char*, Html>, 5> sections{
      {{"entries", "Entries", matrix_section(report)},
       {"findings", "Findings", findings_section(report)},
       {"coverage", "Coverage", coverage_section(report)},
       {"benchmarks", "Benchmarks", trends_section(report)},
       {"runs", "Runs", runs_section(report)}}};
  Html links;
  Html body;
  for (const auto& [id, title, contents] : sections) {
    if (contents.empty()) continue;
    links += html(R"(<a href="#{}">{}</a>)", id, title);
    body += html("<section id=\"{}\"><h2>{}</h2>\n{}</section>\n", id, title, contents);
  }
  return html(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,">
<title>assay: {}</title>
<style>{}</style></head>
<body><header>{}</header>
<nav><span>{}</span><span id="controls" hidden>
<input id="filter" type="search" placeholder="Filter by name" aria-label="Filter by name">
<label><input id="problems" type="checkbox"> Problems only</label></span></nav>
<main><p id="nothing" role="status" hidden>Nothing matches.</p>
{}</main>
<script>{}</script></body></html>
)",
              headline_of(report), Html::trusted(kStyle), summary_section(report), links, body,
              Html::trusted(kScript));
}

}  // namespace
}  // namespace page

std::string format_html(const Report& report) { return page::whole_page(report).markup(); }

}  // namespace assay
