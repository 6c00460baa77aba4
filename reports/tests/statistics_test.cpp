#include <gmock/gmock.h>

#include "reports/statistics/change_points.h"
#include "reports/statistics/shift.h"
#include "reports/tests/noise.h"

namespace assay {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// At the p-values that SciPy gives, each interval just reaches 0.
TEST(Shift, AgreesWithWelchAndYuen) {
  const std::vector<double> x{1.1, 2.3, 1.9, 2.8, 1.4, 2.0, 9.0, 1.7, 2.2, 1.6};
  const std::vector<double> y{2.9, 3.4, 2.6, 3.9, 3.1, 2.2, 3.3};
  const Shift welch = shift_of_means(Moments::of(x), Moments::of(y), 0.5588089607);
  EXPECT_NEAR(welch.low, 0, 1e-6);
  const Shift yuen = shift_of_trimmed_means(x, y, false, 0.002157915333);
  EXPECT_NEAR(yuen.low, 0, 1e-6);
  EXPECT_NEAR(yuen.estimate, 3.06 - 1.95, 1e-12);
}

TEST(Shift, PoolsMomentsAsIfFromTheValues) {
  const std::vector<double> all{1, 4, 2, 9, 7};
  const Moments pooled =
      Moments::of(std::span(all).first(2)).with(Moments::of(std::span(all).last(3)));
  EXPECT_DOUBLE_EQ(pooled.mean, 4.6);
  EXPECT_DOUBLE_EQ(pooled.deviation, Moments::of(all).deviation);
}

TEST(Shift, SeesASlowdownThatSparesAFewSamples) {
  Noise noise;
  std::vector<double> before;
  std::vector<double> after;
  for (int i = 0; i < 30; ++i) {
    before.push_back(0.002 * noise.normal());
    after.push_back(0.002 * noise.normal() + (i % 10 < 7 ? 0.7 : 0));
  }
  for (const bool is_paired : {false, true})
    EXPECT_GT(estimate_shift(before, after, is_paired, 0.05).low, 0.2);
}

TEST(Shift, IntervalsHoldTheTrueShiftAsOftenAsTheySay) {
  constexpr int kTrials = 1000;
  Noise noise;
  for (const auto draw : {&Noise::quiet, &Noise::crowded}) {
    for (const size_t count : {5, 12, 60}) {
      int misses = 0;
      for (int trial = 0; trial < kTrials; ++trial) {
        std::vector<double> before;
        std::vector<double> after;
        while (before.size() < count) {
          before.push_back(std::log((noise.*draw)()));
          after.push_back(std::log((noise.*draw)()) + 0.1);
        }
        const Shift shift = estimate_shift(before, after, trial % 2 == 0, 0.05);
        misses += shift.low > 0.1 || shift.high < 0.1 ? 1 : 0;
      }
      EXPECT_LE(misses, kTrials / 20) << count;
    }
  }
}

TEST(Shift, IntervalsHoldItAsOftenWhenACoarseClockMakesSamplesTie) {
  constexpr int kTrials = 1000;
  Noise noise;
  int misses = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    std::array<std::vector<double>, 2> sides;
    for (std::vector<double>& side : sides) {
      while (side.size() < 8) side.push_back(std::log(std::round(10.5 + 0.5 * noise.normal())));
    }
    const Shift shift = estimate_shift(sides[0], sides[1], trial % 2 == 0, 0.05);
    ASSERT_GT(shift.width(), 0);
    misses += shift.excludes_zero() ? 1 : 0;
  }
  EXPECT_LE(misses, kTrials / 20);
}

/// With 2% noise. One run in 30 is a spike of 10% to 100%.
std::vector<double> history_with_step(Noise& noise, size_t length, size_t at, double step) {
  std::vector<double> times;
  for (size_t i = 0; i < length; ++i) {
    const double spike = noise.uniform() < 1.0 / 30 ? 1.1 + 0.9 * noise.uniform() : 1;
    times.push_back((i < at ? 100 : 100 * step) * (1 + 0.02 * noise.normal()) * spike);
  }
  return times;
}

