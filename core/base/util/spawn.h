#pragma once

#include <spawn.h>

#include <chrono>
#include <optional>
#include <string>
#include <vector>

namespace assay {

/// Starts a program, with no shell in between.
class Spawner {
 public:
  enum Input : uint8_t { no_input, own_input };

  explicit Spawner(Input input = no_input);
  Spawner(const Spawner&) = delete;
  Spawner& operator=(const Spawner&) = delete;
  ~Spawner();

  /// The child's descriptor becomes a copy of `source`, as that is after the earlier calls.
  void redirect(int descriptor, int source);
  void discard(int descriptor);
  void block(const std::vector<int>& signals);

  /// A `file` with no slash is looked for on the PATH. `arguments` begins with the program's name.
  /// `settings` are NAME=VALUE, and override the environment. Throws Unavailable.
  pid_t start(const std::string& file, std::vector<std::string> arguments,
              std::vector<std::string> settings = {});

 private:
  posix_spawn_file_actions_t actions_{};
  posix_spawnattr_t attributes_{};
};

struct Completed {
  /// As waitpid gives it.
  int status = 0;
  std::string out;
  std::string err;
};

/// The first argument is the program. Throws Unavailable if it cannot be started, or is killed for
/// outlasting the limit.
Completed run_to_completion(const std::vector<std::string>& arguments,
                            std::vector<std::string> settings = {},
                            std::optional<std::chrono::duration<double>> limit = std::nullopt);

/// Gives its status.
int wait_for_process(pid_t id);

/// "exited with status 2", "was killed by SIGSEGV (Segmentation fault)"
std::string describe_ending(int status);

}  // namespace assay
