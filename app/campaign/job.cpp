#include "app/campaign/job.h"

#include "core/base/error.h"
#include "core/base/util/text.h"

namespace assay::campaign {

Job::Job(const Options& options, std::vector<std::string> settings,
         std::function<bool()> is_called_off)
    : options_(options), settings_(std::move(settings)), is_called_off_(std::move(is_called_off)) {}

// Counted in slices, so that time spent suspended is no hang.
bool Job::await(double seconds) {
  constexpr int kSlicesPerSecond = 20;
  for (int64_t slice = 0; static_cast<double>(slice) < seconds * kSlicesPerSecond; ++slice) {
    if (is_called_off_()) throw Abandoned();
    if (process_->channel().has_news(std::chrono::milliseconds(1000 / kSlicesPerSecond)))
      return true;
  }
  return false;
}

const Greeting& Job::greeting() {
  constexpr double kStartLimit = 300;
  if (process_) return greeting_;
  std::vector<std::string> arguments = options_.arguments;
  if (!options_.is_job)
    arguments.insert(arguments.begin() + 1, {kJobFlag, std::to_string(options_.seed)});
  process_.emplace(this_program(), arguments, WorkerOutput::shown, settings_);
  started_ = std::chrono::steady_clock::now();
  Greeting fresh{.error = "a job did not start in time"};
  try {
    if (await(kStartLimit)) fresh = process_->channel().receive<Greeting>();
  } catch (const worker::Channel::Closed&) {
    fresh.error = fmt::format("a job {} as it started", process_->fate());
  }
  if (fresh.error.empty() && !greeting_.backends.empty() && fresh.backends != greeting_.backends)
    fresh.error = fresh.notes.empty() ? "the back ends have changed" : fresh.notes.front();
  if (!fresh.error.empty()) {
    process_.reset();
    throw Unavailable("{}", fresh.error);
  }
  return greeting_ = std::move(fresh);
}

Answer Job::ask(const Task& task) {
  greeting();
  double limit = options_.case_limit.count();
  // Its last step may start just within its own limit.
  if (task.kind == Task::shrink || task.kind == Task::explain_loss)
    limit += static_cast<double>(kShrinkLimit.count());
  Finding loss{FindingKind::timeout,
               fmt::format("assay itself was still at it after {:g} s", limit)};
  try {
    process_->channel().send(task);
    if (await(limit)) {
      auto answer = process_->channel().receive<Answer>();
      if (answer.fault.empty()) return answer;
      loss = {FindingKind::crash, "assay itself failed with " + answer.fault};
    }
  } catch (const worker::Channel::Closed&) {
    loss = {FindingKind::crash, "assay's own process " + process_->fate()};
  }
  process_.reset();
  throw Lost(loss);
}

void Job::renew_if_old() {
  if (std::chrono::steady_clock::now() - started_ > std::chrono::minutes(15)) process_.reset();
}

std::vector<std::vector<std::string>> share_gpus(int jobs, int gpus, const char* visible) {
  std::vector<std::vector<std::string>> settings(jobs);
  const std::vector<std::string_view> names = split(visible ? visible : "", ',');
  for (int job = 0; job < jobs && gpus > 1; ++job) {
    const int gpu = job % gpus;
    settings[job] = {"CUDA_VISIBLE_DEVICES=" +
                     (visible ? std::string(names.at(gpu)) : std::to_string(gpu))};
  }
  return settings;
}

}  // namespace assay::campaign
