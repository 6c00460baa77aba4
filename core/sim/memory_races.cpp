// What a ShadowBuffer makes of the races that it finds.

#include "core/sim/fault.h"
#include "core/sim/memory.h"

namespace assay::sim {
namespace {

std::string_view why_unordered(const Race& race) {
  if (race.reason == Race::noncoherent)
    return "which a load through the read-only cache (__ldg, const __restrict__) need not see";
  if (race.reason == Race::unfenced) {
    return race.later.agent == Agent::map_reader
               ? "with no release and acquire by fence.proxy.tensormap between them"
               : "with no fence.proxy.async between them";
  }
  if (race.reason == Race::unawaited) {
    return race.earlier.agent == Agent::product ? "and no wait for that wgmma comes between them"
                                                : "and no wait for that copy comes between them";
  }
  if (race.earlier.block == race.later.block) return "with no barrier between them";
  return race.owner ? "with no barrier of the cluster and no mbarrier between them"
                    : "and nothing orders two blocks";
}

}  // namespace

void ShadowBuffer::record(Access access, int64_t cell, int64_t offset, const Actor& actor,
                          const Stored* stored) {
  const int64_t at = cell << shift_;
  const bool keeps_value = stored != nullptr && is_defined(at, layout_.grain) &&
                           get(at, layout_.grain) == grain_in(*stored, offset, cell);
  const auto conflict = races_.record(access, cell, actor, keeps_value);
  if (!conflict) return;
  const Race race{id_, at, conflict->earlier, Racer::of(access, actor)};
  if (!conflict->is_repeat) {
    if (!review_->is_strict) review_->notes.restart_with(Scrutiny::log, spec().name);
    report_race(race, actor);
  }
  if (race.earlier.block != race.later.block) harmless_race_ = race;
}

void ShadowBuffer::log(Access access, int64_t offset, int bytes, const Actor& actor,
                       Stored* stored) {
  using Conflict = AccessLog::Conflict;
  std::optional<Race> contest;
  for (int64_t cell = offset >> shift_; cell << shift_ < offset + bytes; ++cell) {
    std::optional<AccessLog::Value> value;
    if (stored) value = {grain_in(*stored, offset, cell), stored->is_rounded};
    bool is_reported = false;
    for (const Conflict& conflict : log_->record(access, cell, actor, value)) {
      const Race race{id_, cell << shift_, conflict.racer, Racer::of(access, actor)};
      is_reported = weigh(race, conflict, actor, contest) || is_reported;
    }
    // Or else each of a million threads would be compared with all before it.
    if (is_reported) log_->forget(cell);
  }
  if (access != Access::write) note_read_of_contests(offset, bytes);
  if (contest) {
    settle(*contest, offset, bytes, actor, *stored);
  } else if (access == Access::write) {
    contests_.erase(offset);
  }
}

bool ShadowBuffer::weigh(const Race& race, const AccessLog::Conflict& conflict, const Actor& actor,
                         std::optional<Race>& contest) {
  using Conflict = AccessLog::Conflict;
  const bool spans_blocks = race.earlier.block != race.later.block;
  if (conflict.kind == Conflict::other_value || review_->is_strict) report_race(race, actor);
  if (review_->faults.has(FindingKind::race, race.earlier.site, race.later.site)) return true;
  if (conflict.kind == Conflict::same_value && spans_blocks) harmless_race_ = race;
  if (conflict.kind == Conflict::rounded_value && (!contest || spans_blocks)) contest = race;
  if (conflict.kind == Conflict::read_write) note_racing_reads(race, conflict, actor);
  return false;
}

void ShadowBuffer::note_racing_reads(const Race& race, const AccessLog::Conflict& conflict,
                                     const Actor& actor) {
  if (is_write(race.later.access)) {
    review_->notes.add_racing_reads(race, conflict.epoch - actor.launch_start, conflict.lanes);
  } else {
    review_->notes.add_racing_reads(race, actor.epoch - actor.launch_start, lane_bit(actor.lane()));
  }
}

void ShadowBuffer::note_read_of_contests(int64_t offset, int bytes) {
  constexpr int64_t kWidestWrite = 8;
  size_t& most = review_->writes.most_values;
  for (auto at = contests_.upper_bound(offset - kWidestWrite);
       at != contests_.end() && at->first < offset + bytes; ++at) {
    const auto& [start, contest] = *at;
    if (contest.is_gross && start + contest.bytes > offset)
      most = std::max(most, contest.values.size());
  }
}

void ShadowBuffer::settle(const Race& race, int64_t offset, int bytes, const Actor& actor,
                          Stored& stored) {
  const uint64_t held = get(offset, bytes);
  const bool is_gross = !WriteRaces::are_close(held, stored.bits, bytes);
  // Blocks that compute one sum run the same code on the same terms, so no cancellation parts them.
  if (is_gross && race.earlier.block != race.later.block) {
    report_race(race, actor);
    return;
  }
  std::optional<WriteRace>& worst = review_->writes.worst;
  if (!worst || (is_gross && !worst->is_gross))
    worst = {describe(race, actor.order->timeline()), is_gross};
  auto& [width, has_gross_values, values] = contests_[offset];
  width = bytes;
  has_gross_values = has_gross_values || is_gross;
  for (const uint64_t value : {held, stored.bits}) {
    if (std::ranges::count(values, value) == 0) values.push_back(value);
  }
  if (space() == Space::global) note_read_of_contests(offset, bytes);
  stored.bits = review_->writes.pick(held, stored.bits, values, bytes, race);
}

void ShadowBuffer::note_noncoherent_read(int64_t offset, int bytes, const Actor& actor) const {
  // Another block's write conflicts with this read as with any.
  if (is_screened_ && (space() == Space::shared || screen_->has_written(offset, bytes))) suspect();
  if (is_screened_) return;
  for (int64_t cell = offset >> shift_; cell << shift_ < offset + bytes; ++cell) {
    if (!log_) {
      if (!races_.is_written(cell, actor)) continue;
      if (!review_->is_strict) review_->notes.restart_with(Scrutiny::log, spec().name);
      throw Fault(FindingKind::race, "{} through the read-only cache, after this launch wrote it",
                  describe(Access::read, offset, actor));
    }
    if (const std::optional<Racer> write = log_->find_write(cell, actor);
        write && !review_->faults.has(FindingKind::race, write->site, actor.site)) {
      review_->notes.add_racing_reads(
          {id_, cell << shift_, *write, Racer::of(Access::read, actor), Race::noncoherent},
          actor.epoch - actor.launch_start, lane_bit(actor.lane()));
    }
  }
}

std::string ShadowBuffer::describe(const Race& race, const Timeline& timeline,
                                   const Launch& launch) const {
  const auto& [buffer, offset, earlier, later, reason, owner] = race;
  const std::string whose = owner ? " in " + describe_block(launch, *owner) : "";
  return fmt::format("{} {} {}{}{} and {} {} it{}, {}", later.describe(launch),
                     verb_of(later.access), describe(offset), whose, timeline.at(later.site),
                     earlier.describe(launch), verb_of(earlier.access), timeline.at(earlier.site),
                     why_unordered(race));
}

void ShadowBuffer::report_race(const Race& race, const Actor& actor) const {
  review_->faults.report(FindingKind::race, race.earlier.site, race.later.site, [&] {
    throw Fault(FindingKind::race, "{}", describe(race, actor.order->timeline()));
  });
}

}  // namespace assay::sim
