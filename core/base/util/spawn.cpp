#include "core/base/util/spawn.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <future>

#include "core/base/error.h"
#include "core/base/util/files.h"

namespace assay {
namespace {

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

/// A file in memory, which unlike a pipe never makes its writer wait.
class Capture {
 public:
  Capture() : descriptor_(memfd_create("output", MFD_CLOEXEC)) {
    if (descriptor_ < 0)
      throw Unavailable("cannot keep a program's output: {}", std::strerror(errno));
  }
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;
  ~Capture() { close(descriptor_); }

  int descriptor() const { return descriptor_; }
  std::string contents() const { return read_file(fmt::format("/proc/self/fd/{}", descriptor_)); }

 private:
  int descriptor_;
};

}  // namespace

Spawner::Spawner(Input input) {
  posix_spawn_file_actions_init(&actions_);
  posix_spawnattr_init(&attributes_);
  if (input == no_input)
    posix_spawn_file_actions_addopen(&actions_, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
}

Spawner::~Spawner() {
  posix_spawn_file_actions_destroy(&actions_);
  posix_spawnattr_destroy(&attributes_);
}

void Spawner::redirect(int descriptor, int source) {
  posix_spawn_file_actions_adddup2(&actions_, source, descriptor);
}

void Spawner::discard(int descriptor) {
  posix_spawn_file_actions_addopen(&actions_, descriptor, "/dev/null", O_WRONLY, 0);
}

void Spawner::block(const std::vector<int>& signals) {
  sigset_t mask;
  sigemptyset(&mask);
  for (const int signal : signals) sigaddset(&mask, signal);
  posix_spawnattr_setsigmask(&attributes_, &mask);
  posix_spawnattr_setflags(&attributes_, POSIX_SPAWN_SETSIGMASK);
}

pid_t Spawner::start(const std::string& file, std::vector<std::string> arguments,
                     std::vector<std::string> settings) {
  const auto overrides = std::ssize(settings);
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view name(*entry, std::strcspn(*entry, "=") + 1);
    if (std::none_of(settings.begin(), settings.begin() + overrides,
                     [&](const std::string& setting) { return setting.starts_with(name); }))
      settings.emplace_back(*entry);
  }
  pid_t id = 0;
  const int error = posix_spawnp(&id, file.c_str(), &actions_, &attributes_,
                                 pointers_to(arguments).data(), pointers_to(settings).data());
  if (error != 0) throw Unavailable("cannot start {}: {}", arguments.front(), std::strerror(error));
  return id;
}

Completed run_to_completion(const std::vector<std::string>& arguments,
                            std::vector<std::string> settings,
                            std::optional<std::chrono::duration<double>> limit) {
  const Capture out;
  const Capture err;
  Spawner spawner;
  spawner.redirect(STDOUT_FILENO, out.descriptor());
  spawner.redirect(STDERR_FILENO, err.descriptor());
  const pid_t id = spawner.start(arguments.front(), arguments, std::move(settings));
  std::future<int> status = std::async(std::launch::async, wait_for_process, id);
  if (limit && status.wait_for(*limit) == std::future_status::timeout) {
    kill(id, SIGKILL);
    throw Unavailable("{} was still running after {:g} s", arguments.front(), limit->count());
  }
  return {status.get(), out.contents(), err.contents()};
}

int wait_for_process(pid_t id) {
  int status = 0;
  while (waitpid(id, &status, 0) < 0 && errno == EINTR) {
  }
  return status;
}

std::string describe_ending(int status) {
  if (!WIFSIGNALED(status)) return fmt::format("exited with status {}", WEXITSTATUS(status));
  const char* name = sigabbrev_np(WTERMSIG(status));
  return fmt::format("was killed by SIG{} ({})", name ? name : "", strsignal(WTERMSIG(status)));
}

}  // namespace assay
