#include "app/tests/fixture.h"
#include "core/device/tests/every_device.h"

namespace assay {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST_F(CommandLine, RunChecksTimesAndWritesItsReport) {
  ASSERT_EQ(run("run *add8x4* *.add*any_f16 --backend sim,cpu --cases 5 --seed 3 --out @o --json "
                "@r.json"),
            ExitCode::held)
      << err;
  const Json report = json();
  EXPECT_EQ(report, json("o/report.json"));
  EXPECT_EQ(report["schema"], 1);
  EXPECT_EQ(report["verdict"], "pass");
  EXPECT_EQ(report["cases"], 20);
  EXPECT_EQ(report["undecided"], 0);
  EXPECT_EQ(report["seed"], 3);
  EXPECT_EQ(report["findings"], Json::array());
  ASSERT_EQ(report["benchmarks"].size(), 1);
  EXPECT_EQ(report["benchmarks"][0]["name"], "assay.kernel.elementwise.add8x4_f32/n:8");
  EXPECT_GT(report["benchmarks"][0]["time_ns"], 0);
  EXPECT_THAT(out, testing::StartsWith(read_file(folder / "o/report.txt")));
  EXPECT_EQ(err, "");
}

TEST_F(CommandLine, AFindingIsShownSavedNotTimedAndReplayed) {
  known.push_back(broken.entry({{32}}));
  ASSERT_EQ(run("run altered.* --seed 1 --backend sim,cpu --out @o --json @r.json"),
            ExitCode::finding)
      << err;
  const Json finding = json()["findings"].at(0);
  const std::string file = finding["case_file"];
  EXPECT_EQ(finding["kind"], "mismatch");
  EXPECT_EQ(finding["backend"], "sim");
  EXPECT_EQ(finding["target"], known.back()->target());
  EXPECT_EQ(json()["benchmarks"], Json::array());
  EXPECT_THAT(out, testing::ContainsRegex(R"(dst\[0\]: expected .*, got 6 )"));
  EXPECT_THAT(out, HasSubstr("assay replay " + file + "\n"));

  EXPECT_EQ(run("replay --backend cpu " + file), ExitCode::finding);
  EXPECT_THAT(out, HasSubstr(finding["message"].get<std::string>()));
  const Altered mended("relu", clipped_relu(kInf));
  known.back() = mended.entry({{32}});
  EXPECT_EQ(run("replay --backend sim,cpu " + file), ExitCode::held);
}

TEST_F(CommandLine, AFindingSurvivesAnOutFolderThatCannotBeWritten) {
  known.push_back(broken.entry({{32}}));
  write_file(folder / "o", "a file");
  EXPECT_EQ(run("run altered.* --backend sim --out @o --json @r.json"), ExitCode::finding);
  EXPECT_THAT(out, HasSubstr("a case was not saved"));
  EXPECT_EQ(json()["verdict"], "fail");
}

TEST_F(CommandLine, ChecksGivenArrays) {
  save("logits.npy", materialize({Pattern::masked, 1}, DType::f64, {2, 2, 5003}));
  ASSERT_EQ(run("check softmax --input src=@logits.npy --backend sim,cpu"), ExitCode::held) << err;
  EXPECT_THAT(out, HasSubstr("converted from f64 to f32"));
  EXPECT_THAT(out, HasSubstr("is read as [4, 5003]"));
  EXPECT_THAT(out, HasSubstr("softmax_family_registers_512i10_f32"));
  EXPECT_THAT(out, Not(testing::ContainsRegex("f16|softmax2x4")));

  save("data.npy", {DType::f32, {4}, {-2, 0, kNaN, 6}});
  ASSERT_EQ(run("check histogram --input data=@data.npy --set bins=4 --backend cpu"),
            ExitCode::held)
      << err;
  EXPECT_THAT(out, HasSubstr("assuming lo=-2 width=2.00"));
}

TEST_F(CommandLine, EvalWritesTheResultOfEachBackend) {
  save("data.npy", {DType::f32, {6}, {0.99, 1, 1.49, 1.5, 2.99, 3}});
  for (const std::string backend : {"sim", "cpu", "oracle"}) {
    ASSERT_EQ(run(fmt::format("eval histogram --input data=@data.npy --set bins=4 --set lo=1 --set "
                              "width=0.5 --backend {0} --out @{0}",
                              backend)),
              ExitCode::held)
        << err;
    EXPECT_EQ(read_npy(folder / (backend + "/dst.npy")), HostTensor(DType::i32, {4}, {2, 1, 0, 1}));
  }
  save("x.npy", {DType::f16, {1, 2}, {-0.001, 0.001}});
  ASSERT_EQ(run("eval layernorm --input src=@x.npy --out @o"), ExitCode::held) << err;
  EXPECT_NEAR(read_npy(folder / "o/dst.npy").value(1), 0.001 / std::sqrt(1e-6 + 1e-5), 1e-3);
}

TEST_F(CommandLine, EvalGivesTheResultTheShapeOfItsInput) {
  save("x.npy", {DType::f32, {2, 1, 2}, {-1, 2, -3, 4}});
  ASSERT_EQ(run("eval relu --input src=@x.npy --out @o"), ExitCode::held) << err;
  EXPECT_EQ(read_npy(folder / "o/dst.npy"), HostTensor(DType::f32, {2, 1, 2}, {0, 2, 0, 4}));
}

TEST_F(CommandLine, EvalFitsAnyVariantToTheSizes) {
  save("x.npy", {DType::f64, {2, 33}, std::vector<double>(66, 1e300)});
  for (const std::string variant : {"pointwise", "stream", "staged", "registers"}) {
    EXPECT_EQ(run("eval softmax --input src=@x.npy --out @o --set variant=" + variant),
              ExitCode::held)
        << err;
    EXPECT_THAT(out, testing::AllOf(HasSubstr(variant), HasSubstr("66 of its values overflowed")));
  }
}

TEST_F(CommandLine, AFailedCommandLeavesNoEarlierPassStanding) {
  for (const char* file : {"r.json", "o/report.json"})
    write_file(folder / file, R"({"schema": 1, "command": "run", "verdict": "pass"})");
  EXPECT_EQ(run("check --cases 0 --json @r.json"), ExitCode::bad_input);
  EXPECT_EQ(json()["verdict"], "error");
  EXPECT_EQ(run("run nothing --out @o"), ExitCode::undecided);
  EXPECT_EQ(json("o/report.json")["verdict"], "undecided");
}

TEST_F(CommandLine, ListsEmitsAndDiagnoses) {
  ASSERT_EQ(run("list softmax --dtype f32 --json @r.json"), ExitCode::held);
  EXPECT_THAT(out,
              testing::ContainsRegex(
                  "softmax2x4_2x2_f32 +softmax +f32 +fixed +rows=2 cols=4 +grid 2, block 2x2"));
  EXPECT_THAT(out, Not(HasSubstr("log_softmax")));
  EXPECT_EQ(json()["entries"][0]["target"], "assay.kernel.normalization.softmax2x4_4x2_f32");

  ASSERT_EQ(run("emit elementwise.add16x8_f32"), ExitCode::held);
  EXPECT_THAT(out, testing::StartsWith("kernel assay_kernel_elementwise_add16x8_f32(dst: f32[]"));
  ASSERT_EQ(run("emit gelu --format ptx --dtype bf16 --set threads_x=96"), ExitCode::held);
  EXPECT_THAT(out, HasSubstr(".entry assay_kernel_elementwise_gelu_family_tiled_96v8_bf16"));
  ASSERT_EQ(run("emit relu --format llvm"), ExitCode::held);
  EXPECT_THAT(out, HasSubstr("@llvm.maxnum.v"));

  ASSERT_EQ(run("doctor --json @r.json"), ExitCode::held);
  const bool has_gpu = json()["components"][2]["status"] == "present";
  EXPECT_EQ(run("check *add8x4* --backend cuda"), has_gpu ? ExitCode::held : ExitCode::undecided);
}

TEST_F(CommandLine, ShowsProgressOnlyOnATerminal) {
  ASSERT_EQ(run("check *add8x4* --backend sim", true), ExitCode::held);
  EXPECT_THAT(err, HasSubstr("checking: 20 cases, 20%"));
  EXPECT_THAT(err, testing::EndsWith("\r\033[K"));
}

TEST_F(CommandLine, ATimeLimitEndsAnUnboundedCheck) {
  EXPECT_EQ(run("check *add8x4* --backend sim --time 1s --json @r.json"), ExitCode::held);
  EXPECT_GE(json()["seconds"], 1);
}

TEST_F(CommandLine, SaysWhenItCannotDecide) {
  save("huge.npy", {DType::f32, {1, 2}, {1e30, -1e30}});
  for (const auto& [line, reason] : Named<std::string>{
           {"check sofmax", "\"sofmax\" matches no op"},
           {"check histogram --dtype f16", "that dtype"},
           {"check *softmax*staged_any_f32 --set capacity=100000", "none of the 1 entries"},
           {"check add elementwise.add8x4_f32 --set n=9 --dtype f32 --backend sim",
            "add8x4_f32 was named"},
           {"check *add8x4* --set n=9", "none of the 1 entries"},
           {"check layernorm --backend sim --input src=@huge.npy", "1 undecided"}}) {
    EXPECT_EQ(run(line + " --json @r.json"), ExitCode::undecided) << line;
    EXPECT_THAT(out + err, HasSubstr(reason));
    EXPECT_EQ(json()["verdict"], "undecided");
  }
}

TEST_F(CommandLine, NamesTheCauseOfBadInput) {
  save("m.npy", {DType::f32, {2, 3}});
  save("v.npy", {DType::f32, {4}, {0.5, 1, 2, 3}});
  write_file(folder / "text", "1,2\n");
  const Named<std::string> complaints{
      {"", "assay [OPTIONS] [SUBCOMMAND]"},
      {"chek", "chek"},
      {"check --cases 0", "--cases: '0' is not an integer from 1"},
      {"check --seed -1", "--seed"},
      {"check --time soon", "not a duration"},
      {"check --backend gpu", "\"gpu\" is not a back end"},
      {"check --dtype float", "not a dtype"},
      {"check add --set n", "NAME=VALUE"},
      {"check add --set n=1 --set n=2", "twice"},
      {"check add --set n=1e3", "n must be a 64-bit integer"},
      {"check add --set cols=3", "there are capacity, items, n,"},
      {"check add --set vector=3", "power of two"},
      {"check softmax --set variant=online", "registers"},
      {"check histogram --set width=0", "width must be above 0"},
      {"check softmax --input x=@m.npy", "there are src"},
      {"check softmax --input src=@absent", "No such file"},
      {"check softmax --input src=@text", "does not start like a .npy"},
      {"check softmax --input src=@m.npy --set cols=4", "cols is 4 in --set but 3 in src"},
      {"check rmsnorm --input src=@m.npy --input scale=@v.npy", "cols is 4 in scale but 3 in src"},
      {"check histogram --input dst=@v.npy", "do not all fit"},
      {"check --input src=@m.npy", "name only the ops"},
      {"check add --json @text/r.json", "cannot write"},
      {"eval add --input lhs=@v.npy", "needs --input rhs"},
      {"eval scale --input src=@v.npy", "needs --set alpha"},
      {"eval activation.relu8x4_f32 --input src=@v.npy", "does not take n=4"},
      {"emit *softmax2x4*", "matches 3 entries"},
      {"emit elementwise.add8x4_f32 --set vector=4", "does not take vector=4"},
      {"eval add --input lhs=@m.npy --input rhs=@v.npy", "lhs has shape [2, 3] but rhs has [4]"},
      {"check elementwise.add8x2048_f32", "threads_x must be 1 to 1024"},
      {"check normalization.softmax2x400_registers_4_f32", "holds at most 4"},
      {"emit add --format asm", "asm"},
      {"bench add --backend sim", "no clock"},
      {"replay @text", "text: it is not valid JSON"}};
  for (const auto& [line, complaint] : complaints) {
    EXPECT_EQ(run(line), ExitCode::bad_input) << line;
    EXPECT_THAT(err, HasSubstr(complaint)) << line;
  }
}

}  // namespace
}  // namespace assay
