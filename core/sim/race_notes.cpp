#include "core/sim/race_notes.h"

#include <algorithm>

#include "core/sim/fault.h"

namespace assay::sim {

void RaceNotes::begin_launch(const Launch& launch, bool keeps_races) {
  if (!keeps_races) {
    races_.clear();
    launches_.clear();
  }
  scrutiny_.clear();
  foreign_.clear();
  reads_.clear();
  has_late_reads_ = has_dropped_reads_ = false;
  launches_[std::ssize(races_)] = launch;
}

void RaceNotes::restart_with(Scrutiny scrutiny, const std::string& name) {
  scrutiny_[name] = scrutiny;
  if (scrutiny == Scrutiny::detector) throw Retry();
  throw Restart();
}

void RaceNotes::restart_for_foreign_accesses(const std::string& name) {
  foreign_.insert(name);
  throw Retry();
}

bool RaceNotes::has_logs() const {
  return std::ranges::any_of(scrutiny_,
                             [](const auto& named) { return named.second == Scrutiny::log; });
}

RaceNotes RaceNotes::fork() const {
  RaceNotes other;
  other.scrutiny_ = scrutiny_;
  other.foreign_ = foreign_;
  return other;
}

void RaceNotes::add_racing_reads(const Race& race, Epoch epoch, Lanes lanes) {
  constexpr size_t kMostRaces = size_t{1} << 20;
  const auto key = std::tuple(race.buffer, race.offset, epoch);
  const auto [first, end] = reads_.equal_range(key);
  for (auto known = first; known != end; ++known) lanes &= ~known->second.lanes;
  if (lanes == 0) return;
  if (reads_.size() == kMostRaces) {
    if (take_late_reads()) throw Restart();
    has_dropped_reads_ = true;
    return;
  }
  reads_.emplace_hint(end, key, Reads{lanes, static_cast<uint32_t>(races_.size())});
  races_.push_back(race);
  has_late_reads_ = has_late_reads_ || !is_write(race.earlier.access);
}

void RaceNotes::require_all_reads() const {
  if (has_dropped_reads_)
    throw Abandoned("too many of its reads race with writes to follow what becomes of each");
}

Taint RaceNotes::taint_of_read(size_t buffer, int64_t offset, const Actor& reader) const {
  const auto [first, end] =
      reads_.equal_range({buffer, offset, reader.epoch - reader.launch_start});
  for (auto known = first; known != end; ++known) {
    if (has_lane(known->second.lanes, reader.lane()))
      return Taint::of(Taint::racing_read, reader.thread, reader.site, known->second.race);
  }
  return {};
}

Race RaceNotes::race_behind(const Taint& taint) const {
  Race race = races_[taint.place];
  // One note serves several lanes, and each of their reads.
  Racer& reader = is_write(race.later.access) ? race.earlier : race.later;
  reader.thread = static_cast<int>(taint.thread);
  reader.site = taint.site;
  return race;
}

}  // namespace assay::sim
