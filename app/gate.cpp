#include "app/gate.h"

#include <fmt/ranges.h>

#include "app/findings.h"
#include "bench/fastest_knobs.h"
#include "core/base/parallel.h"
#include "core/base/text.h"
#include "core/catalog/selection.h"
#include "properties/gate/catalog_metadata.h"
#include "properties/gate/diagnosis.h"
#include "properties/gate/special_cases.h"
#include "properties/outside/outside_subject.h"
#include "properties/shrink.h"

namespace assay {
namespace {

using std::chrono::seconds;

constexpr seconds kDiagnosisLimit{4};

/// What the catalog would run for this case. Null if it has nothing.
std::shared_ptr<const Subject> catalog_pick(const Subject& subject, const Case& test,
                                            Processor processor) {
  if (subject.op().is_program()) return nullptr;
  try {
    return std::make_shared<CatalogSubject>(
        specialize({subject.dtype(), kind_of(subject.op().name), test.sizes}, processor));
  } catch (const InputError&) {
    return nullptr;
  }
}

/// Each step adds its line to the record, and gives whether the next is worth taking.
class Gate {
 public:
  Gate(std::shared_ptr<const Subject> subject, const GateSetup& setup, Report& report)
      : subject_(std::move(subject)),
        setup_(setup),
        report_(report),
        backends_(setup.backends.for_subject(*subject_)),
        check_(report.checks.emplace_back(setup.backends.start_record(*subject_))),
        record_(report.gates.emplace_back(
            GateRecord{subject_->target(),
                       fmt::format("{}, {}", subject_->op().name, name_of(subject_->dtype()))})) {
    sampling_ = {.seed = setup.options.seed, .pins = setup.pins};
    sampling_.max_elements = setup.options.max_elements.value_or(sampling_.max_elements);
    for (DeviceBackend* device : setup.backends.devices()) {
      if (std::ranges::count(backends_, device) > 0) devices_.push_back(device);
    }
  }

  void run() {
    const std::vector<Case> corners = corner_cases(*subject_, sampling_);
    if (corners.empty())
      throw InputError("{} does not take the sizes and knobs given", subject_->target());
    if (!check_metadata(corners.front()) || !check_limits(corners) || !check_cases() ||
        !check_shapes() || !check_repeats() || !check_large() || !time())
      return;
    if (std::isfinite(evidence_.resolution)) record_.resolution = evidence_.resolution;
    std::ranges::copy(left_unchecked(*subject_, setup_.pins, backends_, settings_.size()),
                      std::inserter(record_.unchecked, record_.unchecked.begin()));
  }

 private:
  bool check_metadata(const Case& test) {
    begin("metadata");
    std::optional<Finding> finding;
    std::string detail = "it is consistent";
    try {
      std::optional<std::string> problem = subject_->find_inconsistency(test);
      if (const auto* entry = dynamic_cast<const CatalogSubject*>(subject_.get())) {
        if (!problem) problem = find_misfit(*entry, test);
        detail = "its launch, schedule, arguments and target agree, and its own request selects it";
      } else if (const auto* outside = dynamic_cast<const OutsideSubject*>(subject_.get())) {
        const std::optional<std::string> declaration = outside->declaration(test);
        detail = declaration ? "the arguments fit " + *declaration : "the manifest is sound";
      }
      if (problem) finding = {FindingKind::metadata, *problem};
    } catch (const Error& error) {
      finding = finding_from(error);
    }
    if (!finding) return end(Verdict::pass, detail);
    record_finding(report_, *subject_, test, *finding, backend_name(), setup_.options.out);
    return end(Verdict::fail, std::string(name_of(finding->kind)));
  }

  bool check_limits(const std::vector<Case>& corners) {
    begin("limits");
    const auto finding_of = [&](const Case& test) {
      const std::variant<Plan, Finding> prepared = prepare_trial(*subject_, test);
      return std::holds_alternative<Finding>(prepared) ? std::optional(std::get<Finding>(prepared))
                                                       : std::nullopt;
    };
    // This also compiles the kernel under each setting, on all cores.
    std::vector<std::optional<Finding>> findings(corners.size());
    parallel_ranges(std::ssize(corners), 1, [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) findings[i] = finding_of(corners[i]);
    });
    const auto found = std::ranges::find_if(findings, &std::optional<Finding>::has_value);
    if (found == findings.end())
      return end(Verdict::pass, fmt::format("it can launch at {} of its domain",
                                            count_of(std::ssize(corners), "corner")));

    const auto verdict_of = [&, kind = (*found)->kind](const Case& test) {
      const std::optional<Finding> finding = finding_of(test);
      if (!finding) return Verdict::pass;
      return finding->kind == kind ? Verdict::fail : Verdict::undecided;
    };
    const int64_t index = found - findings.begin();
    const auto deadline = std::chrono::steady_clock::now() + kShrinkLimitInWorker;
    const Case shrunk = shrink(*subject_, corners[index], setup_.pins, [&](const Case& test) {
      return std::chrono::steady_clock::now() < deadline && verdict_of(test) == Verdict::fail;
    });
    return fail({backend_name(), *finding_of(shrunk), subject_, shrunk, index, corners[index]},
                verdict_of);
  }

