#pragma once

#include <sys/types.h>

#include "core/cudart/protocol.h"
#include "core/cudart/stand_in.h"
#include "core/device/worker/channel.h"

namespace assay::cudart {

/// A running CUDA program, which is killed with this object. All but the constructor throw
/// Channel::Closed once it has ended.
class HostProcess {
 public:
  enum Role : uint8_t {
    /// It has this process's standard input and output.
    whole_program,
    /// It reads nothing, and what it prints goes to standard error.
    library,
  };

  /// Throws Unavailable.
  HostProcess(const Program& program, const std::vector<std::string>& arguments, Role role);
  HostProcess(const HostProcess&) = delete;
  HostProcess& operator=(const HostProcess&) = delete;
  ~HostProcess();

  /// Throws Channel::Late if the program takes longer than this to ask.
  Question next_question(std::chrono::duration<double> limit);
  void answer(const Answer& answer);

  // While it waits for an answer.

  void read(uint64_t address, std::span<std::byte> bytes);
  void write(uint64_t address, std::span<const std::byte> bytes);
  /// Ends it, once it has written out what it has printed.
  void stop();

  /// Gives its status, as waitpid does.
  int wait();

  /// What it has last been told to watch, and to record.
  std::vector<Watch> watches;
  std::vector<Range> recorded;

 private:
  pid_t id_ = 0;
  std::optional<worker::Channel> channel_;
};

}  // namespace assay::cudart
