// Instrumented code calls these in place of its atomic instructions. Each is carried out with the
// strongest order.

#include <functional>

#include "core/cudart/library/connection.h"
#include "core/cudart/library/threads.h"

namespace assay::cudart {
namespace {

/// Gives the old value.
template <class Word, class Change>
Word apply(Word* place, Change change) {
  if constexpr (sizeof(Word) > sizeof(uint64_t)) {
    const auto lock = lock_connection();
    const Word old = *place;
    *place = change(old);
    return old;
  } else {
    Word old = __atomic_load_n(place, __ATOMIC_SEQ_CST);
    // A load may be of memory that cannot be written.
    for (bool is_done = false; !is_done;) {
      const auto value = static_cast<Word>(change(old));
      is_done = value == old || __atomic_compare_exchange_n(place, &old, value, false,
                                                            __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
    }
    return old;
  }
}

enum class Use : uint8_t { load, store, both };

template <class Word, class Change>
Word update(Word* place, Use use, int order, const void* instruction, Change change) {
  const uint64_t address = word_of(place);
  const bool orders = order != __ATOMIC_RELAXED;
  if (use != Use::load) {
    record({address, sizeof *place, RecordedAccess::write, instruction, true});
    if (orders) release(address);
  }
  const Word old = apply(place, change);
  if (orders && use != Use::store) acquire(address);
  if (use == Use::load) {
    // A shared_ptr loads its two counts as one word.
    if (orders && sizeof *place == 2 * sizeof(int)) acquire(address + sizeof(int));
    record({address, sizeof *place, RecordedAccess::read, instruction, true});
  }
  return old;
}

template <class Word>
bool compare_exchange(Word* place, Word* expected, Word value, int order, const void* instruction) {
  const Word wanted = *expected;
  const Word old = update(place, Use::both, order, instruction,
                          [&](Word own) { return own == wanted ? value : own; });
  if (old != wanted) *expected = old;
  return old == wanted;
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): a type takes none.
#define ASSAY_UPDATE(bits, Word, name, use, result)                                    \
  ASSAY_EXPORT Word __tsan_atomic##bits##_##name(Word* place, Word value, int order) { \
    return update(place, Use::use, order, __builtin_return_address(0),                 \
                  [&]([[maybe_unused]] Word old) { return result; });                  \
  }

#define ASSAY_ATOMICS(bits, Word)                                                              \
  ASSAY_EXPORT Word __tsan_atomic##bits##_load(Word* place, int order) {                       \
    return update(place, Use::load, order, __builtin_return_address(0), std::identity());      \
  }                                                                                            \
  ASSAY_UPDATE(bits, Word, store, store, value)                                                \
  ASSAY_UPDATE(bits, Word, exchange, both, value)                                              \
  ASSAY_UPDATE(bits, Word, fetch_add, both, old + value)                                       \
  ASSAY_UPDATE(bits, Word, fetch_sub, both, old - value)                                       \
  ASSAY_UPDATE(bits, Word, fetch_and, both, (old & value))                                     \
  ASSAY_UPDATE(bits, Word, fetch_or, both, old | value)                                        \
  ASSAY_UPDATE(bits, Word, fetch_xor, both, old ^ value)                                       \
  ASSAY_UPDATE(bits, Word, fetch_nand, both, ~(old & value))                                   \
  ASSAY_EXPORT bool __tsan_atomic##bits##_compare_exchange_strong(Word* place, Word* expected, \
                                                                  Word value, int order) {     \
    return compare_exchange(place, expected, value, order, __builtin_return_address(0));       \
  }                                                                                            \
  ASSAY_EXPORT bool __tsan_atomic##bits##_compare_exchange_weak(Word* place, Word* expected,   \
                                                                Word value, int order) {       \
    return compare_exchange(place, expected, value, order, __builtin_return_address(0));       \
  }
// NOLINTEND(bugprone-macro-parentheses)

ASSAY_ATOMICS(8, uint8_t)
ASSAY_ATOMICS(16, uint16_t)
ASSAY_ATOMICS(32, uint32_t)
ASSAY_ATOMICS(64, uint64_t)
ASSAY_ATOMICS(128, __uint128_t)

ASSAY_EXPORT void __tsan_atomic_thread_fence() {
  note_hidden_order();
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
}
ASSAY_EXPORT void __tsan_atomic_signal_fence() {}

}  // namespace assay::cudart
