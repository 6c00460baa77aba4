#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "core/base/error.h"
#include "core/base/util/files.h"
#include "core/base/util/hash.h"
#include "core/base/util/parse_json.h"
#include "reports/dates.h"
#include "reports/google_benchmark.h"
#include "reports/google_benchmark_syntax.h"
#include "reports/statistics/shift.h"

namespace assay {
namespace {

using Row = nlohmann::json;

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

/// As a row of assay's own JSON has. A counter of that name is a number.
bool has_own_repetitions(const Row& row) {
  return row.contains("repetitions_ns") && row["repetitions_ns"].is_array();
}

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

/// A counter may have the name of a fit's key.
bool is_complexity_fit(const Row& row) {
  return !row.contains("real_time") && (row.contains("big_o") || row.contains("rms"));
}

/// Of an aggregate. `iterations` leaves out the repetitions that failed, but a counter of that name
/// replaces it; and some versions write 0 for `repetitions`.
double repetitions_behind(const Row& row) {
  const double counted = number_at(row, "iterations").value_or(0);
  const double asked = number_at(row, "repetitions").value_or(0);
  return asked > 0 ? std::min(counted, asked) : counted;
}

/// The library lets benchmarks share a name. Their order of registration tells them apart.
class Namesakes {
 public:
  explicit Namesakes(const Row& rows) {
    for (const Row& row : rows) {
      if (!is_complexity_fit(row)) places_[text_at(row, "run_name")].emplace(place_of(row), 0);
    }
    for (auto& [name, ranks] : places_) {
      for (size_t rank = 0; auto& place : ranks) place.second = ++rank;
    }
  }

  /// Nothing for the first, and then " #2" and so on.
  std::string suffix_for(const Row& row) const {
    if (!row.contains("run_name")) return "";
    const size_t rank = places_.at(text_at(row, "run_name")).at(place_of(row));
    return rank == 1 ? "" : fmt::format(" #{}", rank);
  }

 private:
  using Place = std::pair<std::optional<double>, std::optional<double>>;

  static Place place_of(const Row& row) {
    return {number_at(row, "family_index"), number_at(row, "per_family_instance_index")};
  }

  Named<std::map<Place, size_t>> places_;
};

/// Puts the rows of each benchmark together.
class Gatherer {
 public:
  Gatherer(const Row& rows, std::string device) : device_(std::move(device)), namesakes_(rows) {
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
    if (has_own_repetitions(row)) name += "/" + text_at(row, "backend");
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
    const auto [stem, aggregate] = identify(row);
    if (aggregate == "BigO" || aggregate == "RMS" || is_complexity_fit(row)) return;
    const std::string name = stem + namesakes_.suffix_for(row);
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
    } else if (has_own_repetitions(row)) {
      add_own_repetitions(row["repetitions_ns"], timed);
    } else if (const std::optional<double> time = nanoseconds_in(row); time && !aggregate.empty()) {
      aggregates_[name][aggregate] = *time;
      if (row.contains("run_type")) aggregates_[name]["count"] = repetitions_behind(row);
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
  Namesakes namesakes_;
  Named<int> rows_named_;
  Named<size_t> places_;
  Named<Named<double>> aggregates_;
  std::vector<Timed> all_;
};

}  // namespace

BenchmarkFile parse_google_benchmark(std::string_view text) {
  constexpr int64_t kMostValues = 5'000'000;
  const auto root = parse_json<Row>(as_strict_json(text), kMostValues);
  static const Row none = Row::object();
  const Row& context = root.contains("context") ? root["context"] : none;
  if (const double version = number_at(context, "json_schema_version").value_or(1); version != 1)
    throw InputError("it has json_schema_version {}, and this assay reads version 1", version);
  if (!root.contains("benchmarks") || !root["benchmarks"].is_array())
    throw InputError("it has no list of \"benchmarks\", as Google Benchmark's JSON does");
  return {text_at(context, "host_name"), parse_date(text_at(context, "date")),
          Gatherer(root["benchmarks"], describe_processor(context)).finish(), digest(text)};
}

BenchmarkFile read_google_benchmark(const std::filesystem::path& file) {
  constexpr int kLimitMib = 128;
  const std::string text = read_text(file, kLimitMib);
  try {
    return parse_google_benchmark(text);
  } catch (const InputError& error) {
    throw InputError("{}: {}", file.string(), error.what());
  }
}

}  // namespace assay
