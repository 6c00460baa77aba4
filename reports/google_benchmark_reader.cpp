#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/base/error.h"
#include "core/base/text.h"
#include "reports/dates.h"
#include "reports/google_benchmark.h"
#include "reports/statistics/shift.h"

namespace assay {
namespace {

using Row = nlohmann::json;

/// The library writes numbers that JSON lacks. They become null, and places keep their line.
std::string with_nulls(std::string_view text) {
  constexpr std::array<std::string_view, 8> kWords{"NaN", "-NaN", "Infinity", "-Infinity",
                                                   "nan", "-nan", "inf",      "-inf"};
  std::string result;
  result.reserve(text.size());
  for (bool is_quoted = false; !text.empty();) {
    const auto* word = is_quoted ? kWords.end() : std::ranges::find_if(kWords, [&](auto candidate) {
      return text.starts_with(candidate);
    });
    size_t length = is_quoted && text.front() == '\\' ? std::min<size_t>(2, text.size()) : 1;
    if (text.front() == '"') is_quoted = !is_quoted;
    if (word != kWords.end()) length = word->size();
    result += word == kWords.end() ? text.substr(0, length) : "null";
    text.remove_prefix(length);
  }
  return result;
}

Row parse_leniently(std::string_view text) {
  if (is_utf16(text)) throw InputError("it is UTF-16: save it as UTF-8");
  try {
    return Row::parse(with_nulls(as_utf8(without_byte_order_mark(text))));
  } catch (const Row::exception& error) {
    const std::string_view message = error.what();
    throw InputError("it is not JSON, or was cut short: {}",
                     message.substr(message.find("] ") + 2));
  }
}

std::string text_at(const Row& row, const char* key) {
  const auto found = row.find(key);
  return found != row.end() && found->is_string() ? found->get<std::string>() : "";
}

std::optional<double> number_at(const Row& row, const char* key) {
  const auto found = row.find(key);
  return found != row.end() && found->is_number() ? std::optional(found->get<double>())
                                                  : std::nullopt;
}

bool is_set(const Row& row, const char* key) { return row.contains(key) && row[key] == true; }

/// The clock's rate is left out, as it differs from run to run.
std::string describe_processor(const Row& context) {
  const std::optional<double> cpus = number_at(context, "num_cpus");
  std::string text = cpus ? fmt::format("{} CPUs", *cpus) : "unknown CPUs";
  if (context.contains("caches") && context["caches"].is_array() && !context["caches"].empty()) {
    if (const std::optional<double> size = number_at(context["caches"].back(), "size"))
      text += fmt::format(", {:g} MiB cache", *size / (1 << 20));
  }
  return text;
}

std::optional<double> nanoseconds_in(const Row& row) {
  static const Named<double> units{{"", 1}, {"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}};
  const auto unit = units.find(text_at(row, "time_unit"));
  if (unit == units.end()) {
    throw InputError("{:?} has the time unit {:?}, not ns, us, ms or s", text_at(row, "name"),
                     text_at(row, "time_unit"));
  }
  // With manual time, too, the real time is the one that was asked for.
  for (const char* key : {"real_time", "cpu_time"}) {
    if (!row.contains(key)) continue;
    if (row[key].is_string())
      throw InputError("{:?} has the text {:?} as its {}", text_at(row, "name"), text_at(row, key),
                       key);
    const double time = number_at(row, key).value_or(NAN) * unit->second;
    return std::isfinite(time) && time >= 0 ? std::optional(time) : std::nullopt;
  }
  return std::nullopt;
}

/// Puts the rows of each benchmark together.
class Gatherer {
 public:
  Gatherer(const Row& rows, std::string device) : device_(std::move(device)) {
    for (const Row& row : rows) {
      if (text_at(row, "name").empty())
        throw InputError("row {} of its benchmarks has no name", &row - &rows.front() + 1);
      ++rows_named_[text_at(row, "name")];
    }
    for (const Row& row : rows) add(row);
  }

  std::vector<Timed> finish() && {
    for (Timed& timed : all_) settle(timed, aggregates_[timed.name]);
    return std::move(all_);
  }

 private:
  /// The benchmark's name, and the aggregate's if the row is one.
  std::pair<std::string, std::string> identify(const Row& row) const {
    std::string name = text_at(row, "name");
    if (row.contains("repetitions_ns")) name += "/" + text_at(row, "backend");
    const std::string type = text_at(row, "run_type");
    const std::string aggregate = text_at(row, "aggregate_name");
    if (!aggregate.empty() && name.ends_with("_" + aggregate))
      return {name.substr(0, name.size() - aggregate.size() - 1), aggregate};
    if (type == "aggregate" && row.contains("run_name")) return {text_at(row, "run_name"), "other"};
    const size_t mark = name.rfind('_');
    if (type == "iteration" || mark == std::string::npos) return {name, ""};
    const std::string stem = name.substr(0, mark);
    const std::string suffix = name.substr(mark + 1);
    // An old file marks aggregates by suffix alone. They never come singly, as BM_row_mean may.
    const auto has = [&](const char* other) { return rows_named_.contains(stem + other); };
    const bool is_statistic = (suffix == "mean" || suffix == "median" || suffix == "stddev" ||
                               suffix == "cv" || suffix == "min" || suffix == "max") &&
                              has("_mean") && (has("_stddev") || is_repeated(stem));
    const bool is_fit = (suffix == "BigO" || suffix == "RMS") && has("_BigO") && has("_RMS");
    if (type == "aggregate" || is_statistic || is_fit) return {stem, suffix};
    return {name, ""};
  }

  bool is_repeated(const std::string& name) const {
    return rows_named_.contains(name) && rows_named_.at(name) > 1;
  }

  static void add_own_repetitions(const Row& times, Timed& timed) {
    for (const Row& time : times) {
      if (time.is_number() && time > 0) timed.repetitions_ns.push_back(time);
    }
  }

  void add(const Row& row) {
    const auto [name, aggregate] = identify(row);
    if (aggregate == "BigO" || aggregate == "RMS" || row.contains("big_o") || row.contains("rms"))
      return;
    const auto [place, is_new] = places_.emplace(name, all_.size());
    if (is_new) {
      const std::string device = text_at(row, "assay_device");
      all_.push_back({.name = name,
                      .device = device.empty() ? device_ : device,
                      .code = text_at(row, "assay_code"),
                      .ceiling_share = number_at(row, "ceiling_share")});
    }
    Timed& timed = all_[place->second];
    if (is_set(row, "error_occurred")) {
      timed.problem = "failed: " + text_at(row, "error_message");
    } else if (is_set(row, "skipped")) {
      if (timed.problem.empty()) timed.problem = "skipped: " + text_at(row, "skip_message");
    } else if (row.contains("repetitions_ns")) {
      add_own_repetitions(row["repetitions_ns"], timed);
    } else if (const std::optional<double> time = nanoseconds_in(row); time && !aggregate.empty()) {
      aggregates_[name][aggregate] = *time;
      if (row.contains("run_type"))
        aggregates_[name]["count"] = number_at(row, "iterations").value_or(0);
    } else if (time > 0) {
      timed.repetitions_ns.push_back(*time);
    }
  }

  static void settle(Timed& timed, Named<double>& aggregates) {
    // An error in one repetition casts doubt on the others.
    if (timed.has_failed()) return;
    if (!timed.repetitions_ns.empty()) {
      timed.time_ns = median(timed.repetitions_ns);
    } else {
      timed.time_ns = aggregates["median"] > 0 ? aggregates["median"] : aggregates["mean"];
      if (aggregates["mean"] > 0 && aggregates.contains("stddev") && aggregates["count"] > 1) {
        timed.aggregates = {aggregates["mean"], aggregates["stddev"],
                            static_cast<size_t>(std::min(aggregates["count"], 1e9))};
      }
    }
    if (timed.time_ns > 0) timed.problem.clear();
    if (timed.time_ns <= 0 && timed.problem.empty())
      timed.problem = "failed: its time is not a number above 0";
  }

  std::string device_;
  Named<int> rows_named_;
  Named<size_t> places_;
  Named<Named<double>> aggregates_;
  std::vector<Timed> all_;
};

}  // namespace

BenchmarkFile parse_google_benchmark(std::string_view text) {
  const Row root = parse_leniently(text);
  if (!root.contains("benchmarks") || !root["benchmarks"].is_array())
    throw InputError("it has no list of \"benchmarks\", as Google Benchmark's JSON does");
  static const Row none = Row::object();
  const Row& context = root.contains("context") ? root["context"] : none;
  return {text_at(context, "host_name"), parse_date(text_at(context, "date")),
          Gatherer(root["benchmarks"], describe_processor(context)).finish()};
}

}  // namespace assay
