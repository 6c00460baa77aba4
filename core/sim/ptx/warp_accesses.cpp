// A warp's loads, stores, atomics and fences.

#include "core/ptx/syntax.h"
#include "core/sim/fault.h"
#include "core/sim/memory_warps.h"
#include "core/sim/ptx/warp.h"

namespace assay::ptx {
namespace {

using sim::Actor;
using sim::WarpAccess;
using sim::WarpAddresses;

/// One element of one thread's access.
struct Accessed {
  ShadowBuffer& buffer;
  uint64_t address;
  /// As it is checked, and where it is kept: those differ for local memory.
  int64_t offset;
  int64_t kept_at;
  const Actor& actor;
  /// In the vector.
  int index;

  /// Nothing in shared memory is seen from another cluster.
  Scope narrowed(Scope scope) const {
    return buffer.space() == Space::shared ? std::min(scope, Scope::cluster) : scope;
  }
  /// What names it as a flag. Each block has its own address for a place in shared memory.
  uint64_t flag() const {
    return buffer.space() == Space::shared ? ~(uint64_t{buffer.id()} << 32 | offset) : address;
  }
};

/// An atomic with the scope of a cluster is atomic for the other blocks, if it has any.
Access access_in(const Grid& grid, const Reach& reach) {
  if (grid.narrowed(reach.scope) != Scope::cluster || !is_atomic(reach.access)) return reach.access;
  return is_write(reach.access) ? Access::atomic : Access::atomic_read;
}

/// A generic address may lead where the instruction cannot go.
void require_atomic_space(const Atomic& atomic, const Accessed& at) {
  const Space space = at.buffer.space();
  if (space != Space::local && (space != Space::shared || atomic.elements == 1)) return;
  throw sim::Fault(FindingKind::crash, "{} atomically updates {}{}, but {}",
                   at.actor.order->describe(at.actor.thread), at.buffer.describe(at.offset),
                   at.actor.order->timeline().at(at.actor.site),
                   space == Space::local ? "local memory has no atomics"
                                         : "only global memory has atomics on vectors");
}

/// For a value of at most 32 bits that has been loaded into a wider register.
void extend(Row& row, Type type, Lanes lanes) {
  const int unused = 32 - type.bits;
  const uint32_t sign = type.is_signed() ? ~0U : 0;
  Row extended;
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const int32_t as_signed = static_cast<int32_t>(row.low[lane] << unused) >> unused;
    extended.low[lane] = row.low[lane] | (as_signed & sign);
    extended.high[lane] = (as_signed >> 31) & sign;
  }
  sim::blend(row.low, extended.low, lanes);
  sim::blend(row.high, extended.high, lanes);
}

}  // namespace

template <class Each>
void Warp::for_each_element(const Reach& reach, const Group& group, Lanes lanes, Each each) {
  const Op& op = group.op();
  require_defined(group, op.sources[0], lanes, "an address");
  const Row& addresses = source(group, 0);
  const bool is_near = reach.space && reach.space != Space::global;
  const int bytes = reach.type.bytes();
  const int elements = reach.elements;
  const uint64_t width = reach.width();
  const uint64_t displacement = reach.offset;
  Actor actor = block_.order.actor(thread_of(0), group.site());
  Region region;
  uint64_t size = 0;
  int64_t copy_bytes = 0;
  for (const int lane : EachBit{lanes}) {
    const uint64_t own = addresses[lane] + displacement;
    const uint64_t address = is_near ? to_generic(own) : own;
    actor.thread = thread_of(lane);
    if (address - region.start >= size) {
      region = region_for(reach, group, address, lane);
      size = region.buffer ? region.buffer->size() : 0;
      const bool is_local = region.buffer && region.buffer->space() == Space::local;
      copy_bytes = is_local ? region.buffer->copy_bytes() : 0;
      actor.agent = region.peer != nullptr ? sim::Agent::peer : sim::Agent::thread;
    }
    const uint64_t first = address - region.start;
    const bool is_sound = first < size && size - first >= width && (address & (width - 1)) == 0;
    const auto [begin, end] =
        is_sound ? std::pair(0, elements) : salvage(reach, group, region, address, actor);
    if (region.peer != nullptr && begin < end)
      region.peer->visitors.admit(reach.access, *region.buffer, static_cast<int64_t>(first), actor);
    for (int index = begin; index < end; ++index) {
      const int64_t offset = static_cast<int64_t>(first) + int64_t{index} * bytes;
      each(Accessed{*region.buffer, region.start + offset, offset,
                    offset + actor.thread * copy_bytes, actor, index});
    }
  }
}

