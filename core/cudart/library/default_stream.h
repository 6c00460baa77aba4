#pragma once

// A program that is compiled with `--default-stream per-thread` calls other symbols, in which a
// null stream is the thread's own. So the files that include this are compiled twice.

#include "core/cudart/library/streams.h"

// The symbol of a function that takes a stream, and of one that uses the default stream unasked.
#ifdef ASSAY_PER_THREAD
#define WITH_STREAM(name) name##_ptsz
#define ON_DEFAULT(name) name##_ptds
#else
#define WITH_STREAM(name) name
#define ON_DEFAULT(name) name
#endif

namespace assay::cudart {

#ifdef ASSAY_PER_THREAD
constexpr bool kIsPerThread = true;
#else
constexpr bool kIsPerThread = false;
#endif

[[maybe_unused]] static Handle stream_of(Handle given = 0) {
  return resolve_stream(given, kIsPerThread);
}

}  // namespace assay::cudart
