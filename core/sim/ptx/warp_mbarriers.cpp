// One round of bulk copies into shared memory, for which a whole block waits. Any other use of an
// mbarrier is undecided.

#include "core/sim/ptx/warp.h"

namespace assay::ptx {
namespace {

constexpr int kBulkWordBytes = 4;
constexpr int kBulkAlignment = 16;

void land(Mbarrier& barrier) {
  for (auto [to, from, bits, undefined, thread, site] : std::exchange(barrier.words, {})) {
    if (!to.buffer->is_unwritten(to.offset, kBulkWordBytes) ||
        from.buffer->get(from.offset, kBulkWordBytes) != bits)
      undefined = Undefined::wholly(
          sim::Taint::of(sim::Taint::disturbed_copy, thread, site, to.offset, to.buffer->id()));
    to.buffer->put(to.offset, kBulkWordBytes, bits, undefined);
  }
}

}  // namespace

sim::AsyncCopies::End Warp::aligned_end(const Reach& reach, const Group& group, size_t index,
                                        int lane, int alignment) {
  require_defined(group, group.op().sources[index], sim::lane_bit(lane), "an address");
  uint64_t address = source(group, index)[lane] + reach.offset;
  if (reach.space == Space::shared) address = to_generic(address);
  const Region region = find_region(reach, group, address, lane);
  const auto offset = static_cast<int64_t>(address - region.start);
  if (address % alignment != 0) {
    region.buffer->fail_alignment(reach.access, offset, alignment,
                                  block_.order.actor(thread_of(lane), group.site()));
  }
  return {region.buffer, offset};
}

Mbarrier& Warp::mbarrier_at(const Reach& reach, const Group& group, int lane) {
  const auto [buffer, offset] = aligned_end(reach, group, 0, lane, sizeof(uint64_t));
  buffer->touch(reach.access, offset, sizeof(uint64_t),
                block_.order.actor(thread_of(lane), group.site()));
  const auto [found, is_new] = block_.mbarriers.try_emplace({buffer, offset});
  if (is_new != (reach.access == Access::write)) {
    throw Unsupported(describe(lane) + at(group), is_new ? "an mbarrier that was not initialised"
                                                         : "an mbarrier that is initialised again");
  }
  if (reach.access == Access::atomic && found->second.is_complete())
    throw Unsupported(describe(lane) + at(group), "the second phase of an mbarrier");
  return found->second;
}

bool Warp::step(const UseMbarrier& use, const Op& op, Group& group, Lanes lanes) {
  require_defined(group, op.sources[1], lanes, "an mbarrier's count");
  Row results{};
  for (const int lane : EachBit{lanes}) {
    Mbarrier& barrier = mbarrier_at(use.barrier, group, lane);
    const auto count = static_cast<uint32_t>(source(group, 1)[lane]);
    if (use.kind == UseMbarrier::init) {
      barrier.arrivals_left = count;
    } else if (use.kind == UseMbarrier::arrive && barrier.arrivals_left > 0) {
      --barrier.arrivals_left;
      barrier.bytes_left += count;
      block_.order.arrive(index_, sim::lane_bit(lane), barrier.view);
      ++grid_.signals;
    } else if (use.kind == UseMbarrier::test && count == 0) {
      results.set(lane, test(barrier, group, lane) ? 1 : 0);
    } else {
      throw Unsupported(describe(lane) + at(group), "the second phase of an mbarrier");
    }
  }
  if (!op.results.empty()) assign(group.place(op.results[0]), results, lanes);
  return true;
}

bool Warp::test(Mbarrier& barrier, const Group& group, int lane) {
  constexpr int64_t kMostDelays = int64_t{1} << 18;
  barrier.waiting.set(thread_of(lane));
  if (barrier.is_complete() &&
      std::cmp_equal(barrier.waiting.count(), grid_.launch.block.count())) {
    land(barrier);
    block_.order.take(thread_of(lane), barrier.view);
    return true;
  }
  polled_ |= sim::lane_bit(lane);
  if (!barrier.is_complete()) return false;
  ++grid_.signals;
  if (++barrier.delays > kMostDelays)
    throw Unsupported(describe(lane) + at(group), "an mbarrier for which part of a block waits");
  return false;
}

bool Warp::step(const StartBulkCopy& copy, const Op& op, Group& group, Lanes lanes) {
  require_defined(group, op.sources[3], lanes, "the size of a copy");
  for (const int lane : EachBit{lanes}) {
    Mbarrier& barrier = mbarrier_at(copy.barrier, group, lane);
    const sim::Actor actor = block_.order.actor(thread_of(lane), group.site());
    auto to = aligned_end(copy.to, group, 1, lane, kBulkAlignment);
    auto from = aligned_end(copy.from, group, 2, lane, kBulkAlignment);
    const auto bytes = static_cast<uint32_t>(source(group, 3)[lane]);
    if (bytes % kBulkAlignment != 0) {
      throw sim::Fault(FindingKind::misaligned,
                       "{} starts a bulk copy of {} bytes{}, which is not a multiple of {}",
                       describe(lane), bytes, at(group), kBulkAlignment);
    }
    for (const int64_t end = to.offset + bytes; to.offset < end;
         to.offset += kBulkWordBytes, from.offset += kBulkWordBytes) {
      from.buffer->touch(Access::read, from.offset, kBulkWordBytes, actor);
      from.buffer->note_noncoherent_read(from.offset, kBulkWordBytes, actor);
      to.buffer->touch(Access::write, to.offset, kBulkWordBytes, actor);
      if (!to.buffer->is_unwritten(to.offset, kBulkWordBytes))
        throw Unsupported(describe(lane) + at(group), "a bulk copy over memory that is in use");
      barrier.words.push_back({to, from,
                               static_cast<uint32_t>(from.buffer->get(from.offset, kBulkWordBytes)),
                               from.buffer->undefined_at(from.offset, kBulkWordBytes, actor),
                               actor.thread, actor.site});
    }
    barrier.bytes_left -= bytes;
    block_.order.arrive(index_, sim::lane_bit(lane), barrier.view);
    ++grid_.signals;
  }
  return true;
}

}  // namespace assay::ptx
