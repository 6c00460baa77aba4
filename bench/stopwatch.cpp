#include "bench/stopwatch.h"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <ctime>
#include <thread>

namespace assay {
namespace {

/// Runs are timed in batches this long, beside which the clock's resolution and the wait for a
/// batch's first launch are small.
constexpr double kBatchSeconds = 2e-3;

class Collector final : public benchmark::BenchmarkReporter {
 public:
  explicit Collector(size_t works) : timings(works) {}

  bool ReportContext(const Context& /*context*/) override { return true; }
  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      Timing& timing = timings.at(run.family_index);
      if (run.run_type == Run::RT_Iteration)
        timing.repetitions_ns.push_back(run.GetAdjustedRealTime());
      if (run.aggregate_name == "median") timing.nanoseconds = run.GetAdjustedRealTime();
      if (run.aggregate_name == "cv") timing.variation = run.real_accumulated_time;
    }
  }

  /// Of a batch.
  std::vector<Timing> timings;
};

void initialize_library() {
  static std::once_flag once;
  std::call_once(once, [] {
    // Flags override the library's environment variables, V and BENCHMARK_*. Over a bad one it
    // would print its usage and exit with 0. It passes over a flag that its version lacks.
    std::array<std::string, 13> words{"assay",
                                      "--v=0",
                                      "--benchmark_color=false",
                                      "--benchmark_dry_run=false",
                                      "--benchmark_format=console",
                                      "--benchmark_out_format=json",
                                      "--benchmark_perf_counters=",
                                      "--benchmark_time_unit=ns",
                                      "--benchmark_enable_random_interleaving=true",
                                      "--benchmark_list_tests=false",
                                      "--benchmark_out=",
                                      "--benchmark_report_aggregates_only=false",
                                      "--benchmark_display_aggregates_only=false"};
    std::array<char*, words.size()> arguments{};
    std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
    int count = arguments.size();
    benchmark::Initialize(&count, arguments.data());
  });
}

double time_batch(Hardware& device, const std::function<void()>& work, int64_t runs) {
  return device.time([&] {
    for (int64_t i = 0; i < runs; ++i) work();
  });
}

/// Also the warm-up. Gives the runs in a batch, and its time.
std::pair<int64_t, double> calibrate(Hardware& device, const std::function<void()>& work) {
  time_batch(device, work, 1);
  for (int64_t runs = 1;; runs *= 2) {
    const double seconds = time_batch(device, work, runs);
    if (seconds >= kBatchSeconds) return {runs, seconds};
  }
}

void wait_for_idle() {
  constexpr int kMostTries = 30;
  for (int i = 0; i < kMostTries; ++i) {
    const std::clock_t before = std::clock();
    // Other threads' time is counted only at the scheduler's ticks.
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    if (std::clock() - before < CLOCKS_PER_SEC / 1000) return;
  }
}

class Registrations {
 public:
  Registrations() = default;
  Registrations(const Registrations&) = delete;
  Registrations& operator=(const Registrations&) = delete;
  ~Registrations() { benchmark::ClearRegisteredBenchmarks(); }
};

}  // namespace

std::vector<Timing> time_each(Hardware& device, const std::vector<std::function<void()>>& works,
                              const Effort& effort) {
  initialize_library();
  const Registrations registrations;
  std::vector<int64_t> batch_runs;
  // An exception must not unwind through the library, which is in the middle of its own timers.
  std::exception_ptr failure;
  for (const std::function<void()>& work : works) {
    if (effort.waits_for_idle) wait_for_idle();
    const auto [runs, seconds] = calibrate(device, work);
    const auto body = [&, count = runs](benchmark::State& state) {
      for (bool is_first = true; state.KeepRunning(); is_first = false) {
        try {
          if (is_first && effort.waits_for_idle && !failure) {
            wait_for_idle();
            time_batch(device, work, count);
          }

          if (!failure) state.SetIterationTime(time_batch(device, work, count));
        } catch (...) {
          failure = std::current_exception();
        }
      }
    };
    benchmark::RegisterBenchmark(std::to_string(batch_runs.size()).c_str(), body)
        ->UseManualTime()
        ->Unit(benchmark::kNanosecond)
        ->Iterations(static_cast<int64_t>(std::ceil(effort.seconds / seconds)))
        ->Repetitions(std::max(effort.repetitions, 2));
    batch_runs.push_back(runs);
  }
  Collector collector(works.size());
  benchmark::RunSpecifiedBenchmarks(&collector, ".");
  if (failure) std::rethrow_exception(failure);
  for (size_t i = 0; i < works.size(); ++i) {
    const auto runs = static_cast<double>(batch_runs[i]);
    collector.timings[i].nanoseconds /= runs;
    for (double& time : collector.timings[i].repetitions_ns) time /= runs;
  }
  return collector.timings;
}

}  // namespace assay
