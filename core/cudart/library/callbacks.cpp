#include "core/cudart/library/callbacks.h"

#include <sys/prctl.h>

#include <algorithm>
#include <cinttypes>
#include <filesystem>
#include <fstream>
#include <future>
#include <thread>

#include "core/cudart/library/connection.h"

namespace assay::cudart {
namespace {

/// A host function's thread is named after it, since the threads that it starts inherit that name.
constexpr const char* kThreadName = "assay:%" SCNx64;
using ThreadName = std::array<char, 16>;

thread_local bool runs_callback = false;

Handle callback_named(const char* name) {
  Handle callback = 0;
  return std::sscanf(name, kThreadName, &callback) == 1 ? callback : 0;
}

bool is_only_thread() {
  const auto is_programs = [](const std::filesystem::directory_entry& thread) {
    std::string name;
    return std::getline(std::ifstream(thread.path() / "comm"), name) &&
           callback_named(name.c_str()) == 0;
  };
  return own_callback() == 0 &&
         std::ranges::count_if(std::filesystem::directory_iterator("/proc/self/task"),
                               is_programs) == 1;
}

}  // namespace

Handle own_callback() {
  thread_local const Handle callback = [] {
    ThreadName name{};
    prctl(PR_GET_NAME, name.data());
    return callback_named(name.data());
  }();
  return callback;
}

bool is_in_callback() { return runs_callback; }

Status call_in_turn(const char* caller, Handle stream, std::function<void()> function) {
  constexpr std::chrono::seconds kPatience{8};
  Handle callback = 0;
  const Status status = ask(caller, BeginCallback{stream, is_only_thread()}, &callback);
  if (callback == 0) return status;
  // It has a thread of its own, as in CUDA, since it may wait for what its caller does next.
  std::packaged_task<void()> task([=, function = std::move(function)] {
    ThreadName name{};
    std::snprintf(name.data(), name.size(), kThreadName, callback);
    prctl(PR_SET_NAME, name.data());
    runs_callback = true;
    if (status == Status::success) function();
  });
  const std::future<void> end = task.get_future();
  std::thread(std::move(task)).detach();
  if (end.wait_for(kPatience) == std::future_status::timeout)
    lack("a way to run a host function that waits for its caller");
  return ask(caller, EndCallback{callback});
}

}  // namespace assay::cudart
