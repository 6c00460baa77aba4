#include "core/sim/ptx/visitors.h"

#include <ranges>

namespace assay::ptx {

void Visitors::open() {
  guests_.clear();
  is_closed_ = false;
}

void Visitors::admit(sim::Access access, const sim::ShadowBuffer& buffer, int64_t offset,
                     const sim::Actor& actor) {
  const sim::Lanes own = sim::lane_bit(actor.lane());
  const Visit visit{sim::Racer::of(access, actor),
                    {actor.order->block(), actor.epoch, own},
                    actor.completion,
                    &buffer,
                    offset};
  Guest& guest = guests_[{visit.moment.block, sim::warp_of(actor.epoch)}];
  if ((guest.after_start & own) == 0 && !actor.order->is_after(host_.start(), actor.thread)) {
    machine_.review.faults.report(FindingKind::race, actor.site, actor.site, [&] {
      throw sim::Fault(
          FindingKind::race,
          "{}, but that block may not have started: no barrier of the cluster comes first",
          describe(visit));
    });
  }
  guest.after_start |= own;
  if (is_closed_) {
    report_late(visit);
  } else if (actor.completion != 0) {
    guest.work.push_back(visit);
  } else if (!guest.visits.empty() && guest.visits.back().moment.epoch == actor.epoch) {
    const sim::Lanes lanes = guest.visits.back().moment.lanes;
    guest.visits.back() = visit;
    guest.visits.back().moment.lanes |= lanes;
  } else {
    sim::Lanes later = 0;
    for (Visit& old : std::views::reverse(guest.visits))
      later |= std::exchange(old.moment.lanes, old.moment.lanes & ~later);
    std::erase_if(guest.visits, [](const Visit& old) { return old.moment.lanes == 0; });
    guest.visits.push_back(visit);
  }
}

void Visitors::close() {
  is_closed_ = true;
  if (guests_.empty()) return;
  const sim::BlockOrder::View known = host_.view_of_all();
  for (const auto& [warp, guest] : guests_) {
    for (Visit visit : guest.visits) {
      for (const int lane : sim::EachBit{visit.moment.lanes}) {
        visit.moment.lanes = sim::lane_bit(lane);
        visit.racer.thread = visit.moment.first_thread();
        if (!host_.includes(known, visit.moment)) report_late(visit);
      }
    }
    for (const Visit& visit : guest.work) {
      if (!host_.has_seen(known, visit.completion)) report_late(visit);
    }
  }
}

std::string Visitors::describe(const Visit& visit) const {
  const sim::Timeline& timeline = machine_.timeline;
  return fmt::format("{} {} {} in {}{}", visit.racer.describe(timeline.launch()),
                     verb_of(visit.racer.access), visit.buffer->describe(visit.offset),
                     sim::describe_block(timeline.launch(), host_.block()),
                     timeline.at(visit.racer.site));
}

void Visitors::report_late(const Visit& visit) const {
  machine_.review.faults.report(FindingKind::race, visit.racer.site, exit_, [&] {
    throw sim::Fault(FindingKind::race, "{} and that block exits{}, with no barrier between them",
                     describe(visit), machine_.timeline.at(exit_));
  });
}

}  // namespace assay::ptx
