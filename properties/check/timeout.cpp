#include "properties/check/timeout.h"

#include <fmt/format.h>

namespace assay {
namespace {

/// The case with its longest size divided, if that leaves one that the subject takes.
std::optional<Case> divided(const Subject& subject, Case test, int64_t divisor) {
  const SizeRanges domain = *subject.ranges(test.knobs);
  Sizes sizes = test.sizes;
  const auto room = [&](const auto& size) {
    return size.second / std::max<int64_t>(domain.at(size.first).min, 1);
  };
  const auto longest = std::ranges::max_element(sizes, {}, room);
  if (longest == sizes.end() || room(*longest) < divisor) return std::nullopt;
  longest->second /= divisor;
  const std::optional<Sizes> allowed =
      subject.nearest_allowed(test.knobs, sizes, up_to(domain, sizes));
  if (!allowed) return std::nullopt;
  for (const auto& [name, size] : *allowed) cut(subject.op(), test, name, 0, size);
  test.runs = 1;
  return test;
}

/// Whether smaller cases take long enough to account for this one's running out of time.
bool is_merely_slow(const Subject& subject, const Case& test, Device& device) {
  constexpr int64_t kStep = 16;
  // For caches that a larger case outgrows, and for a busy machine.
  constexpr double kMargin = 4;
  const auto seconds_at = [&](int64_t divisor) -> std::optional<double> {
    const std::optional<Case> smaller = divided(subject, test, divisor);
    if (!smaller) return std::nullopt;
    // The first run in a fresh worker also pays for starting up.
    double fastest = HUGE_VAL;
    for (int run = 0; run < 2 && (run == 0 || fastest < 0.5); ++run) {
      const Outcome outcome = run_trial(subject, *smaller, {&device}).front();
      if (outcome.finding || !outcome.obstacle.empty()) return std::nullopt;
      fastest = std::min(fastest, outcome.evidence.seconds);
    }
    return fastest;
  };
  const double limit = task_for(subject, test).time_limit / kMargin;
  const std::optional<double> least = seconds_at(kStep * kStep);
  // The simulator counts one block's steps, which need not grow with a size at all.
  const double least_growth = device.is_simulated() ? 1 : kStep;
  if (least && *least * least_growth * least_growth > limit) return true;
  if (!least && divided(subject, test, kStep * kStep)) return false;
  const std::optional<double> less = seconds_at(kStep);
  // The time may grow as fast as the square of a size.
  if (!less) return least && *least * kStep * kStep * kMargin > limit;
  const double growth =
      least > 0 ? std::clamp<double>(*less / *least, least_growth, kStep * kStep) : kStep;
  return *less * growth > limit;
}

bool has_timed_out(const Outcome& outcome) {
  return outcome.finding && outcome.finding->kind == FindingKind::timeout;
}

Outcome review_timeout(const Subject& subject, const Case& test, Device& device, Outcome late) {
  if (is_merely_slow(subject, test, device)) {
    Outcome slow;
    (device.is_simulated() ? slow.shortfall : slow.obstacle) =
        fmt::format("it is too slow at {}{}", format_sizes(subject.op().sizes, test.sizes),
                    subject.domain().is_stated() ? ", unless it is given a longer timeout" : "");
    return slow;
  }
  if (device.is_simulated()) return late;
  Case often = test;
  often.runs = runs_for_rare_fault(subject, test);
  Outcome again = run_trial(subject, often, {&device}).front();
  if (has_timed_out(again)) return late;
  again.evidence.stalls = 1;
  return again;
}

}  // namespace

std::vector<Outcome> run_reviewed_trial(const Subject& subject, const Case& test,
                                        const Devices& devices) {
  std::vector<Outcome> outcomes = run_trial(subject, test, devices);
  if (has_timed_out(outcomes.back()))
    outcomes.back() = review_timeout(subject, test, *devices[outcomes.size() - 1], outcomes.back());
  return outcomes;
}

}  // namespace assay
