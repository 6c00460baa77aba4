#pragma once

#include "core/device/fenced_layout.h"
#include "core/device/hardware.h"
#include "oracle/oracle.h"

namespace assay {

/// Copies of a plan's buffers on a device, which runs take in turn so that none finds its data in
/// the cache. The plan and the call must outlive it.
class Rotation {
 public:
  /// With `is_cached` there is just one.
  Rotation(Hardware& device, const Plan& plan, const OpCall& call, bool is_cached = false);

  const FencedLayout& layout() const { return layout_; }
  /// The bytes that a run must move.
  int64_t traffic() const { return traffic_; }
  /// False for buffers so small that no reasonable number of copies outgrows the cache.
  bool is_cold() const { return copies_ * footprint_ >= cold_bytes_; }

  /// The address of the copy whose turn it is. This queues the refilling of its presets, as a
  /// caller of the kernel would have to.
  uint64_t next();

  /// Runs that update an input in place each start from the last one's result. For those, this
  /// gives the next copy its first contents again, and gives true: one more run then leaves a
  /// result to verify.
  bool restore_if_updated();

  /// Takes a turn by copying, so as to move as many bytes as a run must. Spoils the buffers.
  void copy_instead();

  /// Judges what the latest run left, with its guard bands and inputs.
  Outcome verify(const std::function<Outcome(const std::vector<HostTensor>&)>& judge) const;

 private:
  const OpCall& call_;
  FencedLayout layout_;
  std::vector<std::byte> image_;
  int64_t traffic_ = 0;
  /// With the workspace.
  int64_t footprint_ = 0;
  int64_t cold_bytes_;
  int64_t copies_ = 1;
  int64_t turns_ = 0;
  std::unique_ptr<DeviceMemory> memory_;
};

}  // namespace assay
