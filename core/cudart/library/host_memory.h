#pragma once

// Pinned, registered and managed memory. While some of it is watched, its pages are protected,
// so that the host's first access there stops at its very instruction.

#include <sys/uio.h>

#include <span>

#include "core/cudart/protocol.h"

namespace assay::cudart {

/// New pages that are filled with kUnwrittenWord. Null if there is no room.
void* map_host_memory(uint64_t bytes);
/// For memory that the program has made itself.
void adopt_host_memory(uint64_t address, uint64_t bytes);
/// For either. Pages that were mapped here stay out of use, so that any later access crashes.
void release_host_memory(const Region& region);

/// Opens all pages, for the simulator's own reads and writes.
void lift_watches();
/// Protects them again, with new watches if there are any.
void renew_watches(std::optional<std::vector<Watch>> watches);

/// Reports the races of a system call's access to these bytes, and keeps their pages open for as
/// long as it lasts.
class SystemAccess {
 public:
  SystemAccess(std::span<const iovec> parts, bool is_write);
  SystemAccess(const SystemAccess&) = delete;
  SystemAccess& operator=(const SystemAccess&) = delete;
  ~SystemAccess();

 private:
  bool has_opened_ = false;
};

/// From now on, such an access is reported, and so is the place of a crash.
void catch_signals();

}  // namespace assay::cudart
