#include "core/cudart/library/host_memory.h"

#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <map>
#include <utility>

#include "core/cudart/library/connection.h"

namespace assay::cudart {
namespace {

/// Each access that is beside a watch, on the same page, costs two signals. After so many between
/// two calls of CUDA, such a page is left open.
constexpr int kMostSteps = 1 << 14;

struct State {
  /// The end of each piece of memory, by its start.
  std::map<uint64_t, uint64_t> memory;
  std::vector<Watch> watches;
  bool is_protected = false;
  int steps = 0;
};

/// It lets most system calls by with no lock, as a signal handler or a forked child may make them.
std::atomic<bool> has_watches = false;

State& state() {
  static auto* const own = new State;
  return *own;
}

uint64_t page_bytes() { return sysconf(_SC_PAGESIZE); }
uint64_t page_of(uint64_t address) { return address / page_bytes() * page_bytes(); }

void protect(uint64_t begin, uint64_t end, int protection) {
  mprotect(pointer_of(page_of(begin)), end - page_of(begin), protection);
}

bool is_own(uint64_t address) {
  const auto next = state().memory.upper_bound(address);
  return next != state().memory.begin() && page_of(address) <= page_of(std::prev(next)->second - 1);
}

void protect_watched(bool is_written, int protection) {
  // Many watches may lie on one page.
  Watch done{};
  for (const Watch& watch : state().watches) {
    const bool is_done = watch.begin >= done.begin && watch.end <= done.end;
    if (watch.is_written != is_written || is_done) continue;
    done = {page_of(watch.begin), page_of(watch.end - 1) + page_bytes()};
    protect(done.begin, done.end, protection);
  }
}

void protect_all() {
  protect_watched(false, PROT_READ);
  protect_watched(true, PROT_NONE);
  state().is_protected = true;
}

#ifdef __x86_64__
constexpr greg_t kTrapFlag = 0x100;

const void* instruction_of(const ucontext_t& context) {
  return pointer_of(context.uc_mcontext.gregs[REG_RIP]);
}
bool is_known_to_write(const ucontext_t& context) {
  return (context.uc_mcontext.gregs[REG_ERR] & 2) != 0;
}
/// Makes the thread stop again after one instruction, or not.
void set_stepping(ucontext_t& context, bool steps) {
  greg_t& flags = context.uc_mcontext.gregs[REG_EFL];
  flags = steps ? flags | kTrapFlag : flags & ~kTrapFlag;
}
#else
const void* instruction_of(const ucontext_t& /*context*/) { return nullptr; }
bool is_known_to_write(const ucontext_t& /*context*/) { return false; }
void set_stepping(ucontext_t& /*context*/, bool /*steps*/) {}
#endif

/// Gives whether there were any.
bool report_conflicts(uint64_t begin, uint64_t end, bool is_write,
                      const void* interrupted = nullptr) {
  const auto conflicts = [&](const Watch& watch) {
    return std::max(begin, watch.begin) < std::min(end, watch.end) &&
           (watch.is_written || is_write);
  };
  // Each answer drops the watches that were met.
  for (bool has_any = false;; has_any = true) {
    const auto at = std::ranges::find_if(state().watches, conflicts);
    if (at == state().watches.end()) return has_any;
    exchange({"", find_callers(interrupted), HostAccess{std::max(begin, at->begin), is_write}});
  }
}

/// Gives whether the access can be tried again.
bool watch_access(uint64_t address, ucontext_t& context) {
  const auto lock = lock_connection();
  if (!is_own(address)) return false;
  if (!report_conflicts(address, address + 1, is_known_to_write(context),
                        instruction_of(context))) {
    protect(address, address + 1, PROT_READ | PROT_WRITE);
    set_stepping(context, ++state().steps <= kMostSteps);
  }
  return true;
}

void on_signal(int signal, siginfo_t* info, void* data) {
  auto& context = *static_cast<ucontext_t*>(data);
  if (signal == SIGTRAP && info->si_code == TRAP_TRACE) {
    const auto lock = lock_connection();
    set_stepping(context, false);
    protect_all();
    return;
  }
  const bool is_access = signal == SIGSEGV && info->si_code > 0;
  if (is_access && !is_transferring() && watch_access(word_of(info->si_addr), context)) return;

  // The program may have crashed inside malloc, and then the report would wait for ever.
  constexpr unsigned kSecondsToReport = 5;
  alarm(kSecondsToReport);
  const bool is_far =
      is_access && (info->si_code == SI_KERNEL || word_of(info->si_addr) >> 48 != 0);
  if (!is_transferring())
    send_last_words({"", find_callers(instruction_of(context)), Crash{is_far}});
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

void* map_host_memory(uint64_t bytes) {
  if (bytes > static_cast<uint64_t>(gpu().memory_bytes)) return nullptr;
  const uint64_t whole = page_of(bytes + page_bytes() - 1);
  void* memory = mmap(nullptr, whole + page_bytes(), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
  protect(word_of(memory) + whole, word_of(memory) + whole + 1, PROT_NONE);
  std::fill_n(static_cast<uint32_t*>(memory), whole / sizeof kUnwrittenWord, kUnwrittenWord);
  adopt_host_memory(word_of(memory), bytes);
  return memory;
}

void adopt_host_memory(uint64_t address, uint64_t bytes) {
  const auto lock = lock_connection();
  state().memory[address] = address + bytes;
}

void release_host_memory(const Region& region) {
  const auto lock = lock_connection();
  if (state().memory.erase(region.address) == 0 || region.kind == MemoryKind::registered) return;
  protect(region.address, region.address + region.bytes, PROT_NONE);
  madvise(pointer_of(region.address), region.bytes, MADV_DONTNEED);
}

void lift_watches() {
  if (!std::exchange(state().is_protected, false)) return;
  for (const bool is_written : {false, true}) protect_watched(is_written, PROT_READ | PROT_WRITE);
}

void renew_watches(std::optional<std::vector<Watch>> watches) {
  State& own = state();
  const bool has_open_page = std::exchange(own.steps, 0) > 0;
  if (watches) {
    lift_watches();
    own.watches = std::move(*watches);
    // The others are those of another library, in another process.
    std::erase_if(own.watches, [](const Watch& watch) { return !is_own(watch.begin); });
    has_watches = !own.watches.empty();
  }
  if (!own.is_protected || has_open_page) protect_all();
}

SystemAccess::SystemAccess(std::span<const iovec> parts, bool is_write) {
  if (!has_watches) return;
  const auto lock = lock_connection();
  for (const iovec& part : parts) {
    const uint64_t begin = word_of(part.iov_base);
    const uint64_t end = begin + part.iov_len;
    const auto shares_page = [&](const Watch& watch) {
      return page_of(begin) < watch.end && page_of(watch.begin) < end;
    };
    if (begin == end || std::ranges::none_of(state().watches, shares_page)) continue;
    report_conflicts(begin, end, is_write);
    has_opened_ = true;
  }
  if (has_opened_) lift_watches();
}

SystemAccess::~SystemAccess() {
  if (!has_opened_) return;
  const int error = errno;
  const auto lock = lock_connection();
  protect_all();
  errno = error;
}

void catch_signals() {
  struct sigaction action{};
  action.sa_sigaction = on_signal;
  action.sa_flags = SA_SIGINFO | SA_NODEFER;
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP})
    sigaction(signal, &action, nullptr);
}

}  // namespace assay::cudart
