#include "core/device/worker/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstring>
#include <thread>
#include <utility>

#include "core/base/error.h"
#include "core/base/util/spawn.h"

namespace assay::worker {

Process::Process(WorkerCommand command, const std::vector<std::string>& arguments,
                 WorkerOutput output, std::vector<std::string> settings) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw Unavailable("cannot start a worker: {}", std::strerror(errno));
  channel_.emplace(ends[0]);
  const Channel far_end(ends[1]);

  const std::string program = command.at(0);
  if (command == this_program()) command = {"assay"};
  command.insert(command.end(), arguments.begin(), arguments.end());
  Spawner spawner;
  spawner.redirect(kSocket, ends[1]);
  if (output == WorkerOutput::dropped) spawner.discard(STDERR_FILENO);
  spawner.redirect(STDOUT_FILENO, STDERR_FILENO);
  // A terminal or a scheduler sends these to every process. They are the parent's to act on, and no
  // crash of a kernel.
  spawner.block({SIGINT, SIGTERM, SIGHUP});
  // Not a fork: neither threads nor the CUDA driver survive one.
  id_ = spawner.start(program, std::move(command), std::move(settings));
}

Process::~Process() {
  if (id_ != 0) fate();
}

// A process that is already ending keeps its own status.
std::string Process::fate() {
  kill(id_, SIGKILL);
  return describe_ending(wait_for_process(std::exchange(id_, 0)));
}

void become_worker() {
  const rlimit no_core_dumps{};
  setrlimit(RLIMIT_CORE, &no_core_dumps);
  fcntl(kSocket, F_SETFD, FD_CLOEXEC);
  // A worker ends by being killed, which would lose what a kernel has printed.
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  // A hung kernel must not outlive a parent that was killed.
  std::thread([] {
    pollfd hangup{kSocket, POLLRDHUP, 0};
    while (poll(&hangup, 1, -1) <= 0) {
    }
    _exit(0);
  }).detach();
}

}  // namespace assay::worker
