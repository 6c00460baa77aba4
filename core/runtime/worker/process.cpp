#include "core/runtime/worker/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "core/base/error.h"

namespace assay::worker {

Process::Process(const std::string& device, int threads, WorkerOutput output) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw Unavailable("cannot start a worker: {}", std::strerror(errno));
  channel_.emplace(ends[0]);
  const Channel far_end(ends[1]);

  std::array<std::string, 4> words{"assay", std::string(kFlag), device, std::to_string(threads)};
  std::array<char*, 5> arguments{words[0].data(), words[1].data(), words[2].data(),
                                 words[3].data()};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], kSocket);
  if (output == WorkerOutput::dropped)
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  // Not a fork: neither threads nor the CUDA driver survive one.
  const int error =
      posix_spawn(&id_, "/proc/self/exe", &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw Unavailable("cannot start a worker: {}", std::strerror(error));
}

Process::~Process() {
  if (id_ != 0) end();
}

// A process that is already ending keeps its own status.
int Process::end() {
  kill(id_, SIGKILL);
  int status = 0;
  while (waitpid(id_, &status, 0) < 0 && errno == EINTR) {
  }
  id_ = 0;
  return status;
}

std::string Process::fate() {
  const int status = end();
  if (!WIFSIGNALED(status)) return fmt::format("exited with status {}", WEXITSTATUS(status));
  const char* name = sigabbrev_np(WTERMSIG(status));
  return fmt::format("was killed by SIG{} ({})", name ? name : "", strsignal(WTERMSIG(status)));
}

}  // namespace assay::worker
