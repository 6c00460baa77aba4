// The steps whose cases may be too large for memory or time.

#include <fmt/format.h>

#include <atomic>
#include <utility>

#include "app/gate/gate.h"
#include "core/base/parallel.h"
#include "core/base/text.h"
#include "properties/gate/special_cases.h"
#include "properties/timeout.h"

namespace assay {

bool Gate::check_shapes() {
  if (setup_.shapes.empty()) return true;
  begin("shapes");
  int64_t checked = 0;
  for (const ListedShape& shape : setup_.shapes) {
    std::vector<Tally> tallies(hardware().size());
    if (!run_each(cases_of_shape(*subject_, sampling_, shape), tallies)) return false;
    if (std::ranges::all_of(tallies, &Tally::has_passed)) {
      ++checked;
      continue;
    }
    report_.add_obstacle(
        fmt::format("{}:{}: {} {}", setup_.options.shapes.string(), shape.line,
                    format_sizes(subject_->op().sizes, shape.sizes),
                    tallies.front().total() == 0
                        ? "is outside what the kernel takes, or too large to run or judge"
                        : "had no case decided"));
  }
  end(checked == std::ssize(setup_.shapes) ? Verdict::pass : Verdict::undecided,
      fmt::format("{} of the {} in {} passed", checked, setup_.shapes.size(),
                  setup_.options.shapes.string()));
  return true;
}

bool Gate::check_large() {
  begin("large");
  if (devices_.empty() && !subject_->is_outside()) return skip("they need cpu or cuda");
  std::vector<Case> cases = large_cases(*subject_, sampling_);
  const auto cap = setup_.options.max_elements;
  std::erase_if(cases, [&](const Case& test) {
    return cap && largest_buffer(subject_->op(), test.sizes) > *cap;
  });
  if (cap)
    record_.unchecked.push_back(
        fmt::format("large cases of over {} elements (--max-elements)", *cap));
  if (cases.empty()) return skip("it has none");
  if (devices_.empty()) return check_large_in_simulator(cases);
  const Evidence before = std::exchange(evidence_, {});
  std::vector<Tally> tallies(devices_.size());
  if (!run_each(cases, tallies)) return false;
  if (std::isfinite(evidence_.resolution)) record_.resolution_when_large = evidence_.resolution;
  evidence_ += before;
  if (most_elements_ == 0) return skip("none was decided");
  if (has_sampled_)
    record_.unchecked.emplace_back(
        "in the largest cases, any results but windows at the corners and at random");
  return end(Verdict::pass, fmt::format("{}, of up to {} elements", summarize(tallies, hardware()),
                                        most_elements_));
}

bool Gate::check_large_in_simulator(const std::vector<Case>& cases) {
  using Clock = std::chrono::steady_clock;
  const auto deadline = Clock::now() + setup_.options.time.value_or(std::chrono::seconds(5));
  // From both ends in turn: the smallest can be run whole, and the largest are cheap to sample.
  const auto case_at = [&](size_t turn) -> const Case& {
    return cases[turn % 2 == 0 ? turn / 2 : cases.size() - 1 - turn / 2];
  };
  std::vector<std::optional<Outcome>> outcomes(cases.size());
  std::atomic<size_t> next = 0;
  parallel_ranges(thread_count(), 1, [&](int64_t /*first*/, int64_t /*end*/) {
    for (size_t turn = next++; turn < cases.size() && Clock::now() < deadline; turn = next++) {
      outcomes[turn] = run_reviewed_trial(*subject_, case_at(turn), backends_).front();
      if (outcomes[turn]->finding) next = cases.size();
    }
  });

  Tally tally;
  int64_t most_elements = 0;
  for (size_t turn = 0; turn < cases.size(); ++turn) {
    if (!outcomes[turn]) continue;
    if (outcomes[turn]->finding) {
      CheckOptions settings = check_options(1);
      if (case_at(turn).is_sampled) *settings.shrink_limit /= 2;
      if (run(listed_cases(subject_, {case_at(turn)}), backends_, settings).failure) return false;
    }
    tally.add(*outcomes[turn]);
    most_elements = std::max(most_elements, largest_buffer(subject_->op(), case_at(turn).sizes));
  }
  check_.tallies[setup_.backends.column_of(*backends_.front())] += tally;
  if (tally.undecided > 0)
    record_.unchecked.emplace_back(
        "in the largest cases, any but a sample of blocks or of results");
  if (const int64_t left = std::ssize(cases) - tally.total(); left > 0)
    record_.unchecked.push_back(fmt::format("{} for which sim had no time (--time gives more)",
                                            count_of(left, "large case")));
  end(tally.passed > 0 ? Verdict::pass : Verdict::undecided,
      fmt::format("{} passed on sim, and {} showed nothing, of up to {} elements", tally.passed,
                  count_of(tally.undecided, "sample"), most_elements));
  return true;
}

bool Gate::run_each(const std::vector<Case>& cases, std::vector<Tally>& tallies) {
  for (size_t i = 0; Backend * backend : hardware()) {
    Tally& tally = tallies[i++];
    double best_pace = HUGE_VAL;
    double fewest_steps_stopped = HUGE_VAL;
    for (const Case& test : cases) {
      const double steps = run_steps(*subject_, test);
      if (steps >= fewest_steps_stopped) continue;
      const double expected = std::isfinite(best_pace) ? best_pace * steps : 0;
      CheckResult result{.obstacle = fmt::format("a run would take about {:.0f} s", expected)};
      if (expected <= subject_->usage().time_limit.value_or(kLongestRun) / 2)
        result = check({listed_cases(subject_, {test})}, {backend}, check_options(1)).front();
      // A case that could not run for its size leaves the verdict alone.
      if (!result.obstacle.empty()) {
        fewest_steps_stopped = steps;
        record_.unchecked.push_back(fmt::format("on {}, {} and larger: {}", backend->name(),
                                                format_sizes(subject_->op().sizes, test.sizes),
                                                result.obstacle));
        continue;
      }
      take_in(result, {backend});
      if (result.failure) return false;
      tally += result.tallies.front();
      if (result.tallies.front().passed == 0) continue;
      best_pace = std::min(best_pace, result.evidence.front().seconds / steps);
      most_elements_ = std::max(most_elements_, largest_buffer(subject_->op(), test.sizes));
      has_sampled_ = has_sampled_ || test.is_sampled;
    }
  }
  return true;
}

}  // namespace assay
