#include "app/results/findings.h"
#include "app/tests/fixture.h"
#include "core/tensor/tests/support.h"
#include "properties/subjects/program/random_programs.h"

namespace assay {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

class ProgramFiles : public CommandLine {
 protected:
  void write(std::string_view name, const std::string& statements) const {
    write_file(folder / name, tensor::program_text(statements));
  }
  void SetUp() override {
    write("p.tensor", "size n = 64; input x: f32[n], k: i32; output x * n, k + 1, x > 1");
  }
};

TEST_F(ProgramFiles, EveryExamplePassesOnEveryBackEndPresent) {
  int examples = 0;
  for (const auto& entry : std::filesystem::directory_iterator(ASSAY_EXAMPLES)) {
    if (entry.path().extension() != ".tensor") continue;
    write_file(folder / "e.tensor", read_file(entry.path()));
    EXPECT_EQ(run("check @e.tensor --cases 4 --max-elements 20000 --out @o"), ExitCode::held)
        << out << err;
    ++examples;
  }
  EXPECT_GE(examples, 5);
}

TEST_F(ProgramFiles, EvalTakesSizesFromTheArraysAndWritesEachOutput) {
  save("x.npy", {DType::f64, {2}, {0.5, 3}});
  save("k.npy", {DType::i64, {}, {41}});
  for (const std::string backend : {"oracle", "sim", "cpu"}) {
    ASSERT_EQ(run("eval @p.tensor --input x=@x.npy --input k=@k.npy --out @o --backend " + backend),
              ExitCode::held)
        << err;
    EXPECT_EQ(read_npy(folder / "o/dst.npy"), HostTensor(DType::f32, {2}, {1, 6}));
    EXPECT_EQ(read_npy(folder / "o/dst1.npy"), HostTensor(DType::i32, {}, {42}));
    EXPECT_EQ(read_npy(folder / "o/dst2.npy"), HostTensor(DType::i1, {2}, {0, 1}));
  }
}

TEST_F(ProgramFiles, BenchTimesTheLoweringForEachDevice) {
  ASSERT_EQ(run("bench @p.tensor --backend cpu --set n=1000 --cases 1 --json @r.json"),
            ExitCode::held)
      << err;
  ASSERT_EQ(json()["benchmarks"].size(), 1);
  EXPECT_EQ(json()["benchmarks"][0]["name"], "tensor.test_cpu/n:1000");
  EXPECT_EQ(json()["benchmarks"][0]["bytes"], 9008);
}

TEST_F(ProgramFiles, OneThatCannotBeMadeSmallGetsFewerCases) {
  write("large.tensor", "input x: f32[n=8000000]; output -x");
  ASSERT_EQ(run("check @large.tensor elementwise.add8x4_f32 --backend cpu --json @r.json"),
            ExitCode::held);
  EXPECT_THAT(out, HasSubstr("3 of 4 entries got fewer cases"));
  EXPECT_LT(json()["cases"], 120);
  EXPECT_GT(json()["cases"], 100);
}

TEST_F(ProgramFiles, EmptyCasesDoNotMakeAnUncheckableProgramPass) {
  write("wild.tensor", "size n = 4; input x: f32[n]; output sin(exp(max(min(x, 2), 1)) * 1e30)");
  EXPECT_EQ(run("check @wild.tensor --backend sim --max-elements 2 --cases 200"),
            ExitCode::undecided);
  EXPECT_THAT(out,
              AllOf(testing::ContainsRegex("[1-9] passed"), HasSubstr("allows almost any dst")));
  EXPECT_EQ(run("check @wild.tensor --backend sim --set n=0 --cases 2"), ExitCode::held);
}

TEST_F(ProgramFiles, EmitShowsLaunchesAndKernels) {
  ASSERT_EQ(run("emit @p.tensor --format ptx"), ExitCode::held) << err;
  EXPECT_THAT(out, AllOf(HasSubstr("// launch kernel 1: tensor_mul(dst, x)"),
                         HasSubstr(".entry tensor_gt")));
  ASSERT_EQ(run("emit @p.tensor --format tensor --set n=3"), ExitCode::held) << err;
  EXPECT_THAT(out, HasSubstr("v2 = constant(f32[n=3], 3)"));
}

TEST_F(ProgramFiles, BadInputIsRefusedWithItsCause) {
  write("bad.tensor", "input x: f32[n=2];output x + y");
  write("call.tensor", "input x: f32[n=2];output custom_call(x, target=\"nowhere\")");
  write("fixed.tensor", "input x: f32[n=2];output x");
  save("three.npy", {DType::f32, {3}});
  save("cube.npy", {DType::f32, {3, 1, 2}});
  const std::vector<std::pair<std::string, std::string>> faults{
      {"check @bad.tensor", "bad.tensor:3:12: 'y' is not defined"},
      {"check @call.tensor", "call.tensor:3:8: no kernel has the target \"nowhere\""},
      {"check @gone.tensor", "cannot read"},
      {"check @p.tensor @fixed.tensor", "another file's program is also named \"test\""},
      {"check @p.tensor --set n=2000000000",
       "with n=2000000000: 3:8: 8000000000 bytes in one value"},
      {"check @p.tensor --set fuse=2", "fuse must be 0 or 1"},
      {"eval @p.tensor --input x=@three.npy", "needs --input k="},
      {"eval @p.tensor --input k=@three.npy", "k has 0 axes"},
      {"eval gather --input src=@three.npy", "src has 2 axes"},
      {"check cross_entropy --input logits=@cube.npy --input targets=@three.npy",
       "logits has shape [3, 1, 2] but targets has [3]"},
      {"eval @fixed.tensor --input x=@three.npy", "axis 0 of x must have extent 2, not 3"},
      {"check tensor --input x=@three.npy", "make their own inputs"},
      {"bench tensor", "can only be checked"},
      {"emit softmax --format tensor", "only a .tensor file"}};
  for (const auto& [line, cause] : faults) {
    EXPECT_EQ(run(line), ExitCode::bad_input) << line;
    EXPECT_THAT(err, HasSubstr(cause));
  }
}

TEST_F(ProgramFiles, RandomProgramsReportTheCellsThatTheyReached) {
  ASSERT_EQ(run("check tensor --backend sim --dtype i64 --cases 60 --json @r.json"), ExitCode::held)
      << err;
  const Json report = json();
  EXPECT_EQ(report["cases"], 60);
  std::map<std::string, int64_t> cases;
  for (const Json& cell : report["coverage"])
    cases[fmt::format("{} {}", cell["op"].get<std::string>(), cell["dtype"].get<std::string>())] =
        cell["cases"];
  EXPECT_GT(cases.at("sub i64"), 0);
  EXPECT_EQ(cases.at("sub f64"), 0);
  EXPECT_FALSE(cases.contains("exp i64"));
  EXPECT_THAT(out, testing::ContainsRegex("sim reached [0-9]+ of 325 op"));
}

TEST_F(ProgramFiles, AFindingIsSavedAsAProgramThatReplaysAndCanBeEdited) {
  const auto [subject, test, is_directed] = RandomPrograms().draw({}, 1).front();
  Report report;
  record_finding(report, *subject, test, {FindingKind::mismatch, ""}, "sim", folder / "o");
  const std::string file = report.findings.at(0).case_file;
  EXPECT_THAT(file, testing::EndsWith(".tensor"));
  EXPECT_EQ(read_file(file), subject->info().program_text);
  EXPECT_EQ(run("replay --backend sim " + file), ExitCode::held) << err;
  write_file(file, "program edited\noutput y\n");
  EXPECT_EQ(run("replay --backend sim " + file), ExitCode::bad_input);
  EXPECT_THAT(err, HasSubstr(".tensor:2:8: 'y' is not defined"));
  EXPECT_EQ(run("replay --backend sim " +
                std::filesystem::path(file).replace_extension(".json").string()),
            ExitCode::held)
      << err;
}

TEST_F(CommandLine, EvalGivesAMatmulTheRankOfItsOperands) {
  save("a.npy", {DType::f32, {1, 2}, {1, 2}});
  save("b.npy", {DType::f32, {2, 3}, {1, 2, 3, 4, 5, 6}});
  ASSERT_EQ(run("eval matmul --input lhs=@a.npy --input rhs=@b.npy --out @o"), ExitCode::held)
      << err;
  const HostTensor product = read_npy(folder / "o/dst.npy");
  EXPECT_THAT(product.shape(), ElementsAre(1, 3));
  EXPECT_THAT(product.values(), ElementsAre(9, 12, 15));
}

}  // namespace
}  // namespace assay
