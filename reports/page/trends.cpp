#include <algorithm>
#include <cmath>
#include <utility>

#include "core/base/target_prefix.h"
#include "core/base/util/text.h"
#include "reports/dates.h"
#include "reports/page/sections.h"
#include "reports/phrases.h"

namespace assay::page {
namespace {

/// From times to heights of 0 to 100, top down. Spikes do not stretch it, and stop at its ends.
class Scale {
 public:
  explicit Scale(const Trend& trend) {
    for (size_t i = 0; i < trend.times_ns.size(); ++i) {
      if (std::ranges::binary_search(trend.spikes, i)) continue;
      low = std::min(low, trend.times_ns[i]);
      high = std::max(high, trend.times_ns[i]);
    }
    // At least 20% in all, so that a quiet benchmark looks quiet.
    const double margin = std::sqrt(std::max(1.02, 1.2 * low / high));
    low /= margin;
    high *= margin;
  }

  int64_t height(double time) const {
    return std::lround(std::clamp(100 * std::log(high / time) / std::log(high / low), 0.0, 100.0));
  }

  double low = HUGE_VAL;
  double high = 0;
};

Html chart(const Trend& trend) {
  const Scale scale(trend);
  const size_t last = trend.times_ns.size() - 1;
  int64_t previous = scale.height(trend.times_ns.front());
  // Two units to a run, so that a change can fall between two.
  std::string line = fmt::format("M0 {}l{}", previous, last == 0 ? "2 0" : "");
  for (const double time : std::span(trend.times_ns).subspan(1)) {
    const int64_t height = scale.height(time);
    line += fmt::format(" 2 {}", height - std::exchange(previous, height));
  }
  Html marks;
  if (!trend.changes.empty()) {
    Html levels = html("M0 {}", scale.height(trend.changes.front().point.before));
    for (const LevelChange& change : trend.changes) {
      levels += html("H{}L{} {}", 2 * change.point.first - 1, 2 * change.point.last - 1,
                     scale.height(change.point.after));
      marks += html(R"(<path class="change" d="M{} 0v100"/>)", 2 * change.point.first - 1);
    }
    marks += html(R"(<path class="level" d="{}H{}"/>)", levels, 2 * last);
  }
  return html(
      R"(<figure><svg class="chart" role="img" aria-label="Time in each run" viewBox="0 -4 {} 108" preserveAspectRatio="none"><path class="line" d="{}"/>{}</svg>
<figcaption><span>{}</span><span>{}; the scale is {} to {}</span><span>{}</span></figcaption></figure>)",
      2 * std::max<size_t>(last, 1), line, marks, format_day(trend.first.time),
      count_of(std::ssize(trend.times_ns), "run"), format_time(scale.low), format_time(scale.high),
      format_day(trend.last.time));
}

Html trend_row(const Trend& trend, size_t place) {
  Html remarks;
  for (const LevelChange& change : trend.changes) {
    Tone tone = change.ratio() < 1 ? Tone::good : Tone::plain;
    if (change.stands) tone = change.is_recent ? Tone::bad : Tone::warn;
    remarks += html("<p>{}</p>", badge(tone, describe_change(change)));
  }
  if (!trend.spikes.empty() && trend.spikes.back() + 1 == trend.times_ns.size())
    remarks +=
        html(R"(<p class="small">The last run stands out. It takes three to make a change.</p>)");
  return html(
      "<div class=\"trend\" id=\"trend-{}\" {}><div><code>{}</code><p><b>{}</b> "
      "{}</p>{}</div>{}</div>\n",
      place,
      filtered_by(trend.name + " " + trend.machine,
                  std::ranges::any_of(trend.changes, &LevelChange::stands)),
      short_target(trend.name), format_time(trend.times_ns.back()),
      trend.ceiling_share ? html("{} <small>of a copy's speed</small>", meter(*trend.ceiling_share))
                          : Html(),
      remarks, chart(trend));
}

}  // namespace

Html trends_section(const Report& report) {
  // For each device: those that are slower, those that otherwise changed, and the rest.
  std::map<std::pair<std::string, std::string>, std::array<Html, 3>> devices;
  for (size_t place = 0; const Trend& trend : report.trends) {
    const size_t otherwise = trend.changes.empty() ? 2 : 1;
    devices[{trend.machine, trend.device}].at(
        std::ranges::any_of(trend.changes, &LevelChange::stands) ? 0 : otherwise) +=
        trend_row(trend, place++);
  }
  Html all;
  for (const auto& [device, rows] : devices) {
    all += html("<div data-group><h3>{} <small>{}</small></h3>\n{}{}{}</div>", device.first,
                device.second, rows[0], rows[1], rows[2]);
  }
  return all;
}

}  // namespace assay::page
