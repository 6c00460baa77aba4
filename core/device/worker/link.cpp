#include "core/device/worker/link.h"

#include <algorithm>
#include <utility>

#include "core/base/error.h"
#include "core/base/util/parallel.h"

namespace assay::worker {
namespace {

/// For what runs no kernel: starting, compiling, allocating and copying.
constexpr Seconds kChoreLimit{120};
constexpr size_t kSpareWorkers = 2;

bool has(const std::vector<Command>& commands, Command::Kind kind) {
  return std::ranges::count(commands, kind, &Command::kind) > 0;
}

void check_reply(Channel& channel) {
  const auto reply = channel.receive<Reply>();
  if (reply == Reply::done) return;
  const auto message = channel.receive<std::string>();
  switch (reply) {
    case Reply::build_error: throw BuildError("{}", message);
    case Reply::launch_error: throw LaunchError("{}", message);
    case Reply::misaligned: throw AlignmentError("{}", message);
    case Reply::unavailable: throw Unavailable("{}", message);
    case Reply::lost: throw DeviceLost("{}", message);
    default: throw DeviceError("{}", message);
  }
}

}  // namespace

Link::Link(std::string device, WorkerCommand command, WorkerOutput output)
    : device_(std::move(device)),
      command_(std::move(command)),
      threads_(thread_count()),
      output_(output),
      limit_(kChoreLimit) {
  greet();
}

std::unique_ptr<Process> Link::start_worker() const {
  return std::make_unique<Process>(
      command_, std::vector{std::string(kFlag), device_, std::to_string(threads_)}, output_);
}

void Link::greet() {
  const bool is_spare = !spares_.empty();
  std::unique_ptr<Process> process = is_spare ? std::move(spares_.front()) : start_worker();
  if (is_spare) spares_.pop_front();
  std::string problem;
  try {
    Channel& channel = process->channel();
    channel.allow(kChoreLimit);
    check_reply(channel);
    greeting_ = {channel.receive<std::string>(), channel.receive<ArtifactFormat>(),
                 channel.receive<int64_t>()};
    current_ = std::move(process);
    return;
  } catch (const Error& error) {
    problem = error.what();
  } catch (const Channel::Closed&) {
    problem = "a worker " + process->fate() + " as it started";
  } catch (const Channel::Late&) {
    problem = "a worker did not start in time";
  }
  // A GPU that takes one process at a time refuses those that start early.
  if (!is_spare) throw Unavailable("{}", problem);
  process.reset();
  greet();
}

void Link::lose_worker() {
  current_.reset();
  ++generation_;
  queue_.clear();
  while (processor_of(greeting_.format) == Processor::gpu && spares_.size() < kSpareWorkers)
    spares_.push_back(start_worker());
}

void Link::release(uint64_t id) {
  const std::scoped_lock lock(released_mutex_);
  released_.push_back(id);
}

void Link::converse(Seconds limit, const std::function<void(Channel&)>& send,
                    const std::function<void(Channel&)>& receive) {
  if (!current_) greet();
  Channel& channel = current_->channel();
  try {
    channel.allow(limit);
    send(channel);
    check_reply(channel);
    if (receive) receive(channel);
  } catch (const Channel::Closed&) {
    const std::string fate = current_->fate();
    lose_worker();
    throw DeviceError("the kernel's process {}", fate);
  } catch (const Channel::Late&) {
    lose_worker();
    throw TimeoutError("it was still running after {:.1f} s", limit.count());
  } catch (const DeviceError&) {
    lose_worker();
    throw;
  } catch (const DeviceLost&) {
    lose_worker();
    throw;
  }
}

void Link::exchange(const std::function<void(Channel&)>& send,
                    const std::function<void(Channel&)>& receive) {
  if (!queue_.empty()) time([] {});
  const auto release_and_send = [&](Channel& channel) {
    {
      const std::scoped_lock lock(released_mutex_);
      for (const uint64_t id : std::exchange(released_, {})) channel.send(Request::release, id);
    }
    send(channel);
  };
  converse(kChoreLimit, release_and_send, receive);
}

void Link::exchange_at_once(const std::function<void(Channel&)>& send) {
  converse(kChoreLimit, send, {});
}

void Link::begin_run(Seconds limit) {
  limit_ = limit;
  queue_.clear();
}

double Link::time(const std::function<void()>& work) {
  std::vector<Command> untimed = std::exchange(queue_, {});
  work();
  const std::vector<Command> timed = std::exchange(queue_, {});
  // Filling gigabytes takes seconds, which are not the kernel's.
  if (!timed.empty() && has(untimed, Command::copy_memory)) run(std::exchange(untimed, {}), {});
  return run(untimed, timed);
}

double Link::run(const std::vector<Command>& untimed, const std::vector<Command>& timed) {
  const bool runs_kernel =
      has(untimed, Command::launch_kernel) || has(timed, Command::launch_kernel);
  double seconds = 0;
  converse(
      runs_kernel ? limit_ + std::exchange(extra_, {}) : kChoreLimit,
      [&](Channel& channel) { channel.send(Request::run, untimed, timed); },
      [&](Channel& channel) { seconds = channel.receive<double>(); });
  return seconds;
}

}  // namespace assay::worker
