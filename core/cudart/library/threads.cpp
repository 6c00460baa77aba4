#include "core/cudart/library/threads.h"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <list>
#include <unordered_map>

#include "core/cudart/library/connection.h"

namespace assay::cudart {
namespace {

struct Thread {
  Handle handle = 0;
  Clock clock;
  Recording recording;
  bool is_callback = false;
  /// The object that it is to acquire next, or 0.
  uint64_t awaited = 0;
  /// The object that it last acquired, and the count of all releases at that time.
  std::pair<uint64_t, uint64_t> acquired;
  void* (*start)(void*) = nullptr;
  void* argument = nullptr;
};

struct Threads {
  std::list<Thread> living;
  std::unordered_map<uint64_t, Clock> objects;
  std::vector<Epoch> unsent;
  uint64_t started = 0;
  int64_t epochs = 0;
  bool may_hide_order = false;
};

Threads& threads() {
  static auto* const own = new Threads;
  return *own;
}

std::atomic<bool> has_several_threads = false;
std::atomic<uint64_t> releases = 0;
thread_local Thread* this_thread = nullptr;
thread_local bool has_left = false;

/// Several libraries may share a simulator, each in a process of its own.
Handle handle_of_thread(uint64_t number, bool is_callback) {
  constexpr int kProcessShift = 39;
  return kThreadBit | static_cast<Handle>(getpid()) << kProcessShift | number << 1 |
         (is_callback ? 1 : 0);
}

Thread& add_thread() {
  Thread& thread = threads().living.emplace_back();
  thread.handle = handle_of_thread(++threads().started, false);
  has_several_threads = threads().living.size() > 1;
  return thread;
}

void remove_thread(const Thread& thread) {
  threads().living.remove_if([&](const Thread& own) { return &own == &thread; });
  has_several_threads = threads().living.size() > 1;
}

void update_simulator() {
  if (is_served()) exchange({"", {}, Update{}});
}

void end_thread(void* /*thread*/) {
  if (has_left) return;
  release(pthread_self());
  leave();
  update_simulator();
}

void enter(Thread& thread) {
  // A key's destructor runs after those of the program's thread_local variables.
  static const pthread_key_t key = [] {
    pthread_key_t own = 0;
    pthread_key_create(&own, end_thread);
    return own;
  }();
  this_thread = &thread;
  pthread_setspecific(key, &thread);
}

/// Null once it has left.
Thread* own_thread() {
  if (this_thread != nullptr || has_left) return this_thread;
  const auto lock = lock_connection();
  // Any other than the first was started unseen.
  if (gettid() != getpid()) threads().may_hide_order = true;
  enter(add_thread());
  return this_thread;
}

void end_epoch(Thread& thread) {
  std::vector<RecordedAccess> accesses = thread.recording.take();
  if (accesses.empty()) return;
  // The C++ library's headers fill the caches of its locales from any thread, with no lock.
  const auto is_in_cpp_library = [&](const Range& range) {
    return thread.is_callback && library_of(pointer_of(range.begin)).starts_with("libstdc++");
  };
  for (RecordedAccess& access : accesses) std::erase_if(access.ranges, is_in_cpp_library);
  thread.clock[thread.handle] = ++threads().epochs;
  threads().unsent.push_back(
      {thread.handle, thread.clock, thread.is_callback, std::move(accesses)});
}

void acquire_awaited() {
  if (this_thread != nullptr && this_thread->awaited != 0)
    acquire(std::exchange(this_thread->awaited, 0));
}

/// It has no destructors to run, as pthread_exit may unwind it.
void* run_thread(void* data) {
  Thread& thread = *static_cast<Thread*>(data);
  enter(thread);
  return thread.start(thread.argument);
}

/// Whether the threads that start in this code use only the means that the wrappers see.
bool is_followed(const void* code) {
  const std::string library = library_of(code);
  return library.empty() || library.starts_with("libstdc++") || library.starts_with("libgomp") ||
         library == library_of(&releases);
}

[[gnu::destructor]] void send_last_epochs() {
  if (this_thread != nullptr) update_simulator();
}

}  // namespace

void release(uint64_t object) {
  // A thread that starts later comes after this one in any case.
  Thread* thread = has_several_threads ? own_thread() : nullptr;
  if (thread == nullptr) return;
  const auto lock = lock_connection();
  acquire_awaited();
  end_epoch(*thread);
  advance(threads().objects[object], thread->is_callback ? as_hints(thread->clock) : thread->clock);
  ++releases;
}

void acquire(uint64_t object) {
  Thread* thread = releases > 0 ? own_thread() : nullptr;
  // A thread that spins takes no lock.
  if (thread == nullptr || thread->acquired == std::pair(object, releases.load())) return;
  const auto lock = lock_connection();
  thread->acquired = {object, releases};
  const auto found = threads().objects.find(object);
  if (found == threads().objects.end()) return;
  Clock clock = thread->clock;
  advance(clock, found->second);
  if (clock == thread->clock) return;
  end_epoch(*thread);
  advance(thread->clock, clock);
}

void acquire_soon(uint64_t object) {
  if (Thread* thread = has_several_threads ? own_thread() : nullptr) {
    acquire_awaited();
    thread->awaited = object;
  }
}

void note_hidden_order() {
  const auto lock = lock_connection();
  threads().may_hide_order = true;
}

void record(const Access& access) {
  Thread* thread = may_be_recorded(access.address, access.bytes) ? own_thread() : nullptr;
  if (thread == nullptr || !thread->recording.wants(access)) return;
  acquire_awaited();
  thread->recording.add(access);
  if (access.kind < RecordedAccess::free) return;
  const auto lock = lock_connection();
  end_epoch(*thread);
}

void become_callback(Handle stream) {
  pthread_attr_t attributes;
  void* stack = nullptr;
  size_t bytes = 0;
  pthread_getattr_np(pthread_self(), &attributes);
  pthread_attr_getstack(&attributes, &stack, &bytes);
  pthread_attr_destroy(&attributes);

  const auto lock = lock_connection();
  // The host functions of one stream run one after another, so they count as one thread.
  this_thread->handle = handle_of_thread(stream, true);
  this_thread->is_callback = true;
  this_thread->recording.ignored = {word_of(stack), word_of(stack) + bytes};
}

bool is_in_callback() { return this_thread != nullptr && this_thread->is_callback; }

Clock leave() {
  const auto lock = lock_connection();
  acquire_awaited();
  Thread& thread = *std::exchange(this_thread, nullptr);
  has_left = true;
  end_epoch(thread);
  Clock clock = std::move(thread.clock);
  remove_thread(thread);
  return clock;
}

HostThreads describe_threads() {
  const Thread* own = own_thread();
  acquire_awaited();
  HostThreads all{.is_in_callback = is_in_callback(), .may_hide_order = threads().may_hide_order};
  for (Thread& thread : threads().living) {
    end_epoch(thread);
    all.clocks.insert(&thread == own ? all.clocks.begin() : all.clocks.end(), thread.clock);
  }
  all.epochs = std::exchange(threads().unsent, {});
  return all;
}

void set_own_clock(Clock clock) {
  if (this_thread != nullptr) this_thread->clock = std::move(clock);
}

// The wrappers that are linked with the program call these.

ASSAY_EXPORT void assay_release(uint64_t object) { release(object); }
ASSAY_EXPORT void assay_acquire(uint64_t object) { acquire(object); }
ASSAY_EXPORT void assay_hides_order() { note_hidden_order(); }

// Threads are started and joined within shared libraries too, so these come before the C library's.

ASSAY_EXPORT int create_thread(pthread_t* id, const pthread_attr_t* attributes,
                               void* (*start)(void*), void* argument) asm("pthread_create");
int create_thread(pthread_t* id, const pthread_attr_t* attributes, void* (*start)(void*),
                  void* argument) {
  static const auto next =
      reinterpret_cast<decltype(&create_thread)>(dlsym(RTLD_NEXT, "pthread_create"));
  if (!is_served() || own_thread() == nullptr) return next(id, attributes, start, argument);
  const auto lock = lock_connection();
  acquire_awaited();
  end_epoch(*this_thread);
  Thread& child = add_thread();
  child.clock = this_thread->clock;
  child.start = start;
  child.argument = argument;
  if (!is_followed(reinterpret_cast<const void*>(start))) threads().may_hide_order = true;
  update_simulator();
  const int error = next(id, attributes, run_thread, &child);
  if (error != 0) remove_thread(child);
  return error;
}

ASSAY_EXPORT int join_thread(pthread_t id, void** result) asm("pthread_join");
int join_thread(pthread_t id, void** result) {
  static const auto next =
      reinterpret_cast<decltype(&join_thread)>(dlsym(RTLD_NEXT, "pthread_join"));
  const int error = next(id, result);
  if (error == 0) acquire(id);
  return error;
}

}  // namespace assay::cudart
