#include "properties/check/exhaustive.h"

#include <cmath>
#include <mutex>

#include "core/base/util/integer.h"
#include "core/base/util/parallel.h"
#include "oracle/judge/offenders.h"
#include "oracle/oracle.h"
#include "oracle/ulp.h"

namespace assay {
namespace {

/// Enough that a launch costs little, and few enough to stay in a core's cache.
constexpr int64_t kInputsPerCase = int64_t{1} << 16;

Case consecutive_inputs(DType dtype, int64_t index) {
  HostTensor src(dtype, {kInputsPerCase});
  for (int64_t i = 0; i < kInputsPerCase; ++i)
    src.put(i, {dtype, static_cast<uint64_t>(index * kInputsPerCase + i)});
  return {.sizes = {{"n", kInputsPerCase}}, .inputs = {{"src", make_literal(std::move(src))}}};
}

/// Whether a result is right only as what overflow or an undefined formula gives.
bool is_special_outcome(const Bounds& allowed, Scalar result) {
  Bounds interval{allowed.value, allowed.low, allowed.high, std::isnan(allowed.value)};
  interval.free_zero_sign();
  return !interval.admits(result);
}

/// It counts no inputs as passed if any result is wrong.
ExhaustiveRecord measure_errors(const HostTensor& src, const Tile& expected, bool has_signed_zeros,
                                const HostTensor& dst) {
  ExhaustiveRecord record{.inputs = kInputsPerCase};
  const auto see = [&](int64_t i, double ulps) {
    if (ulps <= record.worst_ulp) return;
    record.worst_ulp = ulps;
    record.worst_input = static_cast<float>(src.value(i));
  };
  for (int64_t i = 0; i < kInputsPerCase; ++i) {
    const Ball& allowed = expected[i];
    const Scalar got = dst.at(i);
    const double error = std::abs(got.to_double() - allowed.value);
    if (!oracle::admits(expected, i, got, has_signed_zeros)) {
      record.inputs = 0;
      see(i, std::isfinite(error) ? error / ulp_at(allowed.value, dst.dtype()) : HUGE_VAL);
    } else if (!allowed.is_held() && is_special_outcome(expected.bounds(i), got)) {
      ++record.overflowed;
    } else if (const double ulp = ulp_at(allowed.value, dst.dtype());
               error > record.worst_ulp * ulp && std::isfinite(error)) {
      see(i, error / ulp);
    }
  }
  return record;
}

/// What one contender has shown so far.
struct Score {
  ExhaustiveResult result;
  int64_t first_failed = INT64_MAX;
  int64_t worst_case = 0;

  void add(int64_t index, const ExhaustiveRecord& part) {
    result.tally.elements += kInputsPerCase;
    ++(part.inputs > 0 ? result.tally.passed : result.tally.failed);
    if (part.inputs == 0) first_failed = std::min(first_failed, index);
    ExhaustiveRecord& record = result.record;
    record.inputs += part.inputs;
    record.overflowed += part.overflowed;
    // Ties go to the first, whichever thread comes first.
    if (std::pair(part.worst_ulp, -index) > std::pair(record.worst_ulp, -worst_case))
      std::tie(record.worst_ulp, record.worst_input, worst_case) =
          std::tie(part.worst_ulp, part.worst_input, index);
  }
};

Failure reproduce(const Contender& contender, int64_t index) {
  const auto& [subject, device] = contender;
  const Case test = consecutive_inputs(subject->dtype(), index);
  std::optional<Failure> failure =
      check(CaseSources{listed_cases(subject, {test})}, {device}, {.cases = 1}).front().failure;
  if (!failure)
    failure = {std::string(device->name()),
               {FindingKind::mismatch, "a result was wrong, but not when the case ran again"},
               subject,
               test,
               index,
               test};
  failure->case_index = index;
  return *failure;
}

}  // namespace

std::vector<ExhaustiveResult> check_every_input(const std::vector<Contender>& contenders,
                                                const ExhaustiveOptions& options) {
  const auto start = std::chrono::steady_clock::now();
  const Subject& first = *contenders.front().subject;
  const int64_t cases =
      ceil_div((int64_t{1} << (8 * size_of(first.dtype()))) / kInputsPerCase, options.stride);
  std::vector<Score> scores(contenders.size());
  std::mutex mutex;
  int64_t done = 0;

  const auto run_case = [&](int64_t index) {
    const Case test = consecutive_inputs(first.dtype(), index);
    const OpCall call = make_call(first.op(), first.dtype(), test);
    const BoundsTensor bounds = allowed_results(call, first.contract(test));
    const Tile expected = bounds.read(0, bounds.size());
    std::vector<ExhaustiveRecord> parts;
    for (const auto& [subject, device] : contenders) {
      Task task = task_for(*subject, test);
      task.contents = call.buffers;
      const Execution run = device->execute(task);
      parts.push_back(run.finding
                          ? ExhaustiveRecord{}
                          : measure_errors(call.buffer("src"), expected,
                                           bounds.traits.has_signed_zeros, run.results.front()));
    }
    const std::scoped_lock lock(mutex);
    for (size_t i = 0; i < parts.size(); ++i) scores[i].add(index, parts[i]);
    if (options.on_progress)
      options.on_progress(static_cast<double>(++done) / static_cast<double>(cases));
  };
  parallel_ranges(cases, 1, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) run_case(i * options.stride);
  });

  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  std::vector<ExhaustiveResult> results;
  for (size_t i = 0; i < contenders.size(); ++i) {
    ExhaustiveResult& result = results.emplace_back(std::move(scores[i].result));
    result.record.target = contenders[i].subject->target();
    result.record.backend = contenders[i].device->name();
    result.record.seconds = elapsed.count();
    if (result.tally.failed > 0) result.failure = reproduce(contenders[i], scores[i].first_failed);
  }
  return results;
}

}  // namespace assay