  bool check_cases() {
    begin("cases");
    if (backends_.empty()) {
      report_.add_obstacle(setup_.backends.why_none_runs(*subject_));
      return end(Verdict::undecided, "no back end here can run it");
    }
    const Options& options = setup_.options;
    CheckOptions settings = check_options(subject_->is_outside() ? 2000 : 500, seconds(30));
    if (!setup_.pins.inputs.empty()) settings.cases = 5 * kCasesPerBatch;
    if (options.cases || options.time) {
      settings.cases = options.cases.value_or(std::numeric_limits<int64_t>::max());
      settings.time_limit = options.time;
    }
    const CheckResult result = run(sources_of({subject_}).front(), backends_, settings);
    if (result.failure) return false;
    for (int64_t index = 0; index < result.tallies.front().total(); index += kCasesPerBatch) {
      if (const auto test = generate_case(*subject_, sampling_, index))
        settings_.insert(test->knobs);
    }
    if (!result.obstacle.empty()) report_.add_obstacle(result.obstacle);
    const bool is_decided = result.obstacle.empty() && check_.verdict() == Verdict::pass;
    return end(is_decided ? Verdict::pass : Verdict::undecided,
               summarize(result.tallies, backends_));
  }

  bool check_shapes() {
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

  bool check_repeats() {
    begin("repeats");
    const std::vector<Case> cases =
        devices_.empty() ? std::vector<Case>{} : stress_cases(*subject_, sampling_);
    if (!cases.empty() &&
        run(listed_cases(subject_, cases), hardware(), check_options(std::ssize(cases), seconds(5)))
            .failure)
      return false;
    if (evidence_.repeated == 0) return skip("no case could be run twice on hardware");
    record_.is_repeatable = evidence_.unrepeatable == 0;
    if (*record_.is_repeatable)
      return end(Verdict::pass,
                 fmt::format("bit-identical in all {}, of up to {} runs each",
                             count_of(evidence_.repeated, "case"), kRunsToShowRaces));
    return end(Verdict::pass,
               fmt::format("NOT bit-identical in {} of {}, though every result judged was right",
                           evidence_.unrepeatable, count_of(evidence_.repeated, "case")));
  }

  bool check_large() {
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
    return end(Verdict::pass, fmt::format("{}, of up to {} elements",
                                          summarize(tallies, hardware()), most_elements_));
  }

  bool time() {
    begin("time");
    std::vector<std::string> lines;
    for (DeviceBackend* device : devices_) {
      try {
        if (!time_on(*device, lines)) return false;
      } catch (const Unavailable& error) {
        report_.notes.push_back(fmt::format("no time on {}: {}", device->name(), error.what()));
      } catch (const DeviceError& error) {
        report_.notes.push_back(fmt::format("no time on {}: {}", device->name(), error.what()));
      }
    }
    return lines.empty() ? skip("it was not timed")
                         : end(Verdict::pass, fmt::to_string(fmt::join(lines, "; ")));
  }

  bool time_on(DeviceBackend& device, std::vector<std::string>& lines) {
    const Processor processor = device.device().processor();
    if (!subject_->suits(processor)) return true;
    const int64_t elements =
        setup_.options.max_elements.value_or(int64_t{1} << (processor == Processor::gpu ? 24 : 21));
    const std::optional<Case> test = fastest_case(*subject_, device, elements, setup_.pins);
    if (!test) return true;
    std::shared_ptr<const Subject> rival = catalog_pick(*subject_, *test, processor);
    const bool is_the_pick = rival && rival->target() == subject_->target();
    const Timer::Result result =
        Timer(device, {}, false).measure(*subject_, *test, is_the_pick ? nullptr : rival.get());
    if (!result.note.empty()) report_.notes.push_back(result.note);
    if (const std::optional<Finding>& finding = result.outcome.finding) {
      check_.tallies[setup_.backends.column_of(device)].add(result.outcome);
      record_finding(report_, *subject_, *test, *finding, device.name(), setup_.options.out);
      report_.findings.back().details.emplace_back("found after timing, and not shrunk");
      return end(Verdict::fail, std::string(name_of(finding->kind)));
    }
    if (!result.measurement) return true;
    const Measurement& m = report_.benchmarks.emplace_back(*result.measurement);
    lines.push_back(fmt::format("{} on {}", format_time(m.timing.nanoseconds), m.backend));
    if (m.peer_timing)
      lines.back() += fmt::format(", where the catalog's pick takes {}",
                                  format_time(m.peer_timing->nanoseconds));
    if (is_the_pick) lines.back() += ", where it is the catalog's pick";
    return true;
  }

  /// Runs large cases one by one, but for those that memory or time does not allow.
  bool run_each(const std::vector<Case>& cases, std::vector<Tally>& tallies) {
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
          result = run(listed_cases(subject_, {test}), {backend}, check_options(1));
        if (result.failure) return false;
        if (!result.obstacle.empty()) {
          fewest_steps_stopped = steps;
          record_.unchecked.push_back(fmt::format("on {}, {} and larger: {}", backend->name(),
                                                  format_sizes(subject_->op().sizes, test.sizes),
                                                  result.obstacle));
          continue;
        }
        tally += result.tallies.front();
        if (result.tallies.front().passed == 0) continue;
        best_pace = std::min(best_pace, result.evidence.front().seconds / steps);
        most_elements_ = std::max(most_elements_, largest_buffer(subject_->op(), test.sizes));
        has_sampled_ = has_sampled_ || test.is_sampled;
      }
    }
    return true;
  }

