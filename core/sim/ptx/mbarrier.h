#pragma once

#include <map>
#include <optional>

#include "core/sim/ptx/group.h"

namespace assay::ptx {

/// An mbarrier, and the checks that its phases are the same in any order of the threads.
///
/// Here everything counts at once, a copy's bytes too. That is one order of many. It stands for all
/// if each arrival and each copy comes after the end of the phase before its own, each expected
/// byte is announced before an arrival, and each wait comes before the end of the next phase.
class Mbarrier {
 public:
  /// Some lanes of one warp, as they use it.
  struct Party {
    sim::BlockOrder& order;
    sim::Moment moment;
    sim::Site site;

    int warp() const { return sim::warp_of(moment.epoch); }
  };

  static constexpr int kBytes = 8;
  /// What its bytes hold, which tells if something else has been stored there.
  static constexpr uint64_t kContents = 0x7fc5'6d62'7fc5'6172;

  Mbarrier(sim::Machine& machine, const sim::ShadowBuffer& buffer, int64_t offset)
      : machine_(&machine), buffer_(&buffer), offset_(offset) {}

  // All of these throw Fault, unless the run goes on after one.

  void init(const Party& party, int64_t count);
  void invalidate(const Party& party);
  /// Comes before each of the others.
  void check_ready(const Party& party);

  /// `count` is that of each lane. Gives the state of the phase in which the first arrived.
  uint64_t arrive(const Party& party, int64_t count, bool drops, bool is_relaxed);
  /// `holds` is for an announcement that no arrival of the same instruction follows.
  void expect(const Party& party, int64_t bytes, bool holds);
  void complete(const Party& party, int64_t bytes);
  /// Whether the phase of that parity has ended.
  bool has_ended(uint64_t parity) const { return ((parity ^ number_) & 1) != 0; }
  /// Gives true if the lanes see that it has, and then they come after it. On a GPU any test may
  /// come too soon, so each instruction fails once unless its lanes are after the phase already.
  /// Thus only a loop is a wait. If it `is_delayed`, it fails again.
  bool test(const Party& party, uint64_t parity, const Group& group, bool is_delayed);

  int64_t phase() const { return number_; }
  /// That of the work which the present phase counts.
  sim::Completion::Id completion() const { return phases_[0].completion; }
  /// "whose phase 0 lacks 2 of its 8 arrivals"
  std::string describe_phase() const;

  static uint64_t parity_of_state(uint64_t state) { return state >> 63; }
  static uint64_t pending_in_state(uint64_t state) { return state & kMostCount; }

 private:
  static constexpr int64_t kMostCount = (1 << 20) - 1;

  struct Use {
    sim::Moment moment;
    sim::Site site = 0;
  };

  /// Lanes whose test has failed at an op.
  struct Try {
    sim::Moment moment;
    const Frame* frame;
    int op;
  };

  struct Phase {
    sim::Completion::Id completion = 0;
    sim::BlockOrder::View view;
    /// The latest by each warp.
    std::vector<Use> arrivals;
    std::vector<Use> waits;
    std::vector<Try> tries;
    /// Announcements of bytes that no arrival is yet known to follow.
    std::vector<Use> holds;
    /// What last counted towards it.
    Use last;
    int64_t expected_bytes = 0;
    int64_t bytes = 0;
  };

  static void note(std::vector<Use>& uses, const Party& party);
  /// Gives whether all the lanes had tried there before.
  static bool note_try(std::vector<Try>& tries, const Party& party, const Group& group);
  /// Whether any lane of the party's warp is after the use, or after the end of the phase.
  static bool is_after(const Use& use, const Party& party);
  static bool is_after(const Phase& phase, const Party& party);
  void check_unused(const Party& party, std::string_view verb);
  /// For anything that counts towards the present phase.
  void enter(const Party& party, std::string_view verb);
  void end_phase_if_complete(const Party& party);
  void check_waits(const Party& party);

  /// "thread 0 of block 0 waits for the mbarrier in byte 0 of shared full at k.cu:12"
  std::string describe(const Use& use, std::string_view verb) const;
  /// "thread 0 of block 0 initialises it at k.cu:3"
  std::string describe_again(const Use& use, std::string_view verb) const;
  void report(sim::Site one, sim::Site other, const std::string& message) const;
  [[noreturn]] void fail(const Party& party, std::string_view verb, std::string_view why) const;

  sim::Machine* machine_;
  const sim::ShadowBuffer* buffer_;
  int64_t offset_;
  /// Several, if threads that are not ordered have all initialised it.
  std::vector<Use> inits_;
  std::optional<Use> invalidation_;
  /// By block and warp, the lanes that are known to come after those.
  std::map<std::pair<int64_t, int>, sim::Lanes> ready_;
  int64_t count_ = 0;
  int64_t pending_ = 0;
  int64_t number_ = 0;
  /// The present one, and the two before it.
  std::array<Phase, 3> phases_;
  /// Something that may count towards another phase. That matters only if a thread waits.
  std::optional<std::tuple<sim::Site, sim::Site, std::string>> doubt_;
};

}  // namespace assay::ptx
