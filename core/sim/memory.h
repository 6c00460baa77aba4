#pragma once

#include "core/kernel/plan.h"
#include "core/sim/races.h"

namespace assay::sim {

/// Marks a value as undefined, and says where that began. Zero means defined.
class Taint {
 public:
  Taint() = default;
  /// `source` identifies a ShadowBuffer.
  static Taint unwritten(size_t source, int64_t index, int thread) {
    return Taint((source + 2) << kSourceShift | static_cast<uint64_t>(index) << kThreadBits |
                 thread);
  }
  static Taint absent_lane(int lane, int thread) {
    return Taint(uint64_t{1} << kSourceShift | static_cast<uint64_t>(lane) << kThreadBits | thread);
  }
  /// Held only by memory; reading it gives unwritten().
  static Taint never_written() { return Taint(1); }

  explicit operator bool() const { return bits_ != 0; }
  bool is_absent_lane() const { return bits_ >> kSourceShift == 1; }
  size_t source() const { return (bits_ >> kSourceShift) - 2; }
  int64_t index() const {
    return static_cast<int64_t>((bits_ & ((uint64_t{1} << kSourceShift) - 1)) >> kThreadBits);
  }
  int thread() const { return static_cast<int>(bits_ & ((1U << kThreadBits) - 1)); }

  bool operator==(const Taint&) const = default;

 private:
  static constexpr int kThreadBits = 10;
  static constexpr int kSourceShift = 46;

  explicit Taint(uint64_t bits) : bits_(bits) {}

  uint64_t bits_ = 0;
};

/// A global or shared buffer that checks every access. All checks throw Fault.
class ShadowBuffer {
 public:
  /// Shared memory is a workspace that is private to a block.
  ShadowBuffer(size_t id, const PlanBuffer& spec, ir::Space space, const Timeline& timeline);

  const PlanBuffer& spec() const { return spec_; }
  HostTensor& data() { return data_; }
  /// Makes every element unwritten again.
  void forget();

  bool is_aligned(int64_t index, int64_t bytes) const;
  void check_alignment(Access access, int64_t index, int64_t bytes, int thread) const;

  /// Checks bounds, permission and races. Comes before each get or put.
  void touch(Access access, int64_t index, int thread) {
    if (index < 0 || index >= size_) fail_bounds(access, index, thread);
    if (spec_.role == BufferRole::input) {
      if (access != Access::read) fail_permission(access, index, thread);
    } else if (const auto conflict = races_.record(access, index, thread, *timeline_)) {
      fail_race(access, index, thread, *conflict);
    }
  }

  uint64_t get(int64_t index) const { return data_.at(index).bits; }
  Taint taint_for(int thread, int64_t index) const {
    if (taints_.empty()) return {};
    const Taint taint = taints_[index];
    return taint == Taint::never_written() ? Taint::unwritten(id_, index, thread) : taint;
  }
  void put(int64_t index, uint64_t bits, Taint taint) {
    data_.put(index, {spec_.dtype, bits});
    taints_[index] = taint;
  }

  /// The first element that was written with an undefined value.
  std::optional<std::pair<int64_t, Taint>> find_tainted() const;
  /// "src[12]", with coordinates too where they say more.
  std::string describe(int64_t index) const;

 private:
  std::string describe(Access access, int64_t index, int thread) const;
  [[noreturn]] void fail_bounds(Access access, int64_t index, int thread) const;
  [[noreturn]] void fail_permission(Access access, int64_t index, int thread) const;
  [[noreturn]] void fail_race(Access access, int64_t index, int thread, Conflict conflict) const;

  size_t id_;
  PlanBuffer spec_;
  ir::Space space_;
  const Timeline* timeline_;
  HostTensor data_;
  int64_t size_;
  /// Empty for an input, which is defined throughout and never changes.
  std::vector<Taint> taints_;
  RaceDetector races_;
};

}  // namespace assay::sim
