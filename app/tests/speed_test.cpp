// `tune`, the tuning table, `bench` at given sizes, and `check --exhaustive`.

#include "app/tests/fixture.h"
#include "app/workload/own_tuning.h"
#include "bench/tuner.h"
#include "core/device/tests/every_device.h"

namespace assay {
namespace {

using testing::HasSubstr;
using testing::Not;

class Tuning : public CommandLine {
 protected:
  static constexpr const char* kOddTarget = "elementwise.relu_family_tiled_1v2i3_f32";

  static Json table_with(const std::string& device, const std::string& target = kOddTarget,
                         int n = 100) {
    return {{"format", "assay.tuning"},
            {"version", 1},
            {"entries", Json::array({{{"backend", "cpu"},
                                      {"device", device},
                                      {"sizes", {{"n", n}}},
                                      {"target", target}}})}};
  }

  ExitCode emit_with(const std::string& table, int n = 100) {
    write_file(folder / "t.json", table);
    return run(fmt::format("emit relu --backend cpu --set n={} --tuning @t.json", n));
  }

  const std::string own_cpu = tuned_device(Processor::cpu, {});
};

// Where a test needs one schedule to beat another, the other takes a block for each element.
TEST_F(Tuning, SavesItsWinnerWhichBenchThenUses) {
  Json before = table_with("another processor");
  before["comment"] = "mine";
  before["entries"].push_back(
      table_with(own_cpu, "elementwise.relu_family_tiled_1_f32", 100'000)["entries"][0]);
  write_file(folder / "o/tuning.json", before.dump());
  ASSERT_EQ(run("tune relu --set n=100000 --set streaming=0 --set items=1 --backend cpu --time 1ms "
                "--out @o --json @r.json"),
            ExitCode::held)
      << err << out;
  const std::string winner = json()["benchmarks"].at(0)["target"];
  EXPECT_THAT(winner, HasSubstr("tiled_1v32_"));
  EXPECT_EQ(json()["benchmarks"][0]["peer"], "elementwise.relu_family_tiled_1_f32");
  EXPECT_EQ(json()["checks"].back()["passed"], 100);

  const Json table = json("o/tuning.json");
  EXPECT_EQ(table["comment"], "mine");
  ASSERT_EQ(table["entries"].size(), 2);
  EXPECT_EQ(table["entries"][0], before["entries"][0]);
  EXPECT_EQ(table["entries"][1]["target"], winner);

  ASSERT_EQ(
      run("bench relu --set n=100000 --dtype f32 --backend cpu --cached --out @o --json @r.json"),
      ExitCode::held)
      << err;
  ASSERT_EQ(json()["benchmarks"].size(), 1);
  EXPECT_EQ(json()["benchmarks"][0]["target"], winner);
  EXPECT_THAT(out, HasSubstr("was picked by " + folder / "o/tuning.json"));
}

TEST_F(Tuning, PinsCannotReplaceThePickWithASlowerKernel) {
  ASSERT_EQ(run("tune relu --set n=100000 --set vector=1 --set items=1 --backend cpu --out @o"),
            ExitCode::held)
      << err << out;
  EXPECT_THAT(out, HasSubstr("saved nothing for cpu"));
  EXPECT_FALSE(std::filesystem::exists(folder / "o/tuning.json"));
}

TEST_F(Tuning, RefusesBeforeSearchingWhatCouldNotBeSavedOrRun) {
  write_file(folder / "file", "");
  EXPECT_EQ(run("tune relu --tuning @file/t.json"), ExitCode::bad_input);
  EXPECT_THAT(err, HasSubstr("cannot write"));
  EXPECT_EQ(run("tune matmul --set variant=tensor --backend cpu --out @o"), ExitCode::undecided);
  EXPECT_THAT(err, HasSubstr("not made for"));
}

TEST_F(Tuning, AnEntryComesBeforeAFixedOne) {
  ASSERT_EQ(emit_with(table_with(own_cpu, kOddTarget, 8).dump(), 8), ExitCode::held) << err;
  EXPECT_THAT(out, HasSubstr("1v2i3"));
}

TEST_F(Tuning, ABadDefaultTableStopsOnlyWhatWouldUseIt) {
  write_file(folder / "o/tuning.json", "{");
  EXPECT_EQ(run("check *add8x4* --backend sim --out @o"), ExitCode::held) << err;
  EXPECT_EQ(run("check add --set n=9 --backend sim --out @o"), ExitCode::bad_input);
}

TEST_F(Tuning, AnEntryHoldsOnlyForItsSizesAndDevice) {
  ASSERT_EQ(emit_with("\xEF\xBB\xBF" + table_with(own_cpu).dump()), ExitCode::held) << err;
  EXPECT_THAT(out, HasSubstr("1v2i3"));
  ASSERT_EQ(emit_with(table_with(own_cpu).dump(), 101), ExitCode::held);
  EXPECT_THAT(out, Not(HasSubstr("1v2i3")));
  for (const std::string& device :
       {std::string("another processor"), tuned_device(Processor::cpu, {.jobs = 9999})}) {
    ASSERT_EQ(emit_with(table_with(device).dump()), ExitCode::held);
    EXPECT_THAT(out, Not(HasSubstr("1v2i3")));
  }
}

TEST_F(Tuning, ABadTableIsRefusedWithItsCauseAndLeftAlone) {
  Json newer = table_with("");
  newer["version"] = 2;
  Json sized = table_with("");
  sized["entries"][0]["sizes"] = {{"n", "many"}};
  const Named<std::string> causes{
      {"{", "not valid JSON"},
      {"[1]", "not a tuning table"},
      {newer.dump(), "version 2"},
      {sized.dump(), R"(entry 1: "n" must be an integer)"},
      {table_with("", "relu").dump(), "not a family's target"},
      {table_with("", "reduction.row_sum_family_stream_4_f32").dump(), "takes no 'n'"}};
  for (const auto& [table, cause] : causes) {
    EXPECT_EQ(emit_with(table), ExitCode::bad_input);
    EXPECT_THAT(err, HasSubstr(cause));
    EXPECT_EQ(run("tune relu --set n=100 --tuning @t.json"), ExitCode::bad_input);
    EXPECT_EQ(read_file(folder / "t.json"), table);
  }
  EXPECT_EQ(run("emit relu --tuning @absent.json"), ExitCode::bad_input);
  EXPECT_EQ(run("tune *relu*"), ExitCode::bad_input);
  EXPECT_EQ(run("tune relu --backend sim"), ExitCode::bad_input);
}

TuningProblem relu_problem(const Schedule& start) {
  const Sizes sizes{{"n", 1 << 16}};
  return {.request = {DType::f32, kind_of("relu"), sizes, start},
          .test = {.sizes = sizes, .inputs = {{"src", Recipe{}}}},
          .variant = "tiled",
          .pinned = {{"streaming", 0}, {"items", 1}}};
}

TEST(ScheduleSearch, ChecksEachScheduleThatItTimesAndKeepsToThePins) {
  const ScheduleSearch search =
      search_schedules(family_of("relu"), relu_problem({.vector = 8, .variant = "tiled"}),
                       dynamic_cast<Hardware&>(test_device("cpu")));
  EXPECT_GE(search.timed.size(), 3);
  EXPECT_EQ(search.tally.passed, std::ssize(search.timed) * kCasesPerBatch);
  for (const Candidate& candidate : search.timed)
    EXPECT_EQ(candidate.schedule.items + candidate.schedule.streaming, 1);
}

TEST(ScheduleSearch, TimesTheSameCodeOnce) {
  Family family = family_of("relu");
  family.variants.front().knobs.push_back({"stages", {1, 2}});
  TuningProblem problem = relu_problem({.vector = 8, .variant = "tiled"});
  problem.pinned["vector"] = 8;
  EXPECT_THAT(search_schedules(family, problem, dynamic_cast<Hardware&>(test_device("cpu"))).timed,
              testing::SizeIs(1));
}

TEST(ScheduleSearch, NeverTimesAScheduleThatIsWrong) {
  Family family = family_of("relu");
  family.body = [](Builder& k, const Operands& a) {
    (k.schedule().vector == 16 ? clipped_relu(0.5) : family_of("relu").body)(k, a);
  };
  const ScheduleSearch search =
      search_schedules(family, relu_problem({.vector = 8, .variant = "tiled"}),
                       dynamic_cast<Hardware&>(test_device("cpu")));
  EXPECT_THAT(search.failure.value().subject->target(), HasSubstr("1v16"));
  EXPECT_EQ(search.timed.size(), 1);
}

TEST_F(CommandLine, AllEntriesAreCheckedButThoseForAGpuAreTimedOnACpuOnlyIfNamed) {
  const auto timed = [&](const std::string& what) {
    EXPECT_EQ(run("run --dtype f32 --backend cpu --cases 1 --max-elements 4096 --out @o "
                  "--json @r.json " +
                  what),
              ExitCode::held)
        << err;
    std::vector<std::string> targets;
    for (const Json report = json(); const Json& timing : report["benchmarks"])
      targets.push_back(timing["target"]);
    return targets;
  };
  EXPECT_THAT(timed("relu"), testing::ElementsAre(HasSubstr("_tiled_1v")));
  const Json checks = json()["checks"];
  EXPECT_GT(checks.size(), 2);
  EXPECT_GT(timed("*.relu*").size(), 1);
  EXPECT_EQ(json()["checks"].size(), checks.size());
}

TEST_F(CommandLine, ALongRunEndsWithALineForEachOp) {
  known.push_back(broken.entry({{32}}));
  ASSERT_EQ(run("run gelu add silu altered.* --backend cpu --cases 20 --seed 1 --max-elements 4096 "
                "--out @o"),
            ExitCode::finding)
      << err;
  EXPECT_THAT(out, testing::ContainsRegex("\ngelu +10 +200 passed +[0-9.]+ GB/s"));
  EXPECT_THAT(out, testing::ContainsRegex("\nrelu +1 +FAILED"));
  EXPECT_THAT(out, HasSubstr("assay replay "));
  EXPECT_THAT(out, Not(HasSubstr("gelu_family")));
  EXPECT_THAT(read_file(folder / "o/report.txt"), HasSubstr("gelu_family"));
}

TEST_F(CommandLine, BenchAtGivenSizesKeepsWhatIsNamedBesideTheOp) {
  ASSERT_EQ(run("bench layernorm normalization.layernorm_family_stream_4_f32 " ASSAY_EXAMPLES
                "/layernorm.tensor --set rows=3 --set cols=8 --dtype f32 --backend cpu --cached "
                "--cases 5 --out @o --json @r.json"),
            ExitCode::held)
      << err;
  EXPECT_EQ(json()["benchmarks"].size(), 3);
}

TEST_F(CommandLine, BenchAtGivenSizesBendsThePickToAVariantOrKnob) {
  for (const auto& [setting, target] : Named<std::string>{
           {"variant=split", "split_1v"}, {"variant=stream", "stream_1v"}, {"vector=8", "_1v8"}}) {
    ASSERT_EQ(run("bench softmax --set rows=4 --set cols=100 --dtype f32 --backend cpu --cached "
                  "--out @o --json @r.json --set " +
                  setting),
              ExitCode::held)
        << err;
    ASSERT_EQ(json()["benchmarks"].size(), 1);
    EXPECT_THAT(json()["benchmarks"][0]["target"], HasSubstr(target));
  }
}

TEST_F(CommandLine, ThePickForManyShortRowsIsTimedAndChecked) {
  ASSERT_EQ(
      run("bench gather --set rows=4 --set cols=4 --set count=20000 --dtype f32 --backend cpu "
          "--cached --out @o --json @r.json"),
      ExitCode::held)
      << err;
  EXPECT_EQ(json()["benchmarks"].size(), 1);
  ASSERT_EQ(run("check softmax --set rows=20000 --set cols=4 --set variant=staged --dtype f32 "
                "--backend cpu --cases 1 --out @o"),
            ExitCode::held)
      << err;
  EXPECT_THAT(out, HasSubstr("staged_1v16c16_f32"));
}

TEST_F(CommandLine, BenchDoesNotPassWithoutATimeAtTheSizesGiven) {
  EXPECT_EQ(run("bench matmul --set m=2 --set n=2 --set k=300000 --dtype f32 --backend cpu "
                "--cached --out @o"),
            ExitCode::undecided);
  EXPECT_THAT(out, HasSubstr("has no time on cpu"));
}

TEST_F(CommandLine, EmitsAVariantThatIsMadeForTheOtherProcessor) {
  for (const char* words :
       {"pipelined --backend cpu", "tensor --backend cpu", "packed --backend cuda"})
    EXPECT_EQ(run(fmt::format("emit matmul --set variant={}", words)), ExitCode::held) << err;
}

TEST_F(CommandLine, ExhaustiveTriesEveryHalf) {
  ASSERT_EQ(run("check --exhaustive --dtype bf16 --backend cpu --json @r.json"), ExitCode::held)
      << err;
  const Json records = json()["exhaustive"];
  ASSERT_EQ(records.size(), 3);
  for (const Json& record : records) EXPECT_EQ(record["inputs"], 65536);
  EXPECT_EQ(records[0]["worst_ulp"], 0);
  EXPECT_NEAR(records[2]["worst_ulp"].get<double>(), 0.5, 1e-3);

  EXPECT_EQ(run("check --exhaustive relu relu --dtype f16 --backend cpu --db @h.db"),
            ExitCode::held)
      << out;
  EXPECT_EQ(run("check --exhaustive gelo"), ExitCode::bad_input);
  EXPECT_THAT(err, HasSubstr("did you mean 'gelu'"));
  EXPECT_EQ(run("check --exhaustive exp --backend sim"), ExitCode::bad_input);
  EXPECT_EQ(run("check --exhaustive exp --cases 5"), ExitCode::bad_input);
}

}  // namespace
}  // namespace assay
