#pragma once

#include "bench/stopwatch.h"
#include "core/device/hardware.h"

namespace assay {

/// Bytes read and written in a nanosecond, by the faster of two copies that are far larger than the
/// cache: the platform's own, and a kernel. A C library's memcpy can be well under what memory
/// does.
double measure_copy_ceiling(Hardware& device, const Effort& effort);

}  // namespace assay
