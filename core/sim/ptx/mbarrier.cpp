#include "core/sim/ptx/mbarrier.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/base/util/text.h"
#include "core/sim/ptx/warpgroup.h"

namespace assay::ptx {
namespace {

using sim::EachBit;
using sim::Lanes;

/// Whether holds(thread) for any thread of the party's warp. Its own lanes are tried first.
template <class Test>
bool any_of_warp(const Mbarrier::Party& party, Test holds) {
  for (const Lanes lanes : {party.moment.lanes, ~party.moment.lanes}) {
    for (const int lane : EachBit{lanes}) {
      if (holds(party.warp() * kWarpSize + lane)) return true;
    }
  }
  return false;
}

/// The lanes of a warp never lie whole phases apart, so any one of them stands for all.
sim::Moment of_whole_warp(sim::Moment moment) {
  moment.lanes = sim::kAllLanes;
  return moment;
}

}  // namespace

void Mbarrier::init(const Party& party, int64_t count) {
  if (count < 1 || count > kMostCount)
    fail(party, "initialises",
         fmt::format("its count of {} is not from 1 to {}", count, kMostCount));
  check_unused(party, "initialises");
  std::vector<Use> others = std::move(inits_);
  std::erase_if(others, [&](const Use& init) { return is_after(init, party); });
  *this = {*machine_, *buffer_, offset_};
  inits_ = std::move(others);
  inits_.push_back({party.moment, party.site});
  count_ = pending_ = count;
  phases_[0].completion = party.order.start_work();
}

void Mbarrier::invalidate(const Party& party) {
  check_unused(party, "invalidates");
  invalidation_ = {party.moment, party.site};
}

void Mbarrier::check_unused(const Party& party, std::string_view verb) {
  for (const Phase& phase : std::span(phases_).first(2)) {
    for (const std::vector<Use>* uses : {&phase.arrivals, &phase.waits}) {
      for (const Use& use : *uses) {
        if (is_after(use, party)) continue;
        report(use.site, party.site,
               fmt::format("{} and {}, with no barrier between them",
                           describe({party.moment, party.site}, verb),
                           describe_again(use, uses == &phase.waits ? "waits for" : "arrives on")));
      }
    }
  }
}

void Mbarrier::check_ready(const Party& party) {
  const Use own{party.moment, party.site};
  if (invalidation_) {
    throw sim::Fault(FindingKind::race, "{} and {}, with nothing to initialise it again",
                     describe(own, "uses"), describe_again(*invalidation_, "invalidates"));
  }
  if (buffer_->get(offset_, kBytes) != kContents || !buffer_->is_defined(offset_, kBytes))
    fail(party, "uses", "something else has been stored there since it was initialised");
  Lanes& ready = ready_[{party.moment.block, party.warp()}];
  for (const int lane : EachBit{party.moment.lanes & ~ready}) {
    for (const auto& [moment, site] : inits_) {
      if (party.order.unordered(moment.epoch, moment.lanes, party.warp() * kWarpSize + lane) == 0)
        continue;
      report(site, party.site,
             fmt::format(
                 "{} and {}, with no barrier between them",
                 describe({{own.moment.block, own.moment.epoch, sim::lane_bit(lane)}, own.site},
                          "uses"),
                 describe_again({moment, site}, "initialises")));
    }
  }
  ready |= party.moment.lanes;
}

uint64_t Mbarrier::arrive(const Party& party, int64_t count, bool drops, bool is_relaxed) {
  const uint64_t state = static_cast<uint64_t>(number_) << 63 | pending_;
  for (Lanes left = party.moment.lanes; left != 0;) {
    // As many lanes as the phase has room for arrive together.
    Party some = party;
    some.moment.lanes = 0;
    for (int64_t room = pending_; left != 0 && room >= count && count > 0; room -= count) {
      some.moment.lanes |= left & -left;
      left &= left - 1;
    }
    if (some.moment.lanes == 0) {
      some.moment.lanes = left;
      fail(some, "arrives on",
           fmt::format("it counts for {}, and phase {} has room for {}", count, number_, pending_));
    }
    enter(some, "arrives on");
    Phase& phase = phases_[0];
    std::erase_if(phase.holds, [&](const Use& hold) { return is_after(hold, some); });
    note(phase.arrivals, some);
    party.order.add_meeting(party.warp(), phase.view);
    if (is_relaxed) {
      party.order.arrive_relaxed(party.warp(), some.moment.lanes, phase.view, sim::Scope::block);
    } else {
      party.order.arrive(party.warp(), some.moment.lanes, phase.view);
    }
    const int64_t total = count * sim::count_lanes(some.moment.lanes);
    pending_ -= total;
    if (drops) count_ -= total;
    end_phase_if_complete(some);
  }
  return state;
}

void Mbarrier::expect(const Party& party, int64_t bytes, bool holds) {
  Phase& phase = phases_[0];
  phase.expected_bytes += bytes;
  if (bytes > kMostCount || phase.expected_bytes - phase.bytes > kMostCount)
    fail(party, "announces bytes to", fmt::format("it can count no more than {}", kMostCount));
  if (!holds) return;
  enter(party, "announces a copy to");
  note(phase.holds, party);
  end_phase_if_complete(party);
}

void Mbarrier::complete(const Party& party, int64_t bytes) {
  enter(party, "starts a copy that signals");
  phases_[0].bytes += bytes;
  party.order.arrive(party.warp(), party.moment.lanes, phases_[0].view);
  end_phase_if_complete(party);
}

bool Mbarrier::test(const Party& party, uint64_t parity, const Group& group, bool is_delayed) {
  const bool is_retry = note_try(phases_[has_ended(parity) ? 1 : 0].tries, party, group);
  if (!has_ended(parity) || ((!is_retry || is_delayed) && !is_after(phases_[1], party)))
    return false;
  if (const auto doubt = std::exchange(doubt_, {}))
    std::apply([&](const auto&... parts) { report(parts...); }, *doubt);
  Phase& ended = phases_[1];
  note(ended.waits, party);
  // While the phase before that has not ended, the test holds too, and so it shows nothing.
  if (number_ == 0 || !is_after(phases_[2], party)) return true;
  party.order.take(party.warp(), party.moment.lanes, ended.view);
  party.order.await(ended.completion, party.warp(), party.moment.lanes);
  return true;
}

void Mbarrier::enter(const Party& party, std::string_view verb) {
  const Use own = phases_[0].last = {party.moment, party.site};
  const Phase& ended = phases_[1];
  if (doubt_ || is_after(ended, party)) return;
  const std::string message = fmt::format(
      "{} in phase {}, but may do so before {}; a wait is missing, or the phase expects too few "
      "arrivals ({}) or bytes ({})",
      describe(own, verb), number_,
      describe_again(ended.last, fmt::format("ends phase {} of", number_ - 1)), count_,
      ended.expected_bytes);
  if (ended.waits.empty()) {
    doubt_ = {ended.last.site, party.site, message};
  } else {
    report(ended.last.site, party.site, message);
  }
}

void Mbarrier::end_phase_if_complete(const Party& party) {
  const Phase& phase = phases_[0];
  if (pending_ != 0 || phase.bytes != phase.expected_bytes) return;
  for (const Use& hold : phase.holds) {
    const Use& arrival = phase.arrivals.empty() ? phase.last : phase.arrivals.back();
    report(hold.site, arrival.site,
           fmt::format("{} and {}, which may end phase {} first",
                       describe(hold, "announces a copy to"), describe_again(arrival, "arrives on"),
                       number_));
  }
  check_waits(party);
  std::ranges::rotate(phases_, phases_.end() - 1);
  phases_[0] = {party.order.start_work()};
  pending_ = count_;
  ++number_;
}

void Mbarrier::check_waits(const Party& party) {
  const std::vector<Use>& waits = phases_[1].waits;
  const auto is_in_time = [&](const Use& wait) {
    return party.order.includes(phases_[0].view, of_whole_warp(wait.moment));
  };
  for (const Use& wait : waits) {
    // Often a whole warpgroup waits, and then only one of its warps has something to do.
    const auto stands_for_it = [&](const Use& other) {
      return other.site == wait.site && other.moment.block == wait.moment.block &&
             sim::warp_of(other.moment.epoch) / Warpgroup::kWarps ==
                 sim::warp_of(wait.moment.epoch) / Warpgroup::kWarps &&
             is_in_time(other);
    };
    if (is_in_time(wait) || std::ranges::any_of(waits, stands_for_it)) continue;
    report(
        wait.site, phases_[0].last.site,
        fmt::format("{} and {}, with nothing to order them; if that comes first, the wait is for "
                    "the wrong phase",
                    describe(wait, "waits for"),
                    describe_again(phases_[0].last, fmt::format("ends phase {} of", number_))));
  }
}

void Mbarrier::note(std::vector<Use>& uses, const Party& party) {
  std::erase_if(uses, [&](const Use& use) { return use.moment.is_of_warp(party.moment); });
  uses.push_back({party.moment, party.site});
}

bool Mbarrier::note_try(std::vector<Try>& tries, const Party& party, const Group& group) {
  for (auto& [moment, frame, op] : tries) {
    if (op == group.next && frame == group.frame && moment.is_of_warp(party.moment))
      return (party.moment.lanes &
              ~std::exchange(moment.lanes, moment.lanes | party.moment.lanes)) == 0;
  }
  tries.push_back({party.moment, group.frame, group.next});
  return false;
}

bool Mbarrier::is_after(const Use& use, const Party& party) {
  return use.moment.is_of_warp(party.moment) || any_of_warp(party, [&](int thread) {
           return party.order.is_after(of_whole_warp(use.moment), thread);
         });
}

bool Mbarrier::is_after(const Phase& phase, const Party& party) {
  if (phase.completion == 0) return true;
  if (any_of_warp(party,
                  [&](int thread) { return party.order.has_completed(phase.completion, thread); }))
    return true;
  return phase.bytes == 0 &&
         std::ranges::all_of(phase.arrivals, [&](const Use& use) { return is_after(use, party); });
}

std::string Mbarrier::describe_phase() const {
  const Phase& phase = phases_[0];
  std::vector<std::string> parts;
  if (pending_ != 0)
    parts.push_back(fmt::format("lacks {} of its {}", pending_, count_of(count_, "arrival")));
  if (phase.bytes != phase.expected_bytes)
    parts.push_back(fmt::format("expects {} bytes but gets {}", phase.expected_bytes, phase.bytes));
  return fmt::format(
      "whose phase {} {}", number_,
      fmt::join(parts.empty() ? std::vector<std::string>{"counts no thread"} : parts, ", and "));
}

std::string Mbarrier::describe(const Use& use, std::string_view verb) const {
  const sim::Timeline& timeline = machine_->timeline;
  return fmt::format("{} {} the mbarrier in {}{}",
                     timeline.describe(use.moment.first_thread(), use.moment.block), verb,
                     buffer_->describe(offset_), timeline.at(use.site));
}

std::string Mbarrier::describe_again(const Use& use, std::string_view verb) const {
  const sim::Timeline& timeline = machine_->timeline;
  return fmt::format("{} {} it{}", timeline.describe(use.moment.first_thread(), use.moment.block),
                     verb, timeline.at(use.site));
}

void Mbarrier::report(sim::Site one, sim::Site other, const std::string& message) const {
  machine_->review.faults.report(FindingKind::race, one, other,
                                 [&] { throw sim::Fault(FindingKind::race, "{}", message); });
}

void Mbarrier::fail(const Party& party, std::string_view verb, std::string_view why) const {
  throw sim::Fault(FindingKind::crash, "{}, but {}", describe({party.moment, party.site}, verb),
                   why);
}

}  // namespace assay::ptx
