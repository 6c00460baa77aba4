#include "core/sim/undo_log.h"

#include <algorithm>
#include <cstring>
#include <thread>
#include <utility>

namespace assay::sim {

std::span<std::byte> UndoLog::bytes_of(uint64_t page) const {
  const std::span rest = memory_.subspan(page * kPageBytes);
  return rest.first(std::min<size_t>(rest.size(), kPageBytes));
}

void UndoLog::save_page(uint64_t page) {
  const std::atomic_ref state = state_of(page);
  if (State expected = unsaved; !state.compare_exchange_strong(expected, being_saved)) {
    while (state.load() != saved) std::this_thread::yield();
    return;
  }
  // Other threads must not wait for ever, even if there is no memory for the copy.
  struct Finish {
    std::atomic_ref<State> state;
    ~Finish() { state.store(saved); }
  };
  const Finish finish{state};
  const std::span bytes = bytes_of(page);
  // If the first touch of fresh memory is a write, the system maps it once and not twice.
  std::atomic_ref(reinterpret_cast<uint8_t&>(bytes.back())).fetch_or(0);
  Page& copy = pages_.emplace_back(Page{page, {}, bytes.front()});
  if (std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) != 0)
    copy.bytes.assign(bytes.begin(), bytes.end());
}

void UndoLog::join(UndoLog& fork) {
  std::ranges::move(fork.pages_, std::back_inserter(pages_));
  fork.pages_.clear();
}

void UndoLog::restore() const {
  for (const auto& [index, bytes, filler] : pages_) {
    if (bytes.empty()) std::ranges::fill(bytes_of(index), filler);
    std::ranges::copy(bytes, bytes_of(index).begin());
  }
}

void UndoLog::clear() {
  for (const Page& page : std::exchange(pages_, {})) state_of(page.index).store(unsaved);
}

}  // namespace assay::sim
