#include "core/sim/ptx/block_memory.h"

namespace assay::ptx {

void BlockMemory::forget_shared() {
  for (ShadowBuffer* buffer : shared_) buffer->forget();
}

void BlockMemory::set_owner(int64_t block) {
  for (ShadowBuffer* buffer : shared_) buffer->set_owner(block);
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
    const auto [buffer, offset] = grid_.machine.resolve(address);
    return {grid_.reach(buffer, buffer ? buffer->space() : space), address - offset};
  }
  const size_t slot = near_slot(address);
  const uint64_t start = to_generic(near_address(space, slot));
  if (space == Space::shared)
    return slot < shared_.size() ? Region{shared_[slot], start + shared_[slot]->spec().offset}
                                 : Region{};
  if (space == Space::local) {
    ShadowBuffer* buffer = local(slot);
    return buffer ? Region{buffer, start, grid_.local_alignment(slot)} : Region{};
  }
  const auto [buffer, storage] = grid_.constant(slot);
  return buffer ? Region{grid_.reach(buffer, space), start, storage->alignment} : Region{};
}

Region BlockMemory::region_at_true_address(uint64_t address) const {
  for (ShadowBuffer* buffer : shared_) {
    const uint64_t start = buffer->spec().offset;
    if (std::cmp_less(address - start, buffer->size())) return {buffer, start};
  }
  return {};
}

}  // namespace assay::ptx
