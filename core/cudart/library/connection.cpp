#include "core/cudart/library/connection.h"

#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <filesystem>

#include "core/cudart/library/host_memory.h"
#include "core/cudart/library/threads.h"
#include "core/device/worker/channel.h"

namespace assay::cudart {
namespace {

using worker::Channel;

/// The process that assay has started. It is 0 in any other.
pid_t served_process = 0;
thread_local bool is_moving_bytes = false;

[[gnu::constructor]] void take_socket() {
  if (std::getenv(kSocketVariable) == nullptr) return;
  unsetenv(kSocketVariable);
  served_process = getpid();
  fcntl(kSocket, F_SETFD, FD_CLOEXEC);
  // Host code that hangs must not outlive an assay that was killed.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // Findings are printed between its lines, and a crash loses none of them.
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  catch_signals();
}

[[noreturn]] void end_program() {
  constexpr int kUndecided = 3;
  std::fflush(nullptr);
  _exit(kUndecided);
}

Channel& channel() {
  if (!is_served()) {
    std::fputs("assay: only the process that assay has started can use the simulator\n", stderr);
    if (served_process != 0) kill(served_process, kForkSignal);
    end_program();
  }
  static auto* const own = new Channel(kSocket);
  return *own;
}

/// The bytes pass through a buffer, so that a bad pointer crashes the program as it would in CUDA.
void move_bytes(Order order) {
  constexpr size_t kPiece = size_t{1} << 16;
  auto* memory = static_cast<std::byte*>(pointer_of(channel().receive<uint64_t>()));
  const auto count = channel().receive<size_t>();
  lift_watches();
  std::vector<std::byte> piece(std::min(count, kPiece));
  for (size_t done = 0; done < count; done += kPiece) {
    piece.resize(std::min(count - done, kPiece));
    if (order == Order::read) {
      is_moving_bytes = true;
      std::memcpy(piece.data(), memory + done, piece.size());
      is_moving_bytes = false;
      channel().send_bytes(piece);
    } else {
      channel().receive_bytes(piece);
      std::memcpy(memory + done, piece.data(), piece.size());
    }
  }
}

struct Search {
  uint64_t address;
  std::optional<CodeAddress> found;
};

const std::string& program_file() {
  static const auto* const own = new std::string(std::filesystem::read_symlink("/proc/self/exe"));
  return *own;
}

int search_file(dl_phdr_info* file, size_t /*size*/, void* data) {
  auto& [address, found] = *static_cast<Search*>(data);
  const uint64_t offset = address - file->dlpi_addr;
  for (const ElfW(Phdr) & segment : std::span(file->dlpi_phdr, file->dlpi_phnum)) {
    if (segment.p_type != PT_LOAD || offset - segment.p_vaddr >= segment.p_memsz) continue;
    found = {*file->dlpi_name != '\0' ? file->dlpi_name : program_file(), offset};
    return 1;
  }
  return 0;
}

std::optional<CodeAddress> locate(uint64_t address) {
  Search search{address};
  dl_iterate_phdr(search_file, &search);
  return search.found;
}

}  // namespace

std::unique_lock<std::recursive_mutex> lock_state() {
  static auto* const mutex = new std::recursive_mutex;
  // The thread that has launched a host function holds it for that.
  return is_in_callback() ? std::unique_lock<std::recursive_mutex>() : std::unique_lock(*mutex);
}

std::unique_lock<std::recursive_mutex> lock_connection() {
  static auto* const mutex = new std::recursive_mutex;
  return std::unique_lock(*mutex);
}

bool is_served() { return served_process == getpid(); }

std::string library_of(const void* address) {
  const std::optional<CodeAddress> found = locate(word_of(address));
  return found && found->file != program_file() ? std::filesystem::path(found->file).filename()
                                                : "";
}

std::vector<CodeAddress> find_callers(const void* interrupted) {
  static const auto* const own = new CodeAddress(*locate(word_of(&served_process)));
  std::array<void*, 48> frames{};
  std::vector<CodeAddress> callers;
  for (const void* frame : std::span(frames).first(backtrace(frames.data(), frames.size()))) {
    // A return address may lie on the line after its call.
    std::optional<CodeAddress> caller = locate(word_of(frame) - (frame == interrupted ? 0 : 1));
    const auto is_in = [&](const char* name) {
      return caller->file.find(name) != std::string::npos;
    };
    if (caller && caller->file != own->file && !is_in("/libc.so") && !is_in("/libasan.so"))
      callers.push_back(std::move(*caller));
  }
  return callers;
}

Answer exchange(Question question) {
  const auto lock = lock_connection();
  question.threads = describe_threads();
  try {
    channel().send(question);
    for (auto order = channel().receive<Order>(); order != Order::answer;
         order = channel().receive<Order>()) {
      if (order == Order::stop) end_program();
      move_bytes(order);
    }
    auto answer = channel().receive<Answer>();
    set_own_clock(std::move(answer.clock));
    renew_watches(std::move(answer.watches));
    if (answer.recorded) set_recorded_ranges(std::move(*answer.recorded));
    std::fwrite(answer.printed.data(), 1, answer.printed.size(), stdout);
    return answer;
  } catch (const Channel::Closed&) {
    end_program();
  }
}

void send_last_words(Question question) {
  const auto lock = lock_connection();
  if (!is_served()) return;
  question.threads = describe_threads();
  try {
    channel().send(question);
    channel().flush();
  } catch (const Channel::Closed&) {
    end_program();
  }
}

bool is_transferring() { return is_moving_bytes; }

Status& last_error() {
  thread_local Status status = Status::success;
  return status;
}

Status remembered(Status status) {
  if (status != Status::success && status != Status::not_ready) last_error() = status;
  return status;
}

const sim::Architecture& gpu() {
  static const auto own = std::get<sim::Architecture>(exchange({"", {}, DescribeGpu{}}).reply);
  return own;
}

void lack(const std::string& what) {
  ask("", Lack{what});
  end_program();
}

/// What the stub of each function that the stand-in lacks calls.
ASSAY_EXPORT void assay_lacks(const char* function) { lack(function); }

}  // namespace assay::cudart
