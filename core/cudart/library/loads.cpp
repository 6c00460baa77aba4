#include "core/cudart/library/loads.h"

#include <atomic>
#include <set>

#include "core/cudart/library/connection.h"
#include "core/cudart/library/threads.h"

namespace assay::cudart {
namespace {

constexpr uint64_t kWordBytes = sizeof kUnwrittenWord;

std::atomic<bool> is_instrumented = false;

/// Of the word that holds this byte.
bool is_unwritten(uint64_t address) {
  return *static_cast<const uint32_t*>(pointer_of(address / kWordBytes * kWordBytes)) ==
         kUnwrittenWord;
}

void report_once(UnwrittenRead read, const void* instruction) {
  static auto* const reported = new std::set<const void*>;
  const auto lock = lock_connection();
  if (reported->insert(instruction).second) exchange({"", find_callers(), read});
}

void check_load(uint64_t address, uint64_t bytes, const void* instruction,
                bool is_volatile = false) {
  if (is_volatile) acquire(address);
  record({address, bytes, RecordedAccess::read, instruction, is_volatile});
  if (is_volatile) acquire_soon(address);
  // A wider load copies a structure, and each of its fields is checked where it is used.
  if (bytes <= 8 && is_unwritten(address) && is_unwritten(address + bytes - 1))
    report_once({address, bytes == 1}, instruction);
}

void check_store(uint64_t address, uint64_t bytes, const void* instruction,
                 bool is_volatile = false) {
  record({address, bytes, RecordedAccess::write, instruction, is_volatile});
  if (is_volatile) release(address);
}

}  // namespace

void check_block(const void* memory, size_t bytes) {
  if (!is_instrumented.load(std::memory_order_relaxed) || memory == nullptr) return;
  const uint64_t end = word_of(memory) + bytes;
  for (uint64_t at = word_of(memory); at + kWordBytes <= end; at += kWordBytes) {
    if (!is_unwritten(at)) continue;
    exchange({"", find_callers(), UnwrittenRead{at, true}});
    return;
  }
}

// These are the names that GCC's -fsanitize=thread calls.

#define ASSAY_CHECK_ACCESSES(bytes)                                  \
  ASSAY_EXPORT void __tsan_read##bytes(uint64_t address) {           \
    check_load(address, bytes, __builtin_return_address(0));         \
  }                                                                  \
  ASSAY_EXPORT void __tsan_write##bytes(uint64_t address) {          \
    check_store(address, bytes, __builtin_return_address(0));        \
  }                                                                  \
  ASSAY_EXPORT void __tsan_volatile_read##bytes(uint64_t address) {  \
    check_load(address, bytes, __builtin_return_address(0), true);   \
  }                                                                  \
  ASSAY_EXPORT void __tsan_volatile_write##bytes(uint64_t address) { \
    check_store(address, bytes, __builtin_return_address(0), true);  \
  }

ASSAY_CHECK_ACCESSES(1)
ASSAY_CHECK_ACCESSES(2)
ASSAY_CHECK_ACCESSES(4)
ASSAY_CHECK_ACCESSES(8)
ASSAY_CHECK_ACCESSES(16)

ASSAY_EXPORT void __tsan_read_range(uint64_t address, uint64_t bytes) {
  if (bytes > 0) check_load(address, bytes, __builtin_return_address(0));
}
ASSAY_EXPORT void __tsan_write_range(uint64_t address, uint64_t bytes) {
  check_store(address, bytes, __builtin_return_address(0));
}
ASSAY_EXPORT void __tsan_init() { is_instrumented = true; }
ASSAY_EXPORT void __tsan_func_entry() {}
ASSAY_EXPORT void __tsan_func_exit() {
  // The caller's variables lie between this frame and its own, whose address is saved here.
  const auto* frame = static_cast<const uint64_t*>(__builtin_frame_address(0));
  const uint64_t begin = word_of(frame);
  if (*frame > begin)
    record({begin, *frame - begin, RecordedAccess::free_frame, __builtin_return_address(0)});
}
ASSAY_EXPORT void __tsan_vptr_update() {}

// The wrappers that are linked with the program call these.

ASSAY_EXPORT void assay_will_access(uint64_t address, uint64_t bytes, bool is_write,
                                    const void* instruction) {
  record({address, bytes, is_write ? RecordedAccess::write : RecordedAccess::read, instruction});
}
ASSAY_EXPORT void assay_has_compared(const void* memory, size_t bytes) {
  check_block(memory, bytes);
}

}  // namespace assay::cudart
