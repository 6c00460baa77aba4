// A job's own side.

#include <unistd.h>

#include "app/campaign/job.h"
#include "app/campaign/memory_turn.h"
#include "app/commands/commands.h"
#include "app/results/findings.h"
#include "app/results/recheck.h"
#include "core/base/error.h"
#include "core/base/target_prefix.h"
#include "core/base/util/hash.h"
#include "properties/check/runner.h"

namespace assay {
namespace campaign {
namespace {

/// One batch in 32 may be eight times as large, unless the user has set the size.
int64_t most_elements(const CaseSource& source, int64_t index, const Options& options) {
  const int64_t usual = Sampling().max_elements;
  const uint64_t lot =
      hash64(fmt::format("{} {} {}", std::filesystem::path(source.target()).filename().string(),
                         options.seed, index / kCasesPerBatch));
  return options.max_elements.value_or(lot % 32 == 0 ? 8 * usual : usual);
}

class JobServer {
 public:
  explicit JobServer(const Context& context)
      : options_(context.options),
        workload_(Workload::for_campaign(options_, context.known)),
        known_(options_.known),
        backends_(options_.backends,
                  workload_.has_random_programs ? Subjects{} : workload_.subjects, true) {
    for (const auto& source : workload_.sources()) sources_.push_back(with_directed_cases(source));
  }

  Greeting greeting() const {
    const Report report = backends_.start_report("");
    Greeting result{.notes = report.notes};
    for (const auto& [name, description] : report.backends) {
      result.backends.push_back(name);
      result.descriptions.push_back(description);
    }
    return result;
  }

  Answer answer(const Task& task) {
    try {
      switch (task.kind) {
        case Task::check: return check(task);
        case Task::shrink: return shrink(task);
        case Task::replay: return replay(task);
        default: return explain_loss(task);
      }
    } catch (const Unavailable& error) {
      return {.obstacle = error.what()};
    } catch (const std::exception& error) {
      return {.fault = error.what()};
    }
  }

 private:
  std::shared_ptr<const CaseSource> with_directed_cases(
      std::shared_ptr<const CaseSource> source) const {
    const std::shared_ptr<const Subject> subject = source->subject();
    // The simulator samples the blocks of PTX, and runs all those of the kernel IR.
    if (!subject || (backends_.hardware().empty() && !subject->usage().only_on)) return source;
    return campaign_cases(subject, {.seed = options_.seed, .pins = workload_.given.pins()},
                          options_.max_elements.value_or(INT64_MAX));
  }

  Sampling sampling(const Task& task) const {
    return {options_.seed, most_elements(*sources_.at(task.source), task.index, options_),
            workload_.given.pins()};
  }

  /// Whether the case takes gigabytes of the host's memory.
  bool is_huge(const Task& task, const Assignment& cases) const {
    constexpr int64_t kHugeElements = int64_t{1} << 27;
    const auto is_cpu = [&](size_t i) { return backends_.all()[i]->name() == "cpu"; };
    if (!cases.source->subject() || std::ranges::none_of(cases.devices, is_cpu)) return false;
    return std::ranges::any_of(cases.source->draw(sampling(task), task.index),
                               [](const Trial& one) {
                                 return one.subject->largest_buffer(one.test.sizes) > kHugeElements;
                               });
  }

  std::string pack(const Task& task, const Failure& failure, bool is_shrunk,
                   const std::string& id = "") const {
    FindingRecord record =
        describe_failure(failure, sources_[task.source]->target(), options_.out, id);
    if (!is_shrunk) record.details.back() = fmt::format("case {}, not shrunk", task.index);
    return pack_finding(record);
  }

