#include "reports/comparison.h"

#include <gmock/gmock.h>

#include "reports/report.h"
#include "reports/tests/noise.h"

namespace assay {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Timed repeated(const std::string& name, double time, int count = 10) {
  Timed timed{.name = name, .time_ns = time};
  for (int i = 0; i < count; ++i) timed.repetitions_ns.push_back(time * (1 + 0.001 * i));
  return timed;
}

/// With each time in a process of its own.
Comparison compare_one(const Timed& before, const Timed& after) {
  std::array<std::vector<Process>, 2> sides;
  for (size_t side = 0; const Timed* timed : {&before, &after}) {
    for (const double time : timed->repetitions_ns)
      sides.at(side).push_back({{.name = "a", .time_ns = time}});
    ++side;
  }
  return compare_processes(sides[0], sides[1], 0.03).all.at(0);
}

TEST(Comparison, GivesEachOfTheFourVerdicts) {
  const Comparison slower = compare_one(repeated("a", 100), repeated("a", 110));
  EXPECT_EQ(slower.verdict, Change::regressed);
  EXPECT_NEAR(*slower.ratio, 1.1, 1e-9);
  EXPECT_LT(slower.interval->first, 1.1);
  EXPECT_GT(slower.interval->second, 1.1);
  EXPECT_EQ(compare_one(repeated("a", 100), repeated("a", 90)).verdict, Change::improved);
  EXPECT_EQ(compare_one(repeated("a", 100), repeated("a", 102)).verdict, Change::unchanged);
  const Timed erratic{.name = "a", .time_ns = 100, .repetitions_ns = {70, 85, 100, 115, 130}};
  EXPECT_EQ(compare_one(erratic, erratic).verdict, Change::inconclusive);
}

TEST(Comparison, TooFewSamplesDecideNothingHoweverTheyLook) {
  for (const double time : {100, 900}) {
    const Comparison result = compare_one(repeated("a", 100), repeated("a", time, 4));
    EXPECT_EQ(result.verdict, Change::inconclusive);
    EXPECT_THAT(result.reason, HasSubstr("too few samples"));
    EXPECT_FALSE(result.interval);
  }
}

TEST(Comparison, OneProcessASideShowsOnlyAgreement) {
  const auto against = [](double time) {
    return compare_processes({{repeated("a", 100, 50)}}, {{repeated("a", time, 50)}}, 0.03)
        .all.at(0);
  };
  EXPECT_EQ(against(101).verdict, Change::unchanged);
  for (const double time : {20, 70, 150, 600}) {
    const Comparison result = against(time);
    EXPECT_EQ(result.verdict, Change::inconclusive);
    EXPECT_EQ(result.reason, "too few processes: 1 of the 5 needed");
    EXPECT_EQ(result.is_suspect, time > 100);
    EXPECT_FALSE(result.interval);
  }
}

TEST(Comparison, TiedSamplesAreNotTakenForExactOnes) {
  const Comparison tied = compare_one({.repetitions_ns = {10, 10, 10, 10, 14}},
                                      {.repetitions_ns = {11, 11, 11, 11, 8}});
  EXPECT_EQ(tied.verdict, Change::inconclusive);
  const Comparison constant = compare_one({.repetitions_ns = std::vector(5, 100.0)},
                                          {.repetitions_ns = std::vector(5, 120.0)});
  EXPECT_EQ(constant.verdict, Change::regressed);
  EXPECT_LT(constant.interval->first, constant.interval->second);
  // Both may have taken about 10.5 ns.
  const Comparison coarse = compare_one({.repetitions_ns = std::vector(5, 10.0)},
                                        {.repetitions_ns = std::vector(5, 11.0)});
  EXPECT_EQ(coarse.verdict, Change::inconclusive);
}

TEST(Comparison, TakesAProcessAsOneSampleHoweverManyRepetitionsItHas) {
  std::vector<Process> before;
  std::vector<Process> after;
  for (const double time : {80, 90, 100, 110, 120}) {
    before.push_back({repeated("a", time, 100)});
    after.push_back({repeated("a", 1.05 * time, 100)});
  }
  const Comparison result = compare_processes(before, after, 0.03).all.at(0);
  EXPECT_EQ(result.samples, 5);
  EXPECT_EQ(result.verdict, Change::inconclusive);
}

TEST(Comparison, CountsEveryFileOfAggregatesAndEveryFailure) {
  const auto file = [](double mean) {
    return Process{{.name = "a", .time_ns = mean, .aggregates = {{mean, 1, 10}}}};
  };
  const std::vector before{file(100), file(100), file(100)};
  EXPECT_EQ(compare_processes(before, before, 0.03).all.at(0).verdict, Change::unchanged);
  EXPECT_TRUE(compare_processes(before, {file(400), file(400), file(100)}, 0.03).all[0].is_suspect);
  const Process broken{{.name = "a", .problem = "failed: wrong"}};
  EXPECT_TRUE(compare_processes(before, {broken, file(100)}, 0.03).all.at(0).is_suspect);
}

TEST(Comparison, AsksForMoreEvidenceAmongMoreBenchmarks) {
  std::vector<Process> before;
  std::vector<Process> after;
  for (const double time : {95, 97, 98, 99, 100, 100, 101, 102, 103, 105}) {
    before.push_back({repeated("a", time)});
    after.push_back({repeated("a", time + 4)});
  }
  EXPECT_EQ(compare_processes(before, after, 0.03).count(Change::regressed), 1);
  for (int i = 0; i < 19; ++i)
    after[0].push_back(before[0].emplace_back(repeated(std::to_string(i), 1)));
  const Comparison among_many = compare_processes(before, after, 0.03).all.front();
  EXPECT_THAT(among_many.reason, HasSubstr("could be chance, among 20"));
}

TEST(Comparison, ListsWhatWasAddedRemovedBrokenOrLeftAlone) {
  Timed same = repeated("same", 100);
  same.code = "abc";
  const Report report{
      .command = "compare",
      .comparisons = compare_processes(
          {{same, repeated("gone", 1), repeated("broken", 1)}},
          {{repeated("fresh", 1), same, {.name = "broken", .problem = "failed: no input"}}}, 0.03)};
  EXPECT_THAT(report.comparisons->added, ElementsAre("fresh"));
  EXPECT_THAT(report.comparisons->removed, ElementsAre("gone"));
  EXPECT_THAT(format_text(report), HasSubstr("unchanged; its generated code did not change"));
  EXPECT_THAT(format_text(report), HasSubstr("inconclusive: the new one failed: no input"));
  EXPECT_EQ(report.verdict(), Verdict::undecided);
}

/// `time_of` is given a benchmark's name, whether it is the new one, and the round.
Comparisons run_rounds(const std::vector<std::string>& all,
                       const std::function<double(const std::string&, bool, size_t)>& time_of) {
  const auto process = [&](const std::vector<std::string>& names, bool is_new, size_t round) {
    Process timings;
    for (const std::string& name : names)
      timings.push_back({.name = name, .time_ns = time_of(name, is_new, round)});
    return timings;
  };
  const Process first = process(all, false, 0);
  RunningComparison running(first, process(all, true, 0), 0.03);
  for (auto open = running.open(); !open.empty(); open = running.open()) {
    const Process before = process(open, false, running.rounds());
    running.add_round(before, process(open, true, running.rounds()));
  }
  return running.finish();
}

TEST(RunningComparison, FindsFivePerCentOnACrowdedMachineAndSeldomMore) {
  Noise noise;
  std::vector<std::string> names(20);
  for (size_t i = 0; i < names.size(); ++i) names[i] = std::to_string(i);
  int found = 0;
  int false_alarms = 0;
  for (int trial = 0; trial < 100; ++trial) {
    const Comparisons result = run_rounds(names, [&](const std::string& name, bool is_new, size_t) {
      return noise.crowded() * (is_new && name == "7" ? 105 : 100);
    });
    const bool is_found = find_named(result.all, "7")->verdict == Change::regressed;
    found += is_found ? 1 : 0;
    false_alarms += result.count(Change::regressed) > (is_found ? 1 : 0) ? 1 : 0;
  }
  EXPECT_GE(found, 95);
  EXPECT_LE(false_alarms, 5);
}

TEST(RunningComparison, DoesNotBelieveASlowdownThatTheRerunLacks) {
  Noise noise;
  const Comparisons result = run_rounds({"a"}, [&](const std::string&, bool is_new, size_t round) {
    return noise.quiet() * (is_new && round < 10 ? 120 : 100);
  });
  EXPECT_EQ(result.all.at(0).verdict, Change::unchanged);
  EXPECT_GT(result.all.at(0).samples, 10);
}

}  // namespace
}  // namespace assay
