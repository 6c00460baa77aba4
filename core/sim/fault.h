#pragma once

#include "core/base/error.h"
#include "core/base/finding.h"

namespace assay::sim {

/// How a real GPU would stop at a fault. It lets most faults pass unseen.
enum class Halt : uint8_t { none, illegal_address, misaligned_address, assertion, other };

/// Ends a simulation with a finding.
class Fault : public Error {
 public:
  template <class... Args>
  Fault(FindingKind kind, fmt::format_string<Args...> format, Args&&... args)
      : Fault(kind, usual_halt(kind), format, std::forward<Args>(args)...) {}
  template <class... Args>
  Fault(FindingKind kind, Halt halt, fmt::format_string<Args...> format, Args&&... args)
      : Error(format, std::forward<Args>(args)...), kind_(kind), halt_(halt) {}

  Finding finding() const { return {kind_, what()}; }
  FindingKind kind() const { return kind_; }
  Halt halt() const { return halt_; }

 private:
  static Halt usual_halt(FindingKind kind) {
    if (kind == FindingKind::misaligned) return Halt::misaligned_address;
    return kind == FindingKind::crash || kind == FindingKind::timeout ? Halt::other : Halt::none;
  }

  FindingKind kind_;
  Halt halt_;
};

/// Ends a simulation that would cost too much, with no verdict.
class Abandoned : public Error {
 public:
  using Error::Error;
};

}  // namespace assay::sim