  /// A failure ends the step.
  CheckResult run(const std::shared_ptr<const CaseSource>& source, const Backends& backends,
                  const CheckOptions& settings) {
    CheckResult result = check({source}, backends, settings).front();
    for (size_t i = 0; i < backends.size(); ++i) {
      Tally counted = result.tallies[i];
      // A case that could not run for its size leaves the verdict alone, and is listed as not
      // checked.
      if (settings.cases == 1 && !result.obstacle.empty()) counted = {};
      check_.tallies[setup_.backends.column_of(*backends[i])] += counted;
      evidence_ += result.evidence[i];
    }
    if (result.failure) {
      const Reproducer reproduce(*result.failure, backends);
      fail(*result.failure,
           [&](const Case& test) { return reproduce.outcome({subject_, test}, true).verdict; });
    }
    return result;
  }

  bool fail(const Failure& failure, const std::function<Verdict(const Case&)>& verdict_of) {
    setup_.progress.show(record_.target + ": finding what the failing cases share");
    record_failure(report_, failure, setup_.options.out);
    const Diagnosis diagnosis = diagnose(*subject_, sampling_, failure.original, failure.shrunk,
                                         verdict_of, kDiagnosisLimit);
    report_.findings.back().details.push_back(to_string(diagnosis));
    const std::string when =
        diagnosis.conditions.empty()
            ? ""
            : fmt::format(", only when {}", fmt::join(diagnosis.conditions, " and "));
    return end(Verdict::fail,
               fmt::format("{} on {}{}", name_of(failure.finding.kind), failure.backend, when));
  }

  CheckOptions check_options(int64_t cases, std::optional<seconds> time_limit = {}) const {
    return {.sampling = sampling_,
            .cases = cases,
            .time_limit = time_limit,
            .shrink_limit = kShrinkLimitInWorker,
            .is_serial = subject_->is_outside(),
            .on_progress = [this](int64_t done) {
              setup_.progress.show(fmt::format("{}: {}, {} done", record_.target, step_, done));
            }};
  }

  static std::string summarize(const std::vector<Tally>& tallies, const Backends& backends) {
    std::vector<std::string> parts;
    for (size_t i = 0; i < tallies.size(); ++i) {
      parts.push_back(fmt::format("{} passed on {}", tallies[i].passed, backends[i]->name()));
      if (tallies[i].undecided > 0)
        parts.back() += fmt::format(" ({} undecided)", tallies[i].undecided);
    }
    return fmt::to_string(fmt::join(parts, ", "));
  }

  /// The simulator stands in where there is none.
  Backends hardware() const {
    return devices_.empty() ? backends_ : Backends(devices_.begin(), devices_.end());
  }
  std::string backend_name() const {
    return std::string(backends_.empty() ? home_of(*subject_) : backends_.front()->name());
  }

  void begin(const char* step) {
    step_ = step;
    setup_.progress.show(fmt::format("{}: {}", record_.target, step));
  }
  bool end(Verdict verdict, std::string detail) {
    record_.steps.push_back({step_, verdict, std::move(detail)});
    return verdict == Verdict::pass;
  }
  bool skip(std::string reason) {
    end(Verdict::undecided, std::move(reason));
    return true;
  }

  std::shared_ptr<const Subject> subject_;
  const GateSetup& setup_;
  Report& report_;
  Backends backends_;
  std::vector<DeviceBackend*> devices_;
  CheckRecord& check_;
  GateRecord& record_;
  Sampling sampling_;
  const char* step_ = "";
  Evidence evidence_;
  std::set<Knobs> settings_;
  int64_t most_elements_ = 0;
  bool has_sampled_ = false;
};

}  // namespace

void pass_through_gate(const std::shared_ptr<const Subject>& subject, const GateSetup& setup,
                       Report& report) {
  Gate(subject, setup, report).run();
}

}  // namespace assay
