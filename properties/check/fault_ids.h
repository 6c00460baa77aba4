#pragma once

#include "core/base/util/memo.h"
#include "properties/check/failure.h"

namespace assay {

/// Gives each fault an id that lasts from run to run, and that a later fault in the same kernel
/// does not share. A shrunk case cannot do that: two faults often shrink to the same one. So a
/// fault is known by where it shows, among fixed probes that depend on no seed and no source text.
/// One that no probe shows is known by the kernel's code, as any edit could bring another fault.
/// It may be used from several threads.
class FaultIds {
 public:
  /// The failure must have devices. This reads the failure's original case, so
  /// shrinking changes no id.
  std::string of(const Failure& failure);

  /// Which probes fail with which kind of finding.
  struct Survey;

 private:
  /// By target and back end.
  Memo<std::pair<std::string, std::string>, std::shared_ptr<const Survey>> surveys_{256};
  /// By target.
  Memo<std::string, std::string> codes_{256};
};

}  // namespace assay
