// The steps whose cases may be too large for memory or time.

#include <fmt/format.h>

#include <utility>

#include "app/gate/gate.h"
#include "properties/gate/special_cases.h"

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
  if (devices_.empty()) return skip("they need cpu or cuda");
  std::vector<Case> cases = large_cases(*subject_, sampling_);
  const auto cap = setup_.options.max_elements;
  std::erase_if(cases, [&](const Case& test) {
    return cap && largest_buffer(subject_->op(), test.sizes) > *cap;
  });
  if (cap)
    record_.unchecked.push_back(
        fmt::format("large cases of over {} elements (--max-elements)", *cap));
  if (cases.empty()) return skip("it has none");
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
