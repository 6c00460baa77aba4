#include "app/cli/progress.h"
#include "app/commands/commands.h"
#include "app/results/check_results.h"
#include "app/results/findings.h"
#include "app/workload/device_set.h"
#include "app/workload/own_tuning.h"
#include "app/workload/workload.h"
#include "bench/timer.h"
#include "bench/tuner.h"
#include "bench/tuning_file.h"
#include "core/base/error.h"
#include "core/base/target_prefix.h"
#include "core/base/util/text.h"
#include "properties/subjects/catalog/catalog_subject.h"

namespace assay {
namespace {

constexpr int64_t kCasesForWinner = 100;
constexpr Effort kBesideThePick{11, 0.04};

Workload workload_to_tune(const Options& options, const Subjects& known) {
  if (!find_op(options.what.front()))
    throw InputError("tune takes an op, and its sizes by --set; not {:?}{}", options.what.front(),
                     suggestion(options.what.front(), op_names()));
  return Workload::from(options, known, true);
}

/// The simulator always joins them, as it alone finds races.
std::vector<std::string> with_simulator(std::vector<std::string> names) {
  if (!names.empty()) names.emplace_back("sim");
  return names;
}

class Tuner {
 public:
  explicit Tuner(const Context& context)
      : options_(context.options),
        workload_(workload_to_tune(options_, context.known)),
        table_(workload_.tuning()),
        family_(family_of(options_.what.front())),
        backends_(with_simulator(options_.backends)),
        report_(backends_.start_report("tune")),
        progress_(context.terminal) {
    if (backends_.hardware().empty()) throw InputError("sim has no clock: tune on cpu or cuda");
    check_room_for_table(options_.tuning_file());
    report_.seed = options_.seed;
    std::ranges::copy(workload_.given.notes(), std::back_inserter(report_.notes));
  }

  Report run() && {
    const std::vector<DType>& dtypes = workload_.given.dtypes();
    for (Hardware* backend : suited_devices()) {
      for (const DType dtype :
           dtypes.empty() ? std::vector{workload_.subjects.front()->dtype()} : dtypes) {
        if (report_.findings.empty()) tune(*backend, dtype);
      }
    }
    return std::move(report_);
  }

 private:
  std::vector<Hardware*> suited_devices() const {
    std::vector<Hardware*> devices = backends_.hardware();
    const Variant* variant = find_named(family_.variants, workload_.given.variant());
    if (!variant) return devices;
    std::erase_if(devices,
                  [&](Hardware* backend) { return !variant->suits(backend->processor()); });
    if (devices.empty())
      throw Unavailable("the variant {} is not made for a back end in use", variant->name);
    return devices;
  }

  TuningProblem problem_for(Processor processor, DType dtype) {
    const Given& given = workload_.given;
    TuningProblem problem{.request = {dtype, kind_of(family_.op),
                                      given.sizes_or_typical(*workload_.subjects.front())},
                          .variant = given.variant(),
                          .pinned = given.pins().knobs,
                          .seed = options_.seed};
    problem.request.schedule =
        adapt_schedule(problem.request, processor, problem.variant, problem.pinned);
    specialize(problem.request, processor);
    Pins pins = given.pins();
    pins.sizes = problem.request.sizes;
    pins.knobs.clear();
    const std::optional<Case> test =
        timing_case(CatalogSubject({&family_, dtype, *problem.request.schedule}), INT64_MAX, pins);
    if (!test) throw InputError("sizes of 0 leave nothing to tune");
    problem.test = *test;
    problem.time_limit = options_.time.value_or(problem.time_limit);
    problem.on_progress = [this](size_t tried) {
      progress_.show(fmt::format("tuning: {} schedules", tried));
    };
    return problem;
  }