  Answer check(const Task& task) {
    const std::shared_ptr<const CaseSource>& source = sources_.at(task.source);
    const Assignment cases{source, able_devices(*source, backends_.all())};
    if (cases.devices.empty()) throw Unavailable("{}", backends_.why_none_runs(*source->subject()));
    std::optional<MemoryTurn> turn;
    if (is_huge(task, cases) && !turn.emplace().is_held()) {
      return {.tallies = std::vector<Tally>(backends_.all().size()),
              .note = "a large case was left out, as others were using the memory"};
    }
    CaseResults result = run_case(cases, task.index, backends_.all(),
                                  {.sampling = sampling(task), .counts_traits = true});
    if (result.cases == 0) return {};
    Answer answer{.tallies = std::move(result.tallies),
                  .reach = std::move(result.reach),
                  .obstacle = result.obstacle,
                  .is_unsupported = result.is_unsupported};
    for (const auto& [trait, count] : result.traits) answer.traits.push_back({trait, count});
    if (!result.shortfall.empty()) {
      answer.note = fmt::format("in {}, some cases were left undecided: {}",
                                short_target(sources_[task.source]->target()), result.shortfall);
    }
    failure_ = std::move(result.failure);
    if (!failure_) return answer;
    id_ = fault_id(ids_, *failure_, source->target());
    answer.findings = {pack(task, *failure_, false, id_)};
    return answer;
  }

  Answer shrink(const Task& task) {
    const bool is_costly = failure_.value().subject->usage().needs_isolation;
    shrink_failure(*sources_.at(task.source), *failure_, workload_.given.pins(),
                   is_costly ? kShrinkLimitInWorker : kShrinkLimit,
                   known_by(known_, ids_, workload_.subjects));
    return {.findings = {pack(task, *failure_, true, id_)}};
  }

  Answer replay(const Task& task) {
    Recheck result =
        recheck(unpack_finding(task.finding), workload_, backends_, ids_, options_.out);
    Answer answer{.tallies = std::move(result.tallies), .note = std::move(result.note)};
    for (const FindingRecord& record : result.findings)
      answer.findings.push_back(pack_finding(record));
    return answer;
  }

  /// A crash is shrunk by trying smaller cases in yet another job. A hang would take too long.
  Answer explain_loss(const Task& task) const {
    const Finding loss = unpack_finding(task.finding).finding;
    const CaseSource& source = *sources_.at(task.source);
    const auto deadline = std::chrono::steady_clock::now() + kShrinkLimit;
    Job victim(options_, {}, [&] { return std::chrono::steady_clock::now() > deadline; });
    const auto is_fatal = [&](const Trial& trial) {
      try {
        const FindingRecord record =
            describe_finding(*trial.subject, trial.test, loss, kHarness, options_.out);
        if (loss.kind == FindingKind::crash)
          victim.ask({.kind = Task::replay, .finding = pack_finding(record)});
        return false;
      } catch (const Job::Lost& lost) {
        return lost.finding.kind == loss.kind;
      } catch (const Job::Abandoned&) {
        return false;
      }
    };
    const std::vector<Trial> trials = source.draw(sampling(task), task.index);
    const auto fatal = std::ranges::find_if(trials, is_fatal);
    const bool shrinks = fatal != trials.end();
    const Trial& found = shrinks ? *fatal : trials.at(0);
    const Trial least = shrinks ? source.shrink(found, workload_.given.pins(), is_fatal) : found;
    const Failure failure{
        std::string(kHarness), loss, least.subject, least.test, task.index, found.test};
    return {.findings = {pack(task, failure, shrinks)}};
  }

  const Options& options_;
  Workload workload_;
  CaseSources sources_;
  KnownFindings known_;
  FaultIds ids_;
  DeviceSet backends_;
  /// The one that the last check found, and its id.
  std::optional<Failure> failure_;
  std::string id_;
};

}  // namespace
}  // namespace campaign

void serve_campaign(const Context& context) {
  worker::become_worker();
  worker::Channel channel(worker::kSocket);
  try {
    std::optional<campaign::JobServer> server;
    try {
      channel.send(server.emplace(context).greeting());
    } catch (const Error& error) {
      channel.send(campaign::Greeting{.error = error.what()});
    }
    while (true) {
      const auto task = channel.receive<campaign::Task>();
      channel.send(server.value().answer(task));
    }
  } catch (const worker::Channel::Closed&) {
    _exit(0);
  }
}

}  // namespace assay
