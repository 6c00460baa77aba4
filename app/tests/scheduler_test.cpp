#include "app/campaign/scheduler.h"

#include <gmock/gmock.h>

#include "app/campaign/job.h"
#include "app/campaign/scoreboard.h"

namespace assay::campaign {
namespace {

using testing::ElementsAre;

TEST(Scheduler, ShardsShareEveryCaseOnce) {
  const std::vector<Scheduler::Source> sources{{"a"}, {"b"}, {"c"}};
  for (const int64_t shards : {1, 3, 50}) {
    std::vector<std::vector<int>> times(3, std::vector<int>(130));
    for (int64_t shard = 0; shard < shards; ++shard) {
      Scheduler scheduler(sources, {shard, shards}, 130);
      while (const auto batch = scheduler.next()) {
        for (int64_t i = batch->first; i < batch->end; ++i) ++times[batch->source].at(i);
      }
    }
    EXPECT_THAT(times, testing::Each(testing::Each(1))) << shards;
  }
}

TEST(Scheduler, GivesMoreTimeToWhatChangedOrIsLeastCovered) {
  Scheduler scheduler({{"usual", 1, 9000}, {"slow", 1, 9000}, {"rare", 1, 1000}, {"changed", 1, 0}},
                      {}, INT64_MAX);
  std::array<double, 4> seconds{};
  for (int i = 0; i < 10000; ++i) {
    const Scheduler::Batch batch = *scheduler.next();
    if (i == 0) {
      EXPECT_EQ(batch.source, 3);
    }
    const double cost = batch.source == 1 ? 1 : 0.1;
    scheduler.finish(batch, cost);
    seconds.at(batch.source) += cost;
  }
  EXPECT_NEAR(seconds[1] / seconds[0], 1, 0.05);
  EXPECT_NEAR(seconds[2] / seconds[0], 3, 0.1);
  EXPECT_NEAR(seconds[3] / seconds[0], 8, 0.1);
}

TEST(Jobs, TakeTheVisibleGpusInTurn) {
  const auto on = [](const std::string& gpu) { return ElementsAre("CUDA_VISIBLE_DEVICES=" + gpu); };
  EXPECT_THAT(share_gpus(3, 2, nullptr), ElementsAre(on("0"), on("1"), on("0")));
  EXPECT_THAT(share_gpus(2, 2, "5,GPU-ab"), ElementsAre(on("5"), on("GPU-ab")));
  EXPECT_THAT(share_gpus(1, 1, "5"), ElementsAre(testing::IsEmpty()));
}

TEST(Scoreboard, KeepsOneFindingForAFaultAndShrinksFewOfItsFailures) {
  Scoreboard board({});
  int shrunk = 0;
  for (size_t i = 0; i < 1000; ++i) {
    FindingRecord record{.target = "k", .saved = {std::string(1000 + i % 4, 'x')}, .id = "f"};
    const auto lead = board.add_failure(record);
    if (!lead) continue;
    ++shrunk;
    record.saved = {std::string(i == 2 ? 500 : 50, 'x'), "", i == 2 ? 5 : 5000};
    board.add_shrunk(*lead, record);
  }
  EXPECT_LT(shrunk, 20);
  const std::vector<FindingRecord> findings = board.snapshot().findings;
  ASSERT_EQ(findings.size(), 1);
  EXPECT_EQ(findings[0].occurrences, 1000);
  EXPECT_EQ(findings[0].saved.elements, 5);
}

}  // namespace
}  // namespace assay::campaign
