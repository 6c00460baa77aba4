#include "core/cudart/library/callbacks.h"

#include <dlfcn.h>
#include <pthread.h>

#include <ctime>

#include "core/cudart/library/connection.h"
#include "core/cudart/library/threads.h"

namespace assay::cudart {

Status call_in_turn(const char* caller, Handle stream, const std::function<void()>& function) {
  constexpr time_t kSecondsOfPatience = 8;
  // Work runs as it is issued, so none may be issued until the function has ended.
  const auto lock = lock_state();
  const Question begin{caller, find_callers(), BeginCallback{stream}};
  if (is_in_callback()) return remembered(exchange(begin).status);
  Status status = Status::success;
  std::optional<EndCallback> ending;
  auto run = [&] {
    const Answer answer = exchange(begin);
    status = answer.status;
    if (!std::holds_alternative<Handle>(answer.reply)) return;
    become_callback(stream);
    if (status == Status::success) function();
    exchange({"", {}, FinishCallback{}});
    ending = {leave()};
  };
  const auto start = [](void* data) -> void* {
    (*static_cast<decltype(run)*>(data))();
    return nullptr;
  };
  // A sanitizer's library may come before this one, and must know of the thread too.
  static const auto create =
      reinterpret_cast<decltype(&pthread_create)>(dlsym(RTLD_DEFAULT, "pthread_create"));
  pthread_t own{};
  if (create(&own, nullptr, start, &run) != 0) lack("a thread for a host function");
  // This wait gives the caller no order, as CUDA would not have made it.
  const timespec limit{time(nullptr) + kSecondsOfPatience, 0};
  if (pthread_timedjoin_np(own, nullptr, &limit) != 0)
    lack("a host function that waits for its caller, or runs for more than 8 s");
  if (ending) exchange({"", {}, *ending});
  return remembered(status);
}

}  // namespace assay::cudart