std::pair<int, int> Warp::salvage(const Reach& reach, const Group& group, const Region& region,
                                  uint64_t address, const Actor& actor) {
  const auto report = [&](FindingKind kind, const auto& fail) {
    grid_.machine.review.faults.report(kind, actor.site, actor.site, fail);
  };
  if (region.buffer == nullptr) {
    report(FindingKind::out_of_bounds, [&] { fail_wild(reach, group, address, actor.lane()); });
    return {};
  }
  const ShadowBuffer& buffer = *region.buffer;
  const auto first = static_cast<int64_t>(address - region.start);
  const int64_t bytes = reach.type.bytes();
  if (address % (bytes * reach.elements) != 0) {
    report(FindingKind::misaligned,
           [&] { buffer.fail_alignment(reach.access, first, bytes * reach.elements, actor); });
    return {};
  }
  int within = 0;
  while (buffer.is_within(first + within * bytes, bytes)) ++within;
  report(FindingKind::out_of_bounds,
         [&] { buffer.fail_bounds(reach.access, first + within * bytes, actor); });
  return {0, within};
}

void Warp::fail_wild(const Reach& reach, const Group& group, uint64_t address, int lane) const {
  std::string_view where = "an address far from any buffer";
  if (address >> kNearBits == 0) {
    where = "through a null pointer";
  } else if (space_of(address) == Space::shared && is_of_peer(address)) {
    where = reach.space && !reach.may_reach_peers
                ? "another block's shared memory, with an instruction for its own"
                : "the shared memory of a block that its cluster does not have";
  } else if (grid_.machine.on_reach && address < sim::kLowestFarAddress &&
             space_of(address) == Space::global) {
    where = "host memory that is neither pinned nor managed";
  }
  throw sim::Fault(FindingKind::out_of_bounds, sim::Halt::illegal_address, "{} {} {}{}",
                   describe(lane), is_write(reach.access) ? "writes" : "reads", where, at(group));
}

Region Warp::find_region(const Reach& reach, const Group& group, uint64_t address, int lane) {
  const Region region = region_for(reach, group, address, lane);
  if (region.buffer == nullptr) fail_wild(reach, group, address, lane);
  return region;
}

Place Warp::place_at(const Reach& reach, const Group& group, size_t index, int lane, int alignment,
                     std::optional<int> rank) {
  uint64_t address = defined_source(group, index, lane, "an address") + reach.offset;
  if (reach.space == Space::shared) address = to_generic(address);
  if (rank) address = in_peer(address, *rank);
  const Region region = find_region(reach, group, address, lane);
  const auto offset = static_cast<int64_t>(address - region.start);
  if (address % alignment != 0)
    region.buffer->fail_alignment(reach.access, offset, alignment, actor_of(group, lane));
  return {region.buffer, offset, region.peer != nullptr ? region.peer : &block_};
}

