#include "bench/baselines.h"

#include <cmath>

#include "core/base/error.h"
#include "core/base/target_prefix.h"
#include "core/device/loaded_plan.h"
#include "core/device/recording_device.h"

namespace assay {
namespace {

/// The root mean square of the error, over that of the truth.
double overall_error(const HostTensor& result, const HostTensor& truth) {
  double error = 0;
  double size = 0;
  for (int64_t i = 0, count = truth.size(); i < count; ++i) {
    error += std::pow(result.value(i) - truth.value(i), 2);
    size += std::pow(truth.value(i), 2);
  }
  return std::sqrt(error / size);
}

}  // namespace

void Baselines::add(const Subject& subject) {
  const Case test{.sizes = call_.sizes, .scalars = call_.scalars};
  const Plan& plan = plans_.emplace_back(record(task_for(subject, test)).plan);
  baselines_.push_back({{std::string(short_target(subject.target())),
                         [loaded = LoadedPlan(device_, plan)](const FencedLayout&, uint64_t base) {
                           loaded.launch(base);
                         }},
                        {device_, plan, call_, is_cached_},
                        [this, test, &subject](const auto& results) {
                          return subject.judge(test, call_, {&results, 1}).front();
                        }});
}

void Baselines::add_peers() {
  Hardware& device = device_;
  const Plan& plan = plans_.emplace_back(Plan::for_op(*call_.op, call_.dtype, call_.sizes));
  if (call_.op->result().role == BufferRole::accumulator) {
    from_zero_ = call_;
    from_zero_->buffers.front() = HostTensor(call_.result_dtype(), call_.result_shape());
  }
  for (const PeerLibrary& library : kPeerLibraries) {
    if (library.processor == device.processor()) add_library(library);
  }
  if (device.processor() == Processor::gpu &&
      formula_steps(*call_.op, call_.sizes) <=
          static_cast<double>(largest_buffer(*call_.op, call_.sizes)))
    copied_.emplace(device, plan, call_, is_cached_);
}

void Baselines::add_library(const PeerLibrary& library) {
  try {
    std::optional<Peer> peer = find_peer(library, library_call());
    if (!peer) return;
    Rotation rotation(device_, plans_.back(), library_call(), is_cached_);
    // One that fails must not take the others' times with it.
    peer->run(rotation.layout(), rotation.next());
    baselines_.push_back(
        {std::move(*peer), std::move(rotation), [this, library](const auto& results) {
           return judge_library(library.name, results.front());
         }});
  } catch (const Unavailable& error) {
    notes_.emplace_back(error.what());
  }
}

// A library that cuts corners is still the one to beat. One that computes something else is not.
Outcome Baselines::judge_library(const std::string& name, const HostTensor& result) {
  constexpr double kMostOverallError = 1e-2;
  const Contract contract{.accuracy = is_half(call_.dtype) ? Accuracy::tf32 : Accuracy::standard};
  Outcome outcome = judge(library_call(), contract, result);
  if (!outcome.finding || !(overall_error(result, true_result(library_call())) < kMostOverallError))
    return outcome;
  notes_.push_back(fmt::format("{}'s {} is timed, but would fail a check: {}", name, call_.op->name,
                               outcome.finding->message));
  return {.verdict = Verdict::pass};
}

std::vector<std::function<void()>> Baselines::works() {
  std::vector<std::function<void()>> all;
  for (Baseline& baseline : baselines_)
    all.emplace_back(
        [&baseline] { baseline.peer.run(baseline.rotation.layout(), baseline.rotation.next()); });
  if (copied_) all.emplace_back([this] { copied_->copy_instead(); });
  return all;
}

std::vector<PeerTiming> Baselines::verified(std::span<const Timing> timings) {
  std::vector<PeerTiming> kept;
  for (size_t i = 0; i < baselines_.size(); ++i) {
    const auto& [peer, rotation, its_judge] = baselines_[i];
    if (const std::optional<Finding> wrong = rotation.verify(its_judge).finding) {
      notes_.push_back(
          fmt::format("{} is no peer for {}: {}", peer.name, call_.op->name, wrong->message));
      fault_ = wrong;
    } else {
      kept.push_back({peer.name, timings[i]});
    }
  }
  std::ranges::sort(kept, {}, [](const PeerTiming& peer) { return peer.timing.nanoseconds; });
  if (copied_) kept.push_back({"copy", timings[baselines_.size()]});
  return kept;
}

}  // namespace assay
