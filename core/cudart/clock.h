#pragma once

#include <algorithm>
#include <cstdint>
#include <map>

namespace assay::cudart {

/// A stream, a thread of the host, an event, a kernel or a graph.
using Handle = uint64_t;

/// Only the handles of threads have this bit.
inline constexpr Handle kThreadBit = Handle{1} << 63;

/// A vector clock: for each stream and thread, the number of its latest work before some point.
using Clock = std::map<Handle, int64_t>;

/// A clock's entry with this bit in its key is a hint: a signal may have told of that work, but
/// nothing shows that the one who saw the signal would have waited for it.
inline constexpr Handle kHintBit = Handle{1} << 62;

/// Only a thread's clock has entries with this bit. They tell that the work has been issued.
inline constexpr Handle kIssuedBit = Handle{1} << 61;

inline Clock as_hints(const Clock& clock) {
  Clock hints;
  for (const auto& [own, number] : clock)
    hints[own | kHintBit] = std::max(hints[own | kHintBit], number);
  return hints;
}

inline void advance(Clock& clock, const Clock& other) {
  for (const auto& [own, number] : other) clock[own] = std::max(clock[own], number);
}

}  // namespace assay::cudart
