// The parts of a buffer's shadow, each against the plainest way to do its job.

#include <gmock/gmock.h>

#include <map>
#include <random>

#include "core/sim/footprint.h"
#include "core/sim/race_screen.h"
#include "core/sim/undo_log.h"

namespace assay::sim {
namespace {

/// Compares every access with every other.
class AllPairs {
 public:
  void note(Access access, int64_t offset, int bytes, int block, const Actor& actor) {
    for (int64_t at = offset; at < offset + bytes; ++at) {
      for (const Visit& other : visits_[at]) {
        const bool is_ordered = other.block == block &&
                                (other.thread == actor.thread || other.barrier != actor.barrier);
        has_race =
            has_race || (!is_ordered && (conflicting_kinds(access) & bit_of(other.access)) != 0);
      }
      visits_[at].push_back({access, block, actor.thread, actor.barrier});
    }
  }

  bool has_race = false;

 private:
  struct Visit {
    Access access;
    int block;
    int thread;
    Epoch barrier;
  };

  std::map<int64_t, std::vector<Visit>> visits_;
};

/// Random accesses by warps and by single threads, to a buffer whose cells have 4 bytes.
class ScreenTrial {
 public:
  ScreenTrial(unsigned seed, bool is_block_private)
      : random_(seed), screen_(kBytes, 2, is_block_private) {
    for (int block = 0; block < (is_block_private ? 1 : 2); ++block) {
      ++actor_.barrier;
      for (int left = 1 + below(4); left > 0; --left) {
        actor_.barrier += below(3) == 0 ? 1 : 0;
        access(block);
      }
      is_clear = screen_.end_turn() && is_clear;
    }
  }

  bool is_clear = true;
  AllPairs all;

 private:
  static constexpr int kBytes = 1 << 13;

  int below(int end) { return static_cast<int>(random_() % end); }

  void access(int block) {
    const Access kind =
        std::array{Access::read, Access::read, Access::write, Access::atomic}[below(4)];
    const int width = 4 << below(3);
    // Most start near the end of the screen's first page.
    const int start = (960 / width + below(below(2) == 0 ? 8 : 96)) * width;
    if (below(4) == 0) {
      actor_.thread = below(2) == 0 ? below(1024) : below(3);
      all.note(kind, start, width, block, actor_);
      is_clear = screen_.note(kind, start, width, actor_) && is_clear;
      return;
    }
    const auto lanes = std::array<Lanes, 4>{kAllLanes, kAllLanes, 0xff00U << 8 * below(3),
                                            static_cast<Lanes>(random_() | 1)}[below(4)];
    const int stride = 1 + below(below(2) == 0 ? 1 : 5);
    const int sharers = below(4) == 0 ? 1 << below(6) : 1;
    const int first_thread = std::array{0, 0, 32, 992}[below(4)];
    Row row{};
    for (const int lane : EachBit{lanes}) {
      row.low[lane] = start + lane / sharers * stride * width;
      actor_.thread = first_thread + lane;
      all.note(kind, row.low[lane], width, block, actor_);
    }
    actor_.thread = first_thread;
    WarpAccess places;
    ASSERT_TRUE(places.set({row, false, lanes, width, 0, 0}));
    is_clear = note(kind, places) && is_clear;
  }

  bool note(Access kind, const WarpAccess& places) {
    if (places.width() == 4) return screen_.note<1>(kind, places, actor_);
    return places.width() == 8 ? screen_.note<2>(kind, places, actor_)
                               : screen_.note<4>(kind, places, actor_);
  }

  std::mt19937 random_;
  RaceScreen screen_;
  Actor actor_{};
};

TEST(RaceScreen, SuspectsJustTheAccessesThatNoBarrierOrders) {
  for (const bool is_block_private : {true, false}) {
    int races = 0;
    for (unsigned seed = 0; seed < 1500; ++seed) {
      const ScreenTrial trial(seed, is_block_private);
      ASSERT_EQ(trial.is_clear, !trial.all.has_race) << "seed " << seed;
      races += trial.all.has_race ? 1 : 0;
    }
    EXPECT_THAT(races, testing::AllOf(testing::Gt(200), testing::Lt(1300)));
  }
}

TEST(RaceScreen, TellsEveryTwoThreadsApart) {
  RaceScreen screen(4, 2, true);
  Actor actor{};
  for (int writer = 0; writer < 1024; ++writer) {
    for (int reader = 0; reader < 1024; ++reader) {
      ++actor.barrier;
      actor.thread = writer;
      screen.note(Access::write, 0, 4, actor);
      actor.thread = reader;
      ASSERT_TRUE(screen.note(Access::read, 0, 4, actor) == (reader == writer));
    }
  }
}

TEST(Footprint, GivesEachCellTheSiteOfItsFirstAccess) {
  std::mt19937 random(1);
  Footprint footprint(4096, 1);
  for (int round = 0; round < 100; ++round) {
    std::map<int64_t, Site> expected;
    for (int i = 0; i < 20; ++i) {
      const auto offset = static_cast<int64_t>(2 * (random() % 1800));
      const auto bytes = static_cast<int64_t>(2 + 2 * (random() % 200));
      const auto site = static_cast<Site>(random() % 4);
      footprint.note(Access::write, offset, bytes, site, false);
      for (int64_t at = offset; at < offset + bytes; ++at) expected.emplace(at, site);
    }
    const std::vector<Accesses> all = footprint.take();
    ASSERT_EQ(all.size(), 1);
    EXPECT_TRUE(std::ranges::is_sorted(all[0].extents, {}, &Extent::begin));
    std::map<int64_t, Site> found;
    for (const auto& [begin, end, site] : all[0].extents) {
      for (int64_t at = begin; at < end; ++at) ASSERT_TRUE(found.emplace(at, site).second);
    }
    ASSERT_EQ(found, expected);
  }
}

TEST(UndoLog, PutsBackWhatItAndItsForksHaveSaved) {
  std::mt19937 random(1);
  // The first page has one value throughout, and the last is short.
  std::vector<std::byte> memory(5 * UndoLog::kPageBytes + 7, std::byte{9});
  std::generate(memory.begin() + UndoLog::kPageBytes, memory.end(),
                [&] { return static_cast<std::byte>(random()); });
  UndoLog log(memory);
  for (int round = 0; round < 20; ++round) {
    const std::vector<std::byte> before = memory;
    UndoLog fork = log.fork();
    for (int i = 0; i < 6; ++i) {
      const auto first = static_cast<int64_t>(random() % memory.size());
      const int64_t last =
          std::min(first + static_cast<int64_t>(random() % 5000), std::ssize(memory) - 1);
      (i % 2 == 0 ? log : fork).save(first, last);
      std::fill(&memory[first], &memory[last] + 1, static_cast<std::byte>(random()));
    }
    log.join(fork);
    if (round % 2 == 0) {
      log.restore();
      ASSERT_TRUE(memory == before);
    }
    log.clear();
  }
}

}  // namespace
}  // namespace assay::sim