Region Warp::region_for(const Reach& reach, const Group& group, uint64_t address, int lane) {
  if (reach.space && reach.space != space_of(address)) return {};
  if (space_of(address) == Space::shared && is_of_peer(address)) {
    const std::vector<BlockState*>& blocks = block_.cluster.blocks;
    if ((reach.space && !reach.may_reach_peers) || peer_of(address) >= std::ssize(blocks))
      return {};
    BlockState* owner = blocks[peer_of(address)];
    Region region = owner->memory.region_at(in_own_block(address));
    if (region.buffer == nullptr) return {};
    region.start += address - in_own_block(address);
    if (owner != &block_) region.peer = owner;
    return region;
  }
  const Region region = block_.memory.region_at(address);
  if (region.buffer == nullptr) return {};
  // ptxas splits an ld.const that its variable is not aligned for. Any other such access faults
  // or not as the stack frame or the constant bank happens to be laid out.
  const int width = reach.width();
  if (width > region.alignment && address % width == 0 && reach.space != Space::constant) {
    throw Unsupported(
        describe(lane) + at(group),
        fmt::format(
            "a {0}-byte access to {1}, as only an alignment of {2} is declared and a GPU may "
            "fault on it; declare the array with __align__({0})",
            width, region.buffer->name(), region.alignment));
  }
  if (block_.awaited && region.buffer->space() == Space::shared)
    check_not_past_barrier(group.op(), group, lane);
  return region;
}

template <class Attempt>
bool Warp::try_at_once(const Reach& reach, const Op& op, const Group& group, Lanes lanes,
                       Attempt attempt) {
  const WarpRegisters::Slot& addresses = registers_->slots()[group.place(op.sources[0])];
  if ((addresses.undefined & lanes) != 0) return false;
  const int lane = sim::first_lane(lanes);
  const uint32_t low = addresses.row->low[lane];
  const bool is_near = reach.space.value_or(Space::global) != Space::global;
  const uint64_t address =
      is_near ? to_generic(low + reach.offset) : (*addresses.row)[lane] + reach.offset;
  Habit& habit = grid_.habits[reach.number];
  if (address - habit.start >= habit.size || habit.memory != &block_.memory) {
    const Region region = region_for(reach, group, address, lane);
    if (region.buffer == nullptr || region.peer != nullptr || reach.width() > region.alignment)
      return false;
    habit.memory = &block_.memory;
    habit.buffer = region.buffer;
    habit.start = region.start;
    habit.size = region.buffer->size();
  } else if (block_.awaited && habit.buffer->space() == Space::shared) {
    check_not_past_barrier(op, group, lane);
  }
  return attempt(
      *habit.buffer,
      {*addresses.row, !is_near, lanes, reach.width(), static_cast<uint32_t>(reach.offset),
       static_cast<int64_t>(address - habit.start - low)},
      block_.order.actor(thread_of(0), group.frame->first_site + op.site), habit.places);
}

Lanes Warp::undefined_among(const Group& group, std::span<const Ref> refs) const {
  Lanes doubtful = 0;
  for (const Ref ref : refs) doubtful |= registers_->undefined_lanes(group.place(ref));
  return doubtful;
}

template <size_t Most>
bool Warp::try_load_at_once(const Load& load, const Op& op, const Group& group, Lanes lanes) {
  WarpRegisters::Slot* own = registers_->slots() + group.frame->first_register;
  const std::span results(op.results.data(), Most == 1 ? 1 : op.results.size());
  std::array<Row*, Most> rows;
  for (size_t i = 0; i < results.size(); ++i) rows[i] = own[results[i]].row;
  const auto attempt = [&](ShadowBuffer& buffer, const WarpAddresses& addresses, const Actor& actor,
                           WarpAccess& places) {
    return !(load.is_noncoherent && buffer.has_changed_in_launch()) &&
           buffer.try_load(addresses, actor, places, {rows.data(), results.size()});
  };
  if (load.access != Access::read || !try_at_once(load, op, group, lanes, attempt)) return false;
  for (const Ref result : results) {
    own[result].undefined &= ~lanes;
    const int bits = group.frame->routine->registers[result];
    if (bits > load.type.bits && (bits > 32 || load.type.is_signed()))
      extend(*own[result].row, load.type, lanes);
  }
  return true;
}

