#include "core/sim/memory.h"

#include <algorithm>

#include "core/base/enum_names.h"
#include "core/sim/fault.h"

namespace assay::sim {
namespace {

constexpr auto kVerbs = enum_names<Access>("reads", "writes", "atomically updates");

}  // namespace

ShadowBuffer::ShadowBuffer(size_t id, const PlanBuffer& spec, ir::Space space,
                           const Timeline& timeline)
    : id_(id),
      spec_(spec),
      space_(space),
      timeline_(&timeline),
      data_(spec.dtype, spec.shape),
      size_(data_.size()),
      races_(size_, space == ir::Space::shared) {
  if (spec.role == BufferRole::input) return;
  taints_.assign(size_, has_contents(spec.role) ? Taint() : Taint::never_written());
}

void ShadowBuffer::forget() { std::ranges::fill(taints_, Taint::never_written()); }

bool ShadowBuffer::is_aligned(int64_t index, int64_t bytes) const {
  return (static_cast<uint64_t>(index) + spec_.offset) * size_of(spec_.dtype) % bytes == 0;
}

void ShadowBuffer::check_alignment(Access access, int64_t index, int64_t bytes, int thread) const {
  if (is_aligned(index, bytes)) return;
  throw Fault(FindingKind::misaligned,
              "{} as a vector that needs {}-byte alignment; the buffer starts {} bytes past such a "
              "boundary",
              describe(access, index, thread), bytes, spec_.offset * size_of(spec_.dtype) % bytes);
}

std::optional<std::pair<int64_t, Taint>> ShadowBuffer::find_tainted() const {
  const auto found = std::ranges::find_if(
      taints_, [](Taint taint) { return taint && taint != Taint::never_written(); });
  if (found == taints_.end()) return std::nullopt;
  return std::pair{found - taints_.begin(), *found};
}

std::string ShadowBuffer::describe(int64_t index) const {
  const bool has_coordinates = spec_.shape.size() > 1 && index >= 0 && index < size_;
  return fmt::format(
      "{}{}{}", space_ == ir::Space::shared ? "shared " : "", spec_.name,
      has_coordinates ? format_position(spec_.shape, index) : fmt::format("[{}]", index));
}

std::string ShadowBuffer::describe(Access access, int64_t index, int thread) const {
  return fmt::format("{} {} {}", timeline_->describe(thread), kVerbs[access], describe(index));
}

void ShadowBuffer::fail_bounds(Access access, int64_t index, int thread) const {
  throw Fault(FindingKind::out_of_bounds, "{}, but its length is {}",
              describe(access, index, thread), size_);
}

void ShadowBuffer::fail_permission(Access access, int64_t index, int thread) const {
  throw Fault(FindingKind::input_modified, "{}, which is an input",
              describe(access, index, thread));
}

void ShadowBuffer::fail_race(Access access, int64_t index, int thread, Conflict conflict) const {
  throw Fault(FindingKind::race, "{} and {} {} it, {}", describe(access, index, thread),
              timeline_->describe(conflict.thread, conflict.phase), kVerbs[conflict.access],
              conflict.phase == timeline_->phase() ? "with no barrier between them"
                                                   : "and nothing orders two blocks");
}

}  // namespace assay::sim
