#include "core/cudart/host_process.h"

#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <utility>

#include "core/base/error.h"
#include "core/base/util/spawn.h"

namespace assay::cudart {
namespace {

constexpr std::chrono::days kNoLimit{20};

}  // namespace

HostProcess::HostProcess(const Program& program, const std::vector<std::string>& arguments,
                         Role role) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw Unavailable("cannot start {}: {}", program.name, std::strerror(errno));
  channel_.emplace(ends[0]);
  const worker::Channel far_end(ends[1]);

  Spawner spawner(role == whole_program ? Spawner::own_input : Spawner::no_input);
  spawner.redirect(kSocket, ends[1]);
  if (role == library) {
    spawner.redirect(STDOUT_FILENO, STDERR_FILENO);
    // A terminal or a scheduler sends these to every process. They are no crash of a launcher's.
    spawner.block({SIGINT, SIGTERM, SIGHUP});
  }
  std::vector<std::string> words{program.name};
  words.insert(words.end(), arguments.begin(), arguments.end());
  std::vector<std::string> settings = program.settings;
  settings.push_back(fmt::format("{}=1", kSocketVariable));
  id_ = spawner.start(program.file, std::move(words), std::move(settings));
}

HostProcess::~HostProcess() {
  if (id_ == 0) return;
  kill(id_, SIGKILL);
  wait();
}

Question HostProcess::next_question(std::chrono::duration<double> limit) {
  channel_->allow(limit);
  auto question = channel_->receive<Question>();
  channel_->allow(kNoLimit);
  return question;
}

void HostProcess::answer(const Answer& answer) {
  channel_->send(Order::answer, answer);
  channel_->flush();
}

void HostProcess::read(uint64_t address, std::span<std::byte> bytes) {
  channel_->send(Order::read, address, bytes.size());
  channel_->receive_bytes(bytes);
}

void HostProcess::write(uint64_t address, std::span<const std::byte> bytes) {
  channel_->send(Order::write, address, bytes.size());
  channel_->send_bytes(bytes);
}

void HostProcess::stop() {
  constexpr std::chrono::milliseconds kPatience{2000};
  channel_->send(Order::stop);
  channel_->has_news(kPatience);
}

int HostProcess::wait() { return wait_for_process(std::exchange(id_, 0)); }

}  // namespace assay::cudart