bool Warp::step(const Load& load, const Op& op, Group& group, Lanes lanes) {
  const bool is_done =
      load.elements == 1
          ? sim::vectorized([&] { return try_load_at_once<1>(load, op, group, lanes); })
          : sim::vectorized([&] { return try_load_at_once<8>(load, op, group, lanes); });
  if (!is_done) load_lane_by_lane(load, group, lanes);
  return true;
}

void Warp::load_lane_by_lane(const Load& load, const Group& group, Lanes lanes) {
  Fetched fetched;
  auto& values = fetched.values;
  // An element that is passed over after a fault reads as 0.
  std::fill_n(values.begin(), load.elements, Row{});
  for_each_element(load, group, lanes, [&, bytes = load.type.bytes()](const Accessed& at) {
    at.buffer.touch(access_in(grid_, load), at.offset, bytes, at.actor);
    if (load.is_noncoherent) at.buffer.note_noncoherent_read(at.offset, bytes, at.actor);
    values[at.index].set(at.actor.lane(), at.buffer.get(at.kept_at, bytes));
    if (const Undefined doubt = at.buffer.undefined_at(at.kept_at, bytes, at.actor))
      fetched.doubts.emplace_back(at.index, at.actor.lane(), doubt);
    if (load.acquires) block_.order.acquire(at.actor.thread, at.flag(), at.narrowed(load.scope));
  });
  deliver(load, fetched, group, lanes);
}

void Warp::deliver(const Reach& reach, Fetched& fetched, const Group& group, Lanes lanes) {
  const Type type = reach.type;
  const std::vector<Ref>& results = group.op().results;
  for (size_t i = 0; i < results.size(); ++i) {
    Row& values = fetched.values[i];
    for (const int lane : EachBit{type.is_signed() ? lanes : 0})
      values.set(lane, type.extend(values[lane]));
    assign(group.place(results[i]), values, lanes);
  }
  for (const auto& [index, lane, doubt] : fetched.doubts)
    registers_->set_undefined(group.place(results[index]), lane,
                              {type.extend(doubt.bits), doubt.taint});
  if (reach.is_poll) note_poll(group.op(), lanes);
}

// Those who wait at a barrier that is made of atomics must see it open before anyone arrives at it
// again. Or else they would acquire that arrival too, and be ordered after it by luck.
bool Warp::lets_others_listen(Group group, Lanes lanes) {
  if ((listened_ & lanes) == 0) return false;
  listened_ &= ~lanes;
  block_.gives_way = grid_.has_waiting_clusters;
  group.state = Group::yielded;
  add(group);
  return true;
}

template <size_t Most>
bool Warp::try_store_at_once(const Store& store, const Op& op, const Group& group, Lanes lanes) {
  const size_t count = Most == 1 ? 1 : store.elements;
  std::array<const Row*, Most> values;
  for (size_t i = 0; i < count; ++i) {
    const WarpRegisters::Slot& slot = registers_->slots()[group.place(op.sources[1 + i])];
    if ((slot.undefined & lanes) != 0) return false;
    values[i] = slot.row;
  }
  const auto attempt = [&](ShadowBuffer& buffer, const WarpAddresses& addresses, const Actor& actor,
                           WarpAccess& places) {
    return buffer.try_store(addresses, actor, places, {values.data(), count});
  };
  return store.access == Access::write && try_at_once(store, op, group, lanes, attempt);
}

bool Warp::step(const Store& store, const Op& op, Group& group, Lanes lanes) {
  if (store.access != Access::write && lets_others_listen(group, lanes)) return false;
  if (store.is_fenced && store.access != Access::write)
    block_.order.fence(index_, lanes, store.scope);
  const bool is_done =
      store.elements == 1
          ? sim::vectorized([&] { return try_store_at_once<1>(store, op, group, lanes); })
          : sim::vectorized([&] { return try_store_at_once<8>(store, op, group, lanes); });
  if (!is_done) store_lane_by_lane(store, group, lanes);
  return true;
}

