#pragma once

#include "core/base/finding.h"
#include "core/kernel/plan.h"

namespace assay {

/// One for each of a plan's leading buffers. Those that start without contents have empty places.
using Contents = std::span<const HostTensor>;

struct Execution {
  /// The outputs and accumulators, in the plan's order. An unwritten element holds poison().
  std::vector<HostTensor> results;
  /// If set, there are no results.
  std::optional<Finding> finding;
};

/// Something that runs plans and watches what they do. Safe to share between threads.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string_view name() const = 0;
  /// Throws Unavailable if the back end can no longer be trusted to run anything.
  virtual Execution execute(const Plan& plan, Contents contents) = 0;
};

/// Writes what buffer `slot` holds before the plan runs: its contents, or poison.
/// Throws InputError if the contents do not fit the buffer.
void initialize_buffer(const Plan& plan, size_t slot, Contents contents,
                       std::span<std::byte> bytes);

}  // namespace assay