TEST(ChangePoints, PlaceAStepOfFivePerCentWithinTwoRuns) {
  constexpr int kTrials = 2000;
  Noise noise;
  for (const size_t length : {60, 365}) {
    int placed = 0;
    int in_range = 0;
    for (int trial = 0; trial < kTrials; ++trial) {
      const auto at = static_cast<size_t>(15 + noise.uniform() * static_cast<double>(length - 30));
      const auto found = find_change_points(history_with_step(noise, length, at, 1.05), 0.03);
      if (found.changes.size() != 1) continue;
      const ChangePoint& change = found.changes.front();
      placed += change.first + 2 >= at && change.first <= at + 2 ? 1 : 0;
      in_range += change.earliest <= at && at <= change.latest ? 1 : 0;
    }
    RecordProperty("placed_in_" + std::to_string(length), placed);
    EXPECT_GE(placed, kTrials * 95 / 100) << length;
    EXPECT_GE(in_range, kTrials * 95 / 100) << length;
  }
}

TEST(ChangePoints, FlagUnderOneFlatSeriesInAHundred) {
  constexpr int kTrials = 2000;
  Noise noise;
  for (const size_t length : {10, 60, 365, 1460}) {
    int flagged = 0;
    for (int trial = 0; trial < kTrials; ++trial) {
      const auto found = find_change_points(history_with_step(noise, length, 0, 1), 0.03);
      flagged += found.changes.empty() && !found.late_jump ? 0 : 1;
    }
    RecordProperty("flagged_in_" + std::to_string(length), flagged);
    EXPECT_LT(flagged, kTrials / 100) << length;
  }
}

TEST(ChangePoints, TakeThreeRunsToTellAStepFromASpike) {
  std::vector<double> times(20, 100);
  times[7] = 300;
  times.insert(times.end(), {120, 120});
  EXPECT_THAT(find_change_points(times, 0.03).changes, IsEmpty());
  times.push_back(120);
  const Segmentation found = find_change_points(times, 0.03);
  ASSERT_EQ(found.changes.size(), 1);
  EXPECT_EQ(found.changes[0].first, 20);
  EXPECT_NEAR(found.changes[0].after / found.changes[0].before, 1.2, 1e-9);
  EXPECT_THAT(found.spikes, ElementsAre(7));
  EXPECT_THAT(find_change_points(times, 0.25).changes, IsEmpty());
}

TEST(ChangePoints, FindASlowdownThatIsErraticOrGoesOnGrowing) {
  for (const std::vector<double>& later :
       {std::vector<double>{200, 170, 230, 190, 260, 180, 215}, {120, 144, 173, 207, 249, 299}}) {
    std::vector<double> times(20, 100);
    for (const double time : later) {
      times.push_back(time);
      const std::vector<ChangePoint> changes = find_change_points(times, 0.03).changes;
      EXPECT_EQ(!changes.empty() && changes.back().after > 120, times.size() >= 23) << time;
    }
  }
}

TEST(ChangePoints, FindADriftThatIsStillGoingOn) {
  constexpr int kTrials = 200;
  Noise noise;
  for (const size_t flat : {0, 200}) {
    int found = 0;
    for (int trial = 0; trial < kTrials; ++trial) {
      std::vector<double> times = history_with_step(noise, flat + 90, 0, 1);
      for (size_t night = 0; night < 90; ++night) times[flat + night] *= std::pow(1.01, night);
      const std::vector<ChangePoint> changes = find_change_points(times, 0.03).changes;
      found +=
          !changes.empty() && changes.back().last > flat + 60 && changes.back().after > 200 ? 1 : 0;
    }
    EXPECT_EQ(found, kTrials) << flat;
  }
}

TEST(ChangePoints, NoteALargeJumpInTheLastTwoRuns) {
  for (const size_t length : {1, 3, 40}) {
    std::vector<double> times(length, 100);
    times.push_back(1000);
    EXPECT_FALSE(find_change_points(times, 0.03).late_jump);
    times.push_back(1100);
    EXPECT_NEAR(find_change_points(times, 0.03).late_jump.value_or(0), 10, 1e-9) << length;
    times.push_back(100);
    EXPECT_FALSE(find_change_points(times, 0.03).late_jump);
  }
}

TEST(ChangePoints, FindALevelThatWasSoonUndone) {
  Noise noise;
  std::vector<double> times = history_with_step(noise, 200, 0, 1);
  for (size_t i = 90; i < 98; ++i) times[i] *= 1.2;
  EXPECT_THAT(find_change_points(times, 0.03).changes,
              ElementsAre(testing::Field(&ChangePoint::first, 90),
                          testing::Field(&ChangePoint::first, 98)));
}

}  // namespace
}  // namespace assay