void Warp::store_lane_by_lane(const Store& store, const Group& group, Lanes lanes) {
  const Op& op = group.op();
  const int bytes = store.type.bytes();
  // ptxas waits for a product before it keeps an accumulator in local memory.
  for (const Ref ref : std::span(op.sources).subspan(1)) {
    if (store.space == Space::local) registers_->release(group.place(ref));
  }
  const Lanes doubtful = undefined_among(group, std::span(op.sources).subspan(1));
  for_each_element(store, group, lanes, [&](const Accessed& at) {
    const int lane = at.actor.lane();
    sim::Stored stored{source(group, 1 + at.index)[lane], store.is_rounded};
    const Undefined doubt = sim::has_lane(doubtful, lane)
                                ? undefined(group, op.sources[1 + at.index], lane)
                                : Undefined{};
    at.buffer.touch(access_in(grid_, store), at.offset, bytes, at.actor,
                    doubt || store.access != Access::write ? nullptr : &stored);
    if (store.access != Access::write) {
      grid_.signals +=
          at.buffer.get(at.kept_at, bytes) != (stored.bits & store.type.mask()) ? 1 : 0;
      block_.order.release(at.actor.thread, at.flag(), at.narrowed(store.scope), false);
    }
    at.buffer.put(at.kept_at, bytes, stored.bits, doubt);
  });
}

bool Warp::try_update_at_once(const Atomic& atomic, const Group& group, Lanes lanes) {
  // So that one block cannot take all the memory there is.
  constexpr size_t kMostUpdates = size_t{1} << 21;
  if (atomic.elements > 1 || !block_.order.has_nothing_to_pass() ||
      (undefined_among(group, group.op().sources) & lanes) != 0)
    return false;
  const ShadowBuffer* target = nullptr;
  std::byte* start = nullptr;
  const auto attempt = [&](ShadowBuffer& buffer, const WarpAddresses& addresses, const Actor& actor,
                           WarpAccess& places) {
    // A fork cannot tell what an atomic gives.
    if (buffer.is_fork() && atomic.acquires) return false;
    target = &buffer;
    start = buffer.try_update(atomic.access, addresses, actor, places);
    return start != nullptr;
  };
  if (!sim::vectorized([&] { return try_at_once(atomic, group.op(), group, lanes, attempt); }))
    return false;
  const WarpAccess& places = grid_.habits[atomic.number].places;
  const Row& given = source(group, 1);
  const Row& stored = source(group, atomic.kind == Atomic::compare ? 2 : 1);
  const auto update_by = [&](int lane) {
    return Update{&atomic, start + places.offset(lane), given[lane], stored[lane]};
  };
  Row results{};
  if (target->is_fork()) {
    for (const int lane : EachBit{lanes}) grid_.updates.push_back(update_by(lane));
    if (grid_.updates.size() > kMostUpdates) throw sim::NeedsOrder();
  } else {
    int changes = 0;
    for (const int lane : EachBit{lanes}) {
      const auto [old, value] = update_by(lane).apply(target->space());
      changes += value != old ? 1 : 0;
      if (atomic.acquires) results.set(lane, atomic.type.extend(old));
    }
    grid_.signals += changes;
  }
  for (const Ref result : group.op().results) assign(group.place(result), results, lanes);
  if (atomic.is_poll) note_poll(group.op(), lanes);
  return true;
}

