#include "bench/tuner.h"

#include "bench/rotation.h"
#include "bench/stopwatch.h"
#include "core/base/error.h"
#include "core/base/util/integer.h"
#include "core/base/util/parallel.h"
#include "core/catalog/target.h"
#include "core/device/loaded_plan.h"
#include "core/kernel/print.h"
#include "properties/subjects/catalog/catalog_subject.h"

namespace assay {
namespace {

constexpr Effort kScreening{3, 2e-3};
constexpr Effort kFinal{7, 0.02};
constexpr size_t kFinalists = 4;
/// Against the best so far: a variant is pursued within the first, and timed with care within the
/// second.
constexpr double kPromising = 1.5;
constexpr double kWorthTiming = 2.5;
/// A smaller gain may be noise.
constexpr double kLeastGain = 0.995;
/// More elements than this could not be in a thread's registers, and would take long to compile.
constexpr int64_t kMostHeld = 128;

/// The same for schedules that differ only where the body does not look.
std::string code_of(ir::Kernel kernel) {
  kernel.name.clear();
  return ir::fingerprint(kernel);
}

class Search {
 public:
  Search(const Family& family, const TuningProblem& problem, Hardware& device)
      : problem_(problem),
        device_(device),
        processor_(device.processor()),
        family_(family),
        call_(make_call(family_.signature(), problem.request.dtype, problem.test)),
        buffers_(Plan::for_op(family_.signature(), call_.dtype, call_.sizes)),
        rotation_(device, buffers_, call_) {}

  ScheduleSearch run() && {
    const auto end = std::chrono::steady_clock::now() + problem_.time_limit;
    // Enough to keep every thread compiling.
    const auto most_in_hand = static_cast<size_t>(std::max(2, thread_count()));
    for (std::vector<Schedule> round = starts(); !round.empty();) {
      const auto rest = round.begin() + static_cast<int64_t>(std::min(most_in_hand, round.size()));
      const std::vector<Schedule> passed = checked({round.begin(), rest});
      if (result_.failure) return std::move(result_);
      screen(passed);
      if (problem_.on_progress) problem_.on_progress(result_.timed.size());
      if (std::chrono::steady_clock::now() > end) break;
      round.erase(round.begin(), rest);
      if (round.empty()) round = next_round();
    }
    rank_finalists();
    return std::move(result_);
  }

 private:
  Instance instance_of(const Schedule& schedule) const { return {&family_, call_.dtype, schedule}; }

  /// Of a schedule that has been offered. It builds its entry once.
  const std::shared_ptr<const CatalogSubject>& subject_of(const Schedule& schedule) const {
    return seen_.at(target_of(instance_of(schedule)));
  }

  Plan plan_of(const Schedule& schedule) const {
    Plan plan = buffers_;
    plan.add_step(subject_of(schedule)->entry({})->program, call_.sizes, call_.scalars);
    return plan;
  }

  /// Unless it or its code has been seen, or it could not be built for the sizes.
  void offer(Schedule schedule, std::vector<Schedule>& round) {
    try {
      const Variant& variant = instance_of(schedule).variant();
      schedule.check();
      if (!variant.tile_axis.empty() && !problem_.pinned.contains("items"))
        schedule.items =
            ceil_div(call_.sizes.at(variant.tile_axis), schedule.threads.x * schedule.vector);
      const bool is_held =
          !variant.tile_axis.empty() || (variant.merges_parts && schedule.threads.x > 1);
      if (is_held && schedule.items * schedule.vector > kMostHeld && !seen_.empty()) return;
      const auto subject = std::make_shared<CatalogSubject>(instance_of(schedule));
      if (!seen_.emplace(subject->target(), subject).second) return;
      plan_of(schedule);
      if (!codes_.insert(code_of(subject->entry({})->program.kernel())).second) return;
    } catch (const Error&) {
      return;
    }
    round.push_back(std::move(schedule));
  }

  std::vector<Schedule> starts() {
    std::vector<Schedule> round;
    offer(*problem_.request.schedule, round);
    for (const Variant& variant : family_.variants) {
      if (!problem_.variant.empty() || !variant.reread_axis.empty() || !variant.suits(processor_) ||
          std::ranges::count(variant.dtypes, call_.dtype) == 0)
        continue;
      offer(adapt_schedule(problem_.request, processor_, variant.name, problem_.pinned), round);
    }
    return round;
  }

  void offer_choices(const Schedule& centre, const Knobs& free, std::vector<Schedule>& round) {
    for (const auto& [name, choices] : instance_of(centre).variant().knobs) {
      if (!free.contains(name)) continue;
      for (const int64_t choice : choices) offer(centre.with({{name, choice}}), round);
    }
  }

  /// One knob doubled or halved, or one of each. Small counts also move by one.
  void offer_neighbours(const Schedule& centre, std::vector<Schedule>& round) {
    Knobs free = centre.knobs();
    const Variant& variant = instance_of(centre).variant();
    std::erase_if(free, [&](const auto& knob) {
      const std::string& name = knob.first;
      return !find_named(variant.knobs, name) || problem_.pinned.contains(name) ||
             (processor_ == Processor::cpu ? name.starts_with("threads") : name == "streaming");
    });
    if (variant.is_added) {
      offer_choices(centre, free, round);
      return;
    }
    for (const auto& [name, value] : free) {
      for (const int64_t other : {2 * value, value / 2}) offer(centre.with({{name, other}}), round);
      if (value <= 8 && !name.starts_with("threads")) {
        for (const int64_t other : {value + 1, value - 1})
          offer(centre.with({{name, other}}), round);
      }
      for (const auto& [second, its_value] : free) {
        if (second != name) offer(centre.with({{name, 2 * value}, {second, its_value / 2}}), round);
      }
    }
  }

