#pragma once

#include "core/base/error.h"
#include "core/base/finding.h"

namespace assay::sim {

/// Ends a simulation with a finding.
class Fault : public Error {
 public:
  template <class... Args>
  Fault(FindingKind kind, fmt::format_string<Args...> format, Args&&... args)
      : Error(format, std::forward<Args>(args)...), kind_(kind) {}

  Finding finding() const { return {kind_, what()}; }

 private:
  FindingKind kind_;
};

/// Ends a simulation that would cost too much, with no verdict.
class Abandoned : public Error {
 public:
  using Error::Error;
};

}  // namespace assay::sim