bool Warp::step(const Atomic& atomic, const Op& op, Group& group, Lanes lanes) {
  if (&op != last_poll_ && lets_others_listen(group, lanes)) return false;
  if (try_update_at_once(atomic, group, lanes)) return true;
  const int bytes = atomic.type.bytes();
  Fetched fetched;
  std::fill_n(fetched.values.begin(), atomic.elements, Row{});
  for_each_element(atomic, group, lanes, [&](const Accessed& at) {
    const int lane = at.actor.lane();
    require_atomic_space(atomic, at);
    Actor actor = at.actor;
    actor.observes = atomic.is_poll || (atomic.acquires && block_.order.has_fenced(actor.thread));
    at.buffer.touch(access_in(grid_, atomic), at.offset, bytes, actor);
    const Cell old = at.buffer.get(at.kept_at, bytes);
    const Undefined old_doubt = at.buffer.undefined_at(at.kept_at, bytes, at.actor);
    const size_t given = 1 + at.index;
    const size_t stored = atomic.kind == Atomic::compare ? given + 1 : given;
    const auto updated = [&](Cell from) {
      return atomic.update(from, source(group, given)[lane], source(group, stored)[lane],
                           at.buffer.space());
    };
    const Cell value = updated(old);
    Undefined doubt = undefined(group, op.sources[stored], lane);
    if (!doubt) doubt = undefined(group, op.sources[given], lane);
    if (atomic.kind == Atomic::bitwise && !doubt) {
      doubt = {value ^ updated(old ^ old_doubt.bits), old_doubt.taint};
    } else if (atomic.kind != Atomic::exchange) {
      doubt = Undefined::wholly((old_doubt ? old_doubt : doubt).taint);
    }
    at.buffer.put(at.kept_at, bytes, value, doubt);
    grid_.signals += (value & atomic.type.mask()) != old ? 1 : 0;

    block_.order.release(at.actor.thread, at.flag(), at.narrowed(atomic.scope), true);
    if (atomic.acquires)
      block_.order.acquire(at.actor.thread, at.flag(), at.narrowed(atomic.scope));
    fetched.values[at.index].set(lane, old);
    if (old_doubt && !op.results.empty()) fetched.doubts.emplace_back(at.index, lane, old_doubt);
  });
  deliver(atomic, fetched, group, lanes);
  return true;
}

bool Warp::step(const StartCopy& copy, const Op& op, Group& group, Lanes lanes) {
  require_defined(group, op.sources[0], lanes, "an address");
  require_defined(group, op.sources[2], lanes, "the size of a copy");
  const auto end_at = [&](const Reach& reach, uint64_t address, int lane) {
    const Region region = find_region(reach, group, address, lane);
    return sim::AsyncCopies::End{region.buffer, static_cast<int64_t>(address - region.start)};
  };
  for (const int lane : EachBit{lanes}) {
    const auto read_bytes = static_cast<uint32_t>(source(group, 2)[lane]);
    if (std::cmp_greater(read_bytes, copy.bytes))
      throw sim::Fault(FindingKind::out_of_bounds, "{} reads {} bytes for a copy of {}{}",
                       describe(lane), read_bytes, copy.bytes, at(group));
    sim::AsyncCopies::End from;
    if (read_bytes > 0) {
      require_defined(group, op.sources[1], sim::lane_bit(lane), "an address");
      from = end_at({.space = Space::global}, source(group, 1)[lane] + copy.offsets[1], lane);
    }
    const sim::AsyncCopies::End to =
        end_at({.space = Space::shared, .access = Access::write},
               to_generic(source(group, 0)[lane] + copy.offsets[0]), lane);
    block_.copies.start(block_.order.actor(thread_of(lane), group.site()), to, from, copy.bytes,
                        static_cast<int>(read_bytes));
  }
  return true;
}

bool Warp::step(const AwaitCopies& wait, const Op& /*op*/, Group& /*group*/, Lanes lanes) {
  for (const int lane : EachBit{lanes}) {
    if (wait.pending) {
      const int thread = thread_of(lane);
      block_.copies.await(block_.order.actor(thread), *wait.pending);
      block_.tracked_copies.await(block_.order, thread,
                                  block_.copies.groups_of(thread) - *wait.pending);
    } else {
      block_.copies.commit(thread_of(lane));
    }
  }
  return true;
}

bool Warp::step(const Fence& fence, const Op& /*op*/, Group& /*group*/, Lanes lanes) {
  block_.order.fence(index_, lanes, fence.scope);
  return true;
}

bool Warp::step(const FenceProxy& fence, const Op& /*op*/, Group& /*group*/, Lanes lanes) {
  block_.order.fence_proxy(index_, lanes, fence.proxy);
  return true;
}

}  // namespace assay::ptx
