#include <nlohmann/json.hpp>
#include <thread>

#include "reports/dates.h"
#include "reports/google_benchmark.h"
#include "reports/statistics/shift.h"

namespace assay {
namespace {

using OrderedRow = nlohmann::ordered_json;

void add_rows(OrderedRow& rows, const Timed& timed, size_t family) {
  const auto add = [&](const std::string& aggregate, double time) -> OrderedRow& {
    const size_t count = timed.repetitions_ns.size();
    OrderedRow& row = rows.emplace_back(
        OrderedRow{{"name", aggregate.empty() ? timed.name : timed.name + "_" + aggregate},
                   {"family_index", family},
                   {"per_family_instance_index", 0},
                   {"run_name", timed.name},
                   {"run_type", aggregate.empty() ? "iteration" : "aggregate"},
                   {"repetitions", count},
                   {"threads", 1},
                   {"iterations", aggregate.empty() ? 1 : count},
                   {"real_time", time},
                   {"cpu_time", time},
                   {"time_unit", "ns"},
                   {"assay_device", timed.device},
                   {"assay_code", timed.code}});
    if (timed.ceiling_share) row["ceiling_share"] = *timed.ceiling_share;
    if (!aggregate.empty()) {
      row["aggregate_name"] = aggregate;
      row["aggregate_unit"] = aggregate == "cv" ? "percentage" : "time";
    }
    return row;
  };
  for (size_t i = 0; i < timed.repetitions_ns.size(); ++i)
    add("", timed.repetitions_ns[i])["repetition_index"] = i;
  if (timed.repetitions_ns.size() < 2) return;
  const Moments moments = Moments::of(timed.repetitions_ns);
  add("mean", moments.mean);
  add("median", timed.time_ns);
  add("stddev", moments.deviation);
  add("cv", moments.deviation / moments.mean);
}

}  // namespace

std::string format_google_benchmark(const BenchmarkFile& file) {
  OrderedRow rows = OrderedRow::array();
  for (size_t i = 0; i < file.benchmarks.size(); ++i) add_rows(rows, file.benchmarks[i], i);
  const OrderedRow root{{"context",
                         {{"date", format_iso_date(file.date.value_or(0))},
                          {"host_name", file.host},
                          {"executable", "assay"},
                          {"num_cpus", std::thread::hardware_concurrency()},
                          {"json_schema_version", 1}}},
                        {"benchmarks", rows}};
  return root.dump(2, ' ', false, OrderedRow::error_handler_t::replace) + "\n";
}

}  // namespace assay
