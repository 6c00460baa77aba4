#include "core/cudart/library/heap.h"

#include <map>

#include "core/cudart/library/connection.h"
#include "core/cudart/library/host_memory.h"
#include "core/cudart/library/threads.h"

namespace assay::cudart {
namespace {

struct HeapBlock {
  uint64_t bytes;
  /// A shared library may free the block unseen. Its header then tells when the place is reused.
  uint64_t header;
};

struct Heap {
  std::mutex mutex;
  std::map<uint64_t, HeapBlock> blocks;
};

Heap& heap() {
  static auto* const own = new Heap;
  return *own;
}

/// glibc keeps a block's size before it, with flags in the three lowest bits.
uint64_t header_of(uint64_t address) {
  // Another allocator may have mapped nothing before a page.
  constexpr uint64_t kSmallestPage = 4096;
  if (address % kSmallestPage < sizeof(uint64_t)) return 0;
  return *static_cast<const uint64_t*>(pointer_of(address - sizeof(uint64_t))) >> 3;
}

}  // namespace

Rows bounded(Rows rows) {
  const std::scoped_lock lock(heap().mutex);
  const auto next = heap().blocks.upper_bound(rows.address);
  if (next == heap().blocks.begin()) return rows;
  const auto& [start, block] = *std::prev(next);
  if (rows.address < start + block.bytes && header_of(start) == block.header)
    rows.room = start + block.bytes - rows.address;
  return rows;
}

// The wrappers that are linked with the program call these.

ASSAY_EXPORT void assay_has_allocated(uint64_t start, uint64_t bytes) {
  if (start == 0) return;
  record({start, bytes, RecordedAccess::allocate, nullptr});
  const std::scoped_lock lock(heap().mutex);
  std::map<uint64_t, HeapBlock>& blocks = heap().blocks;
  blocks.erase(blocks.lower_bound(start), blocks.lower_bound(start + bytes));
  blocks[start] = {bytes, header_of(start)};
}

ASSAY_EXPORT void assay_will_free(void* memory) {
  std::unique_lock lock(heap().mutex);
  const auto block = heap().blocks.extract(word_of(memory));
  lock.unlock();
  if (!block) return;
  // A stream may still be using it, if it is registered or a host function was given it.
  record({word_of(memory), block.mapped().bytes, RecordedAccess::free, nullptr});
  const std::array<iovec, 1> whole{{{memory, block.mapped().bytes}}};
  const SystemAccess access(whole, true);
}

}  // namespace assay::cudart
