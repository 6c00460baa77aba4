// Bulk copies, tensor maps, and other stores that an mbarrier counts. Each moves its bytes at once,
// and the checks see to it that no thread can tell.

#include "core/sim/ptx/warp.h"

namespace assay::ptx {
namespace {

using sim::Agent;
using sim::Fault;
using sim::TensorMap;

constexpr int kTileAlignment = 128;
/// A copy counts as a step for so many bytes.
constexpr int kBytesInStep = 16;

sim::Pointer pointer_to(const Place& place) { return {place.buffer, place.offset}; }

int alignment_of_tile(const StartBulkCopy& copy) {
  return copy.dimensions > 0 ? kTileAlignment : TensorMap::kChunkBytes;
}

Transfer::Arithmetic arithmetic_of(Reduction reduction, const TensorMap& map) {
  Type type{Type::unsigned_integer, 8 * map.element_bytes()};
  if (map.type == TensorMap::s32 || map.type == TensorMap::s64) type.kind = Type::signed_integer;
  if (map.type >= TensorMap::f16)
    type.kind = map.type == TensorMap::bf16 ? Type::brain : Type::ieee;
  return {reduction, type, map.type == TensorMap::f32_ftz || map.type == TensorMap::tf32_ftz};
}

/// Why a GPU would stop at this use of the map, if it would.
std::optional<std::string> find_misuse(const StartBulkCopy& copy, const TensorMap& map,
                                       const TensorMap::Corner& corner) {
  if (auto flaw = map.find_flaw()) return "its tensor map is invalid: " + *flaw;
  if (map.rank() != copy.dimensions)
    return fmt::format("it has {} coordinates, and its tensor map has rank {}", copy.dimensions,
                       map.rank());
  if (corner[0] * map.element_bytes() % TensorMap::kChunkBytes != 0) {
    return fmt::format(
        "its box starts at element {} of a row, which is not at a multiple of 16 bytes", corner[0]);
  }
  if (!copy.barrier && std::ranges::min(corner) < 0) return "it stores to a negative coordinate";
  if (copy.reduction &&
      !can_reduce_in_bulk(*copy.reduction, arithmetic_of(*copy.reduction, map).type))
    return "that reduction does not exist for its tensor map's type";
  return std::nullopt;
}

}  // namespace

TensorMap Warp::read_tensor_map(const Place& place, uint64_t address, sim::Actor actor) const {
  const auto use = [&] {
    return fmt::format("the tensor map that {} uses{}", block_.order.describe(actor.thread),
                       grid_.machine.timeline.at(actor.site));
  };
  if (place.buffer->space() > Space::constant) {
    throw Fault(FindingKind::crash,
                "{} is in {}; a parameter must be declared const __grid_constant__", use(),
                place.buffer->name());
  }
  const auto acquired = block_.order.acquired_map(actor.thread, address);
  actor.acquired = acquired.value_or(0);
  sim::Payload payload;
  payload.reset(TensorMap::kBytes);
  place.buffer->read_range(place.offset, TensorMap::kBytes, actor, payload, 0);
  if (const Taint taint = payload.taint_in(0, TensorMap::kBytes))
    grid_.machine.fail_undefined(use(), taint);
  const auto map = sim::word_at<TensorMap>(payload.bytes.data());
  if (acquired || place.buffer->space() != Space::global) return map;
  // Many programs copy a map to fresh memory and never fence it. No cache can hold an older one.
  using Source = ShadowBuffer::MapSource;
  const Source source = place.buffer->source_of_map(place.offset, map);
  if (source == Source::host) return map;
  grid_.machine.review.faults.report(FindingKind::race, actor.site, actor.site, [&] {
    throw Fault(FindingKind::race,
                "{} may be stale: {} {}, and this block has not acquired that address with "
                "fence.proxy.tensormap",
                use(),
                source == Source::kernel ? "a kernel has written it to"
                                         : "the host has copied it over another at",
                place.buffer->describe(place.offset));
  });
  return map;
}

Transfer Warp::plan_transfer(const StartBulkCopy& copy, const Group& group, int lane,
                             sim::Completion::Id completion) {
  const Reach& far = copy.barrier ? copy.from : copy.to;
  const size_t index = copy.barrier ? StartBulkCopy::from_address : StartBulkCopy::to_address;
  if (copy.dimensions == 0) {
    const auto bytes = static_cast<uint32_t>(
        defined_source(group, StartBulkCopy::size, lane, "the size of a copy"));
    if (bytes % TensorMap::kChunkBytes != 0) {
      throw Fault(FindingKind::misaligned,
                  "{} starts a bulk copy of {} bytes{}, which is not a multiple of {}",
                  describe(lane), bytes, at(group), TensorMap::kChunkBytes);
    }
    const Place start =
        bytes == 0 ? Place{} : place_at(far, group, index, lane, TensorMap::kChunkBytes);
    Transfer transfer(pointer_to(start), static_cast<int>(std::min<uint32_t>(bytes, 1U << 30)));
    if (copy.reduction) transfer.arithmetic = {*copy.reduction, copy.type, false};
    return transfer;
  }

  const TensorMap map =
      read_tensor_map(place_at({.offset = far.offset}, group, index, lane, TensorMap::kAlignment),
                      source(group, index)[lane] + far.offset,
                      actor_of(group, lane).through(Agent::map_reader, completion));
  if (const auto feature = map.find_unsupported())
    throw Unsupported(describe(lane) + at(group), *feature);
  TensorMap::Corner corner{};
  for (int i = 0; i < copy.dimensions; ++i) {
    corner[i] = static_cast<int32_t>(
        defined_source(group, StartBulkCopy::first_coordinate + i, lane, "a coordinate"));
  }
  if (const auto misuse = find_misuse(copy, map, corner))
    throw Fault(FindingKind::crash, "{} starts a tensor copy{}, but {}", describe(lane), at(group),
                *misuse);
  const Region tensor =
      find_region({.space = Space::global, .access = far.access}, group, map.address, lane);
  Transfer transfer({tensor.buffer, static_cast<int64_t>(map.address - tensor.start)}, map, corner);
  if (copy.reduction) transfer.arithmetic = arithmetic_of(*copy.reduction, map);
  return transfer;
}

std::vector<std::optional<int>> Warp::targets_of(const StartBulkCopy& copy, const Group& group,
                                                 int lane) {
  if (!copy.multicasts) return {std::nullopt};
  const auto mask =
      static_cast<uint16_t>(defined_source(group, StartBulkCopy::blocks, lane, "a mask of blocks"));
  std::vector<std::optional<int>> ranks;
  for (const int rank : EachBit{mask}) ranks.emplace_back(rank);
  return ranks;
}

void Warp::require_same_block(const Place& data, const Place& barrier, const Group& group,
                              int lane) const {
  if (data.block == barrier.block && data.buffer->space() == Space::shared) return;
  throw Fault(
      FindingKind::crash,
      "{} starts a copy{} whose destination and mbarrier are not in one block's shared memory",
      describe(lane), at(group));
}

void Warp::load_in_bulk(const StartBulkCopy& copy, const Group& group, int lane,
                        std::optional<int> rank) {
  const Place counter =
      place_at(*copy.barrier, group, StartBulkCopy::barrier_address, lane, Mbarrier::kBytes, rank);
  Mbarrier& barrier = *find_mbarrier(counter, group, lane);
  const Mbarrier::Party party = party_of(group, sim::lane_bit(lane));
  barrier.check_ready(party);
  const sim::Actor actor = actor_of(group, lane).through(Agent::bulk_copy, barrier.completion());

  // A wait for its group tells that it has read its tensor map, and nothing more.
  const sim::Completion::Id map_read = block_.order.start_work(barrier.completion());
  block_.bulk_reads.add(actor.thread, block_.bulk_groups[actor.thread], map_read);
  Transfer transfer = plan_transfer(copy, group, lane, map_read);
  const Place tile =
      place_at(copy.to, group, StartBulkCopy::to_address, lane, alignment_of_tile(copy), rank);
  require_same_block(tile, counter, group, lane);
  if (tile.block != &block_)
    tile.block->visitors.admit(Access::write, *tile.buffer, tile.offset, actor);
  transfer.read_source(actor);
  transfer.write_tile(pointer_to(tile), actor);
  barrier.complete(party, transfer.bytes());
  grid_.steps += transfer.bytes() / kBytesInStep;
}

void Warp::store_in_bulk(const StartBulkCopy& copy, const Group& group, int lane) {
  const sim::Actor actor = actor_of(group, lane);
  const sim::Completion::Id read = block_.order.start_work();
  const sim::Completion::Id written = block_.order.start_work();
  block_.bulk_reads.add(actor.thread, block_.bulk_groups[actor.thread], read);
  block_.bulk_writes.add(actor.thread, block_.bulk_groups[actor.thread], written);
  Transfer transfer = plan_transfer(copy, group, lane, read);
  const Place tile =
      place_at(copy.from, group, StartBulkCopy::from_address, lane, alignment_of_tile(copy));
  transfer.read_tile(pointer_to(tile), actor.through(Agent::bulk_copy, read));
  transfer.write_destination(actor.through(Agent::bulk_copy, written));
  grid_.steps += transfer.bytes() / kBytesInStep;
}

bool Warp::step(const StartBulkCopy& copy, const Op& /*op*/, Group& group, Lanes lanes) {
  if (!copy.barrier) {
    for (const int lane : EachBit{lanes}) store_in_bulk(copy, group, lane);
    return true;
  }
  for (const int lane : EachBit{lanes}) {
    for (const std::optional<int> rank : targets_of(copy, group, lane)) {
      const Place counter = place_at(*copy.barrier, group, StartBulkCopy::barrier_address, lane,
                                     Mbarrier::kBytes, rank);
      if (find_mbarrier(counter, group, lane) == nullptr) return stall(group);
    }
  }
  for (const int lane : EachBit{lanes}) {
    for (const std::optional<int> rank : targets_of(copy, group, lane))
      load_in_bulk(copy, group, lane, rank);
  }
  ++grid_.signals;
  return true;
}

bool Warp::step(const AwaitBulkCopies& wait, const Op& /*op*/, Group& /*group*/, Lanes lanes) {
  for (const int lane : EachBit{lanes}) {
    const int thread = thread_of(lane);
    int64_t& groups = block_.bulk_groups[thread];
    if (!wait.pending) {
      ++groups;
      continue;
    }
    block_.bulk_reads.await(block_.order, thread, groups - *wait.pending);
    if (!wait.only_reads) block_.bulk_writes.await(block_.order, thread, groups - *wait.pending);
  }
  return true;
}

bool Warp::step(const StartStore& store, const Op& op, Group& group, Lanes lanes) {
  for (const int lane : EachBit{lanes}) {
    if (find_mbarrier(place_at(store.barrier, group, 1, lane, Mbarrier::kBytes), group, lane) ==
        nullptr)
      return stall(group);
  }
  const int bytes = store.to.width();
  const int element_bytes = store.to.type.bytes();
  for (const int lane : EachBit{lanes}) {
    const Place counter = place_at(store.barrier, group, 1, lane, Mbarrier::kBytes);
    const Place to = place_at(store.to, group, 0, lane, bytes);
    require_same_block(to, counter, group, lane);
    Mbarrier& barrier = *find_mbarrier(counter, group, lane);
    const Mbarrier::Party party = party_of(group, sim::lane_bit(lane));
    barrier.check_ready(party);
    sim::Payload payload;
    payload.reset(bytes);
    for (int at = 0; at < bytes; at += element_bytes) {
      const size_t index = 2 + at / element_bytes;
      const Cell value = source(group, index)[lane];
      std::memcpy(&payload.bytes[at], &value, element_bytes);
      if (const Undefined doubt = undefined(group, op.sources[index], lane)) {
        payload.taints.resize(bytes);
        std::fill_n(&payload.taints[at], element_bytes, doubt.taint);
      }
    }
    const sim::Actor actor =
        actor_of(group, lane).through(Agent::async_store, barrier.completion());
    if (to.block != &block_) to.block->visitors.admit(Access::write, *to.buffer, to.offset, actor);
    if (store.reduction) {
      reduce_range(*to.buffer, to.offset, bytes, actor, payload, 0,
                   {*store.reduction, store.to.type});
    } else {
      to.buffer->write_range(to.offset, bytes, actor, payload, 0);
    }
    barrier.complete(party, bytes);
  }
  ++grid_.signals;
  return true;
}

bool Warp::step(const AcquireTensorMap& fence, const Op& op, Group& group, Lanes lanes) {
  require_defined(group, op.sources[0], lanes, "the address of a tensor map");
  std::map<uint64_t, Lanes> maps;
  for (const int lane : EachBit{lanes})
    maps[source(group, 0)[lane] + fence.offset] |= sim::lane_bit(lane);
  for (const auto& [address, own] : maps) block_.order.acquire_map(index_, own, address);
  return true;
}

// It reads and writes the whole map, as far as other threads can tell.
bool Warp::step(const ChangeTensorMap& change, const Op& /*op*/, Group& group, Lanes lanes) {
  constexpr int kWordBytes = 8;
  for (const int lane : EachBit{lanes}) {
    const auto [buffer, start, owner] = place_at(change.map, group, 0, lane, TensorMap::kAlignment);
    const Cell value = defined_source(group, 1, lane, "a field of a tensor map");
    const sim::Actor actor = actor_of(group, lane);
    for (int at = 0; at < TensorMap::kBytes; at += kWordBytes) {
      buffer->touch(Access::read, start + at, kWordBytes, actor);
      sim::Stored stored{buffer->get(start + at, kWordBytes)};
      Undefined doubt = buffer->undefined_at(start + at, kWordBytes, actor);
      if (change.offset / kWordBytes == at / kWordBytes) {
        const int shift = change.offset % kWordBytes * 8;
        const Cell field = sim::byte_mask(change.bytes) << shift;
        stored.bits = (stored.bits & ~field) | ((value << shift) & field);
        doubt.bits &= ~field;
      }
      buffer->touch(Access::write, start + at, kWordBytes, actor, doubt ? nullptr : &stored);
      buffer->put(start + at, kWordBytes, stored.bits, doubt);
    }
  }
  return true;
}

}  // namespace assay::ptx