  void tune(Hardware& backend, DType dtype) {
    const Processor processor = backend.processor();
    const TuningProblem problem = problem_for(processor, dtype);
    const ScheduleSearch search = search_schedules(family_, problem, backend);
    const auto subject_of = [&](const Schedule& schedule) {
      return std::make_shared<const CatalogSubject>(Instance{&family_, dtype, schedule});
    };
    CheckRecord all{fmt::format("the candidates in {} on {}", name_of(dtype), backend.name()),
                    std::vector<Tally>(backends_.all().size()), backends_.column_of(backend)};
    all.tallies[backends_.column_of(backend)] = search.tally;
    report_.checks.push_back(std::move(all));
    if (!is_clean(search.failure)) return;
    if (search.timed.empty())
      throw Unavailable("no schedule of {} could be checked on {}", family_.op, backend.name());
    for (const auto& [schedule, time] : search.timed)
      report_.candidates.push_back(
          {subject_of(schedule)->target(), std::string(backend.name()), time});

    Request unpinned = problem.request;
    unpinned.schedule.reset();
    challenge(subject_of(search.timed.front().schedule),
              CatalogSubject(specialize(unpinned, processor, table_)), problem.test, backend);
  }

  /// Saves the winner unless the kernel that is picked now is faster: pins can rule that one out of
  /// the search, and a brief time can flatter.
  void challenge(const std::shared_ptr<const CatalogSubject>& winner, const Subject& pick,
                 const Case& test, Hardware& backend) {
    const std::optional<Measurement> times = admit(winner, pick, test, backend);
    if (!times) return;
    report_.benchmarks.push_back(*times);
    const Timing& before = times->peers.empty() ? times->timing : times->peers.front().timing;
    if (before.nanoseconds < times->timing.nanoseconds) {
      report_.notes.push_back(fmt::format("saved nothing for {}: {} is faster, and stays the pick",
                                          backend.name(), short_target(pick.target())));
      return;
    }
    const Processor processor = backend.processor();
    try {
      save_tuned_schedule(options_.tuning_file(),
                          {processor, tuned_device(processor, options_), winner->instance(),
                           test.sizes, times->timing.nanoseconds, before.nanoseconds});
      report_.notes.push_back(fmt::format("saved {} for {} in {}", short_target(winner->target()),
                                          backend.name(), options_.tuning_file().string()));
    } catch (const InputError& error) {
      report_.add_obstacle(fmt::format("the winner is not saved: {}", error.what()));
    }
  }

  /// Checks it on every back end, and times it beside the pick. Nothing unless all holds, for both.
  std::optional<Measurement> admit(const std::shared_ptr<const Subject>& subject,
                                   const Subject& pick, const Case& test, Hardware& backend) {
    const CheckResult result =
        check(Subjects{subject}, backends_.all(),
              {.sampling = {.seed = options_.seed}, .cases = kCasesForWinner})
            .front();
    add_result(report_, result, nullptr, options_.out);
    if (result.verdict != Verdict::pass) return std::nullopt;

    const Timer::Result timed =
        Timer(backend, kBesideThePick, false)
            .measure(*subject, test, subject->target() == pick.target() ? nullptr : &pick);
    const auto fail = [&](const Subject& wrong, const Finding& finding) {
      report_.checks.back().tallies[backends_.column_of(backend)].add(Outcome::failed(finding));
      record_timed_finding(report_, wrong, test, finding, backend.name(), options_.out);
    };
    if (timed.baseline_finding) {
      report_.checks.push_back(backends_.start_record(pick));
      fail(pick, *timed.baseline_finding);
      return std::nullopt;
    }
    if (timed.outcome.finding) {
      fail(*subject, *timed.outcome.finding);
    } else if (!timed.measurement) {
      report_.add_obstacle(
          fmt::format("the output of {} at these sizes", short_target(subject->target())));
    }
    return timed.measurement;
  }

  bool is_clean(const std::optional<Failure>& failure) {
    if (failure)
      add_finding(report_, describe_failure(*failure, failure->subject->target(), options_.out),
                  options_.out);
    return !failure;
  }

  const Options& options_;
  Workload workload_;
  /// Read at once, so that a bad one costs no search.
  const TuningTable& table_;
  const Family& family_;
  DeviceSet backends_;
  Report report_;
  Progress progress_;
};

}  // namespace

Report tune_command(const Context& context) { return Tuner(context).run(); }

}  // namespace assay
