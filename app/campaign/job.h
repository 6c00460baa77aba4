#pragma once

#include "app/campaign/messages.h"
#include "app/cli/options.h"
#include "core/device/worker/process.h"

namespace assay::campaign {

/// A process that runs cases, one at a time. So nothing that a case does, even to the simulator,
/// the compiler or the oracle, can end the campaign. One that is lost is replaced when next needed.
class Job {
 public:
  /// It died, or was silent for too long.
  struct Lost : std::exception {
    explicit Lost(Finding what) : finding(std::move(what)) {}
    Finding finding;
  };
  /// The wait was called off.
  struct Abandoned : std::exception {};

  /// `settings` go to its environment. `is_called_off` is asked often while it is waited for.
  Job(const Options& options, std::vector<std::string> settings,
      std::function<bool()> is_called_off);

  /// Starts it, if need be. Throws Unavailable, also if its back ends are no longer the same.
  const Greeting& greeting();
  Answer ask(const Task& task);
  /// Ends a process that has run for long, so that no leak in a library or a kernel adds up.
  void renew_if_old();

 private:
  /// False if the time runs out.
  bool await(double seconds);

  const Options& options_;
  std::vector<std::string> settings_;
  std::function<bool()> is_called_off_;
  std::optional<worker::Process> process_;
  std::chrono::steady_clock::time_point started_;
  Greeting greeting_;
};

/// What gives each of `jobs` jobs one of the GPUs, in turn. `visible` is CUDA_VISIBLE_DEVICES, or
/// null.
std::vector<std::vector<std::string>> share_gpus(int jobs, int gpus, const char* visible);

/// The most that shrinking one failure takes.
inline constexpr std::chrono::seconds kShrinkLimit{20};

}  // namespace assay::campaign