  std::vector<Schedule> next_round() {
    std::vector<Schedule> round;
    for (const auto& [schedule, time] : result_.timed) {
      double& pursued = pursued_.try_emplace(schedule.variant, HUGE_VAL).first->second;
      if (time > kLeastGain * pursued || time > kPromising * result_.timed.front().time_ns)
        continue;
      pursued = time;
      offer_neighbours(schedule, round);
    }
    return round;
  }

  std::vector<Schedule> checked(const std::vector<Schedule>& round) {
    Subjects subjects;
    for (const Schedule& schedule : round) subjects.push_back(subject_of(schedule));
    const std::vector<CheckResult> results =
        check(subjects, {&device_}, {.sampling = {.seed = problem_.seed}, .cases = kCasesPerBatch});
    std::vector<Schedule> passed;
    for (size_t i = 0; i < round.size(); ++i) {
      result_.tally += results[i].tallies.front();
      if (!result_.failure) result_.failure = results[i].failure;
      if (results[i].verdict == Verdict::pass) passed.push_back(round[i]);
    }
    return passed;
  }

  /// All share the op's buffers. Each has its own workspace.
  std::function<void()> work_of(const Schedule& schedule) {
    const auto plan = std::make_shared<const Plan>(plan_of(schedule));
    const size_t own_slot = buffers_.buffers.size();
    const std::shared_ptr<DeviceMemory> workspace = device_.allocate_bytes(
        own_slot < plan->buffers.size() ? plan->buffers[own_slot].bytes() : 0);
    return [this, plan, own_slot, workspace, loaded = LoadedPlan(device_, *plan)] {
      const uint64_t base = rotation_.next();
      const auto address_of = [&](size_t slot) {
        return slot == own_slot ? workspace->address() : base + loaded.layout.start_of(slot);
      };
      for (size_t i = 0; const Step& step : plan->steps)
        loaded.kernels[i++]->launch(step.launch, step.words(address_of));
    };
  }

  /// The best so far runs beside them, so that a drift of the machine between rounds cancels.
  void screen(const std::vector<Schedule>& round) {
    std::vector<Candidate>& timed = result_.timed;
    std::vector<std::function<void()>> works;
    std::vector<size_t> places;
    const double best = timed.empty() ? HUGE_VAL : timed.front().time_ns;
    double fastest = best;
    for (const Schedule& schedule : round) {
      std::function<void()> work = work_of(schedule);
      double time = 1e9 * device_.time(work);
      if (time > kWorthTiming * fastest && time < 1e8) time = 1e9 * device_.time(work);
      timed.push_back({schedule, time});
      // A single run of a short kernel is mostly its launch.
      if (time > kWorthTiming * fastest + 1e5) continue;
      fastest = std::min(fastest, time);
      works.push_back(std::move(work));
      places.push_back(timed.size() - 1);
    }
    if (!works.empty()) {
      if (std::isfinite(best)) works.push_back(work_of(timed.front().schedule));
      const std::vector<Timing> timings = time_each(device_, works, kScreening);
      const double drift = std::isfinite(best) ? timings.back().nanoseconds / best : 1;
      for (size_t i = 0; i < places.size(); ++i)
        timed[places[i]].time_ns = timings[i].nanoseconds / drift;
    }
    std::ranges::stable_sort(timed, {}, &Candidate::time_ns);
  }

  void rank_finalists() {
    const std::span finalists =
        std::span(result_.timed).first(std::min(kFinalists, result_.timed.size()));
    if (finalists.size() < 2) return;
    std::vector<std::function<void()>> works;
    for (const Candidate& candidate : finalists) works.push_back(work_of(candidate.schedule));
    const std::vector<Timing> timings = time_each(device_, works, kFinal);
    // The machine may have drifted, and the others stay behind.
    const double drift =
        std::ranges::max(timings, {}, &Timing::nanoseconds).nanoseconds / finalists.back().time_ns;
    for (Candidate& candidate : result_.timed) candidate.time_ns *= drift;
    for (size_t i = 0; i < finalists.size(); ++i) finalists[i].time_ns = timings[i].nanoseconds;
    std::ranges::stable_sort(finalists, {}, &Candidate::time_ns);
  }

  const TuningProblem& problem_;
  Hardware& device_;
  Processor processor_;
  const Family& family_;
  OpCall call_;
  Plan buffers_;
  Rotation rotation_;
  /// By target.
  Named<std::shared_ptr<const CatalogSubject>> seen_;
  std::set<std::string> codes_;
  /// For each variant, the time of the last schedule whose neighbours were tried.
  Named<double> pursued_;
  ScheduleSearch result_;
};

}  // namespace

ScheduleSearch search_schedules(const Family& family, const TuningProblem& problem,
                                Hardware& device) {
  return Search(family, problem, device).run();
}

}  // namespace assay
