#include "core/sim/ptx/block_memory.h"

namespace assay::ptx {

void BlockMemory::forget_shared() {
  for (ShadowBuffer* buffer : shared_) buffer->forget();
}

ShadowBuffer* BlockMemory::local(size_t slot) {
  if (slot >= kNearSlots) return nullptr;
  if (slot >= locals_.size()) locals_.resize(slot + 1);
  if (!locals_[slot]) locals_[slot] = grid_.make_local(slot, resident_);
  return locals_[slot];
}

Region BlockMemory::region_at(uint64_t address) {
  const Space space = space_of(address);
  if (space == Space::global) {
    const size_t slot = sim::far_slot(address);
    if (slot == sim::variable_slot(slot / 2))
      return {grid_.global(slot / 2), sim::far_address(slot)};
    const auto [buffer, offset] = grid_.machine.resolve(address);
    return {buffer, address - offset};
  }
  const size_t slot = near_slot(address);
  const uint64_t start = to_generic(near_address(space, slot));
  if (space == Space::shared)
    return slot < shared_.size() ? Region{shared_[slot], start + shared_[slot]->spec().offset}
                                 : Region{};
  ShadowBuffer* buffer = space == Space::local ? local(slot) : grid_.constant(slot);
  if (buffer == nullptr) return {};
  return {buffer, start,
          space == Space::local ? grid_.local_alignment(slot)
                                : grid_.code.constant_memory[slot].alignment};
}

}  // namespace assay::ptx
