#include "app/tests/manifest_fixture.h"
#include "properties/cases/case_source.h"

namespace assay {
namespace {

using testing::HasSubstr;

class Validate : public WithManifest {
 protected:
  /// A relu whose loop has this body.
  void write_relu(const std::string& body, const std::string& keys = "",
                  const std::string& domain = "n = { min = 1, max = 100000 }") const {
    write_library(
        "void k(float* dst, const float* src, int64_t n, int threads) {\n  for (int64_t i = 0; i < "
        "n; ++i) { " +
            body + " }\n}",
        fmt::format("op = 'relu'\nargs = ['dst', 'src', 'n', 'threads']\n{}\n[domain]\nthreads = "
                    "[64, 192, 256]\n{}",
                    keys, domain));
  }
  /// A row_max that finds row r at `start`.
  void write_row_max(const std::string& start, const std::string& keys,
                     const std::string& domain) const {
    write_library(
        "void k(float* dst, const float* src, int64_t rows, int64_t cols, int64_t stride) {\n"
        "  for (int64_t r = 0; r < rows; ++r) {\n    dst[r] = -INFINITY;\n"
        "    for (int64_t c = 0; c < cols; ++c) if (src[" +
            start + " + c] > dst[r]) dst[r] = src[" + start + " + c];\n  }\n}",
        fmt::format("op = 'row_max'\n{}\n[domain]\n{}", keys, domain));
  }

  const std::string relu = "dst[i] = src[i] > 0 ? src[i] : 0;";
};

TEST_F(Validate, TheCpuExamplePassesAndSaysWhatWasNotChecked) {
  for (const char* file : {"rmsnorm.c", "rmsnorm.toml"})
    std::filesystem::copy(std::filesystem::path(ASSAY_EXAMPLES) / "cpu" / file, folder / file);
  compile("rmsnorm");
  ASSERT_EQ(run("validate @rmsnorm.toml --json @r.json"), ExitCode::held) << out << err;
  const Json gate = json()["gates"][0];
  for (const Json& step : gate["steps"]) EXPECT_EQ(step["verdict"], "pass") << step;
  EXPECT_EQ(gate["steps"].size(), 6);
  EXPECT_EQ(gate["repeatable"], true);
  EXPECT_GT(gate["smallest_relative_error"], 1e-7);
  EXPECT_LT(gate["smallest_relative_error"], 2e-6);
  EXPECT_THAT(out, HasSubstr("races and stray reads"));
  EXPECT_THAT(json()["benchmarks"][0]["peer"], HasSubstr("rmsnorm_family"));
}

TEST_F(Validate, CatchesTheSmallestErrorThatAPassClaims) {
  const auto write = [&](double error) {
    write_library(fmt::format("void k(float* dst, const float* src, int n) {{ for (int i = 0; i < "
                              "n; ++i) dst[i] = src[i] / (1 + exp(-(double)src[i])) * (1 + {}); }}",
                              error),
                  "op = 'silu'\nargs = ['dst', 'src', 'n']\nvalues = 'finite'\n[domain]\nn = { min "
                  "= 1, max = 4096 }");
  };
  write(0);
  ASSERT_EQ(validate(), ExitCode::held) << out;
  const double claimed = json()["gates"][0]["smallest_relative_error"];
  write(claimed);
  expect_finding(validate(), "mismatch");
}

TEST_F(Validate, NamesWhatTheFailingCasesShare) {
  write_relu("if (i < n / 4 * 4) " + relu);
  EXPECT_EQ(expect_finding(validate(), "unwritten_output")["sizes"]["n"], 1);
  EXPECT_THAT(out, HasSubstr("only when n % 4 != 0 ("));

  write_relu("dst[i] = src[i] == -INFINITY ? NAN : fmaxf(src[i], 0);");
  expect_finding(validate(), "mismatch");
  EXPECT_THAT(out, HasSubstr("only when src holds -inf ("));
  EXPECT_THAT(out, HasSubstr("src = [-inf]"));

  write_relu(relu + " if (threads == 192) dst[i] = -1;");
  expect_finding(validate("--cases 400 --max-elements 4096"), "mismatch");
  EXPECT_THAT(out, HasSubstr("only when threads = 192 ("));
}

TEST_F(Validate, ACrashShrinksAndTheNextKernelStillRuns) {
  write_relu(relu);
  std::filesystem::rename(folder / "k.so", folder / "right.so");
  std::string right = read_file(folder / "k.toml");
  write_file(folder / "right.toml", right.replace(right.find("k.so"), 1, "right"));
  write_relu(relu + " if (i == 36) *(volatile int*)0 = 1;");
  EXPECT_EQ(
      expect_finding(validate("@right.toml --cases 60 --max-elements 4096"), "crash")["sizes"]["n"],
      37);
  EXPECT_THAT(out, HasSubstr("SIGSEGV"));
  EXPECT_THAT(out, HasSubstr("n >= 37"));
  EXPECT_EQ(json()["gates"][1]["steps"].back()["name"], "time");
}

// Each new setting stalls its first call, as a compile would.
TEST_F(Validate, ATimeLimitKeepsTheSettingsInOrder) {
  write_library(
      "void k(float* dst, const float* src, int64_t n, int knob) {\n"
      "  static char seen[64];\n  if (!seen[knob]) usleep(20000);\n  seen[knob] = 1;\n"
      "  for (int64_t i = 0; i < n; ++i) dst[i] = src[i] > 0 && knob != 7 ? src[i] : 0;\n}",
      "op = 'relu'\nargs = ['dst', 'src', 'n', 'knob']\n[domain]\nn = { min = 1, max = 64 }\n"
      "knob = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]");
  const auto cases_until_found = [&](const std::string& words) {
    EXPECT_EQ(run(words + " @k.toml --jobs 1 --out @out --json @r.json"), ExitCode::finding) << err;
    return json()["cases"];
  };
  const Json in_order = cases_until_found("check --cases 5000");
  EXPECT_GT(in_order, 2 * kCasesPerBatch);
  EXPECT_EQ(cases_until_found("check --time 1m"), in_order);
  EXPECT_EQ(cases_until_found("validate --time 1m"), cases_until_found("validate --cases 5000"));
}

TEST_F(Validate, AHangIsAFindingThatShrinks) {
  write_relu(relu + " while (i == 5) pause();", "timeout = 0.5");
  EXPECT_EQ(expect_finding(run("check @k.toml --out @out --json @r.json"), "timeout")["sizes"]["n"],
            6);
}

TEST_F(Validate, AKernelThatIsMerelySlowDoesNotFail) {
  write_relu(relu + " usleep(100);", "timeout = 0.5");
  EXPECT_EQ(run("check @k.toml --cases 1 --set n=65536"), ExitCode::undecided) << out;
  EXPECT_THAT(out, HasSubstr("too slow at n=65536"));
}

TEST_F(Validate, OneStallIsReportedButIsNoHang) {
  write_file(folder / "stall", "");
  write_relu(
      fmt::format("{} if (i == 5 && n < 50 && unlink({:?}) == 0) pause();", relu, folder / "stall"),
      "timeout = 0.5");
  EXPECT_EQ(validate(), ExitCode::held) << out;
  EXPECT_THAT(out, HasSubstr("why 1 case ran out of time once and not again"));
}

TEST_F(Validate, AHangThatComesAndGoesIsAFinding) {
  write_relu("static int calls; " + relu + " if (i == 5 && ++calls == 100) pause();",
             "timeout = 0.5");
  EXPECT_EQ(validate(), ExitCode::finding) << out;
  EXPECT_EQ(json()["findings"][0]["kind"], "timeout");
}

TEST_F(Validate, SaysIfAnotherContractAllowsTheResult) {
  write_relu("dst[i] = src[i] < 0 ? 0 : src[i];", "nan = 'ignore'");
  expect_finding(validate(), "mismatch");
  EXPECT_THAT(out, HasSubstr("within what nan = \"either\" allows"));
  write_relu(relu + " dst[0] = -1;");
  expect_finding(validate(), "mismatch");
  EXPECT_THAT(out, testing::Not(HasSubstr("within what")));
}

TEST_F(Validate, ASparseRequirementStillReachesLargeSizes) {
  write_relu("if (i < 4096) " + relu, "require = ['n % 1000 == 17']");
  EXPECT_EQ(expect_finding(validate("--cases 100"), "unwritten_output")["sizes"]["n"], 5017);
  write_relu(relu, "require = ['n * n % 99991 == 4']");
  EXPECT_EQ(validate("--cases 1000 --max-elements 4096"), ExitCode::held) << out;
  EXPECT_THAT(out, HasSubstr("It ran with n = 2."));
}

TEST_F(Validate, NothingToJudgeIsNoPass) {
  write_relu(relu, "", "n = 0");
  EXPECT_EQ(validate(), ExitCode::undecided) << out;
}

TEST_F(Validate, ACopyPastBothEndsIsFound) {
  write_library(
      "void k(float* dst, const float* src, int cols) { for (int i = 0; i <= cols; ++i) dst[i] = "
      "src[i]; }",
      "op = 'transpose'\nargs = ['dst', 'src', 'cols']\n[domain]\nrows = 1\ncols = { min = 1, max "
      "= 99 }");
  expect_finding(validate(), "out_of_bounds");
}

TEST_F(Validate, ShrunkAndReplayedCasesKeepTheManifestsPromises) {
  write_library(
      "void k(float* dst, const float* src, const int* at, int count) { for (int i = 0; i < count; "
      "++i) dst[i] = src[(uint8_t)at[i]]; }",
      "op = 'gather'\nargs = ['dst', 'src', 'indices', 'count']\nindices = 'in_range'\n"
      "[domain]\nrows = { min = 0, max = 999 }\ncols = 1\ncount = { min = 1, max = 99 }");
  EXPECT_GT(expect_finding(validate(), "mismatch")["sizes"]["rows"], 256);

  const std::string keeps_nan = "dst[i] = src[i] < 0 ? 0 : src[i];";
  write_relu(keeps_nan, "nan = 'ignore'");
  expect_finding(validate(), "mismatch");
  write_relu(keeps_nan, "values = 'finite'");
  EXPECT_EQ(run("replay " + json()["findings"][0]["case_file"].get<std::string>()),
            ExitCode::bad_input);
  EXPECT_THAT(err, HasSubstr("src holds nan, which values = \"finite\" rules out"));
}

TEST_F(Validate, RepeatsShowAFaultThatComesAndGoes) {
  write_relu("static int calls; " + relu + " if (i == 5000 && ++calls % 20 == 0) dst[i] = -1;");
  const Json saved = expect_finding(validate("--cases 20 --max-elements 4096"), "mismatch");
  EXPECT_EQ(json()["gates"][0]["steps"].back()["name"], "repeats");
  // On a busy machine, shrinking may run out of time just short of 5001.
  EXPECT_LT(saved["sizes"]["n"], 6000);
  EXPECT_GT(saved["runs"], 20);
  EXPECT_THAT(out, HasSubstr("it fails in some runs and not in others"));
}

TEST_F(Validate, AFaultThatHardlyEverShowsStillShrinksAndReplays) {
  write_relu("static int calls; " + relu + " if (i == 5 && ++calls % 200 == 0) dst[i] = -1;");
  EXPECT_EQ(expect_finding(validate("--cases 400 --max-elements 4096"), "mismatch")["sizes"]["n"],
            6);
}

TEST_F(Validate, SaysWhenRepeatsDifferWithinTheRadius) {
  write_library(
      "void k(float* dst, const float* src, int rows, int cols) {\n  static int calls; ++calls;\n"
      "  for (int r = 0; r < rows; ++r) { dst[r] = 0; for (int c = 0; c < cols; ++c) dst[r] += "
      "src[r * cols + (c + calls) % cols]; }\n}",
      "op = 'row_sum'\nargs = ['dst', 'src', 'rows', 'cols']\n[domain]\nrows = { min = 1, max = 9 "
      "}\ncols = { min = 1, max = 99 }");
  EXPECT_EQ(validate(), ExitCode::held) << out;
  EXPECT_THAT(out, HasSubstr("NOT bit-identical"));
}

TEST_F(Validate, AReadOfGarbageShowsEvenThroughAMaximum) {
  // NaN, which is what the guard bands first hold, never wins a comparison.
  write_library(
      "void k(float* dst, const float* src, int cols) { *dst = -INFINITY; for (int c = 0; c <= "
      "cols; ++c) if (src[c] > *dst) *dst = src[c]; }",
      "op = 'row_max'\nargs = ['dst', 'src', 'cols']\n[domain]\nrows = 1\ncols = { min = 1, max = "
      "99 }");
  expect_finding(validate(), "mismatch");
  EXPECT_THAT(out, HasSubstr("when unwritten memory holds large numbers"));
}

TEST_F(Validate, PadsRowsForAKernelThatTakesAStride) {
  const std::string keys = "args = ['dst', 'src', 'rows', 'cols', 'src_stride']";
  const std::string domain = "rows = { min = 1, max = 99 }\ncols = { min = 1, max = 99 }";
  write_row_max("r * stride", keys, domain);
  EXPECT_EQ(validate(), ExitCode::held) << out;
  write_row_max("r * cols", keys, domain);
  EXPECT_TRUE(expect_finding(validate(), "mismatch")["paddings"].contains("src"));
  EXPECT_THAT(out, HasSubstr("rows are padded"));
}

TEST_F(Validate, TriesInPlaceOnlyWhenAskedTo) {
  const std::string clears_first = "dst[i] = 0; if (src[i] > 0) dst[i] = src[i];";
  write_relu(clears_first);
  EXPECT_EQ(validate(), ExitCode::held) << out;
  write_relu(clears_first, "in_place = ['dst', 'src']");
  EXPECT_EQ(expect_finding(validate(), "mismatch")["in_place"], true);
  EXPECT_THAT(out, HasSubstr("only when it runs in place"));
}

TEST_F(Validate, AManifestChoosesWhatReluDoesWithNan) {
  const std::string as_pytorch = "dst[i] = src[i] <= 0 ? 0 : src[i] + 0;";
  write_relu(as_pytorch, "nan = 'propagate'");
  EXPECT_EQ(validate(), ExitCode::held) << out;
  write_relu(as_pytorch);
  EXPECT_EQ(validate(), ExitCode::held) << out;
  EXPECT_THAT(out, HasSubstr("Its max and min propagate NaN."));
  write_relu(as_pytorch, "nan = 'ignore'");
  expect_finding(validate("--cases 500 --max-elements 4096"), "mismatch");
  write_relu(relu, "nan = 'propagate'");
  expect_finding(validate("--cases 500 --max-elements 4096"), "mismatch");
}

TEST_F(Validate, LargeCasesFindAnIndexThatWraps) {
  write_row_max("(r * cols & 0xffffff)",
                "args = ['dst', 'src', 'rows', 'cols', '0']\nvalues = 'finite'",
                "rows = { min = 1, max = 20000 }\ncols = { min = 1, max = 1000 }");
  const Json saved = expect_finding(validate("--cases 20"), "mismatch");
  EXPECT_EQ(json()["gates"][0]["steps"].back()["name"], "large");
  EXPECT_EQ(saved["sampled"], true);
  EXPECT_GT(saved["sizes"]["rows"].get<int64_t>() * saved["sizes"]["cols"].get<int64_t>(), 1 << 24);
}

TEST_F(Validate, LargeCasesFindANarrowCounter) {
  write_library(
      "void k(int* dst, const float* data, int bins, int count, float lo, float width) {\n  const "
      "float upper = lo + bins * width;\n"
      "  for (int i = 0; i < count; ++i) if (data[i] >= lo && data[i] < upper) {\n"
      "    const float bin = (data[i] - lo) / width; if (bin < bins) dst[(int)bin] = "
      "(dst[(int)bin] + 1) & 0xffff; }\n}",
      "op = 'histogram'\nargs = ['dst', 'data', 'bins', 'count', 'lo', 'width']\n[domain]\nbins = "
      "{ min = 1, max = 64 }\ncount = { min = 1, max = 70000 }");
  const Json saved = expect_finding(validate("--cases 1 --set bins=5"), "mismatch");
  EXPECT_EQ(saved["sizes"]["count"], 65536);
}

TEST_F(Validate, TakesAProgramAsTheSpecification) {
  write_file(folder / "spec.tensor",
             "program shifted\ninput x: f32[rows, cols], by: f32\ntop = reduce_max(x, "
             "over=[cols])\noutput x * by, top\n");
  const auto write = [&](const char* first_column) {
    write_library(
        fmt::format(
            "void k(float* y, float* top, const float* x, double by, int rows, int cols) {{\n"
            "  for (int r = 0; r < rows; ++r) {{ top[r] = -INFINITY;\n"
            "    for (int c = 0; c < cols; ++c) y[r * cols + c] = x[r * cols + c] * (float)by;\n"
            "    for (int c = {}; c < cols; ++c) top[r] = fmaxf(top[r], x[r * cols + c]); }}\n}}",
            first_column),
        "program = 'spec.tensor'\nargs = ['dst', 'dst1', 'x', 'by:f64', 'rows', "
        "'cols']\n[domain]\nrows = { min = 1, max = 50 }\ncols = { min = 2, max = 50 }");
  };
  write("0");
  EXPECT_EQ(validate(), ExitCode::held) << out << err;
  write("1");
  expect_finding(validate(), "mismatch");
  EXPECT_THAT(out, HasSubstr("dst1[0]"));
}

TEST_F(Validate, ChecksTheShapesInAList) {
  write_relu(relu + " if (n == 50257) dst[i] = -1;");
  write_file(
      folder / "models.csv",
      "\xef\xbb\xbfShapes in use\r\n\r\nModel;N\r\n\"small; old\";768\r\n;\r\nlarge;50257\r\n");
  EXPECT_EQ(expect_finding(validate("--cases 20 --shapes @models.csv"), "mismatch")["sizes"]["n"],
            50257);

  write_file(folder / "models.csv", "n\n768\n200000\n");
  EXPECT_EQ(validate("--cases 20 --max-elements 4096 --shapes @models.csv"), ExitCode::undecided);
  EXPECT_THAT(out, HasSubstr("models.csv:3: n=200000 is outside"));
  write_file(folder / "models.csv", "n\n1,024\n");
  EXPECT_EQ(validate("--shapes @models.csv"), ExitCode::bad_input);
  EXPECT_THAT(err, HasSubstr("models.csv:2: the row has more cells"));
}

TEST_F(Validate, ACaseFindsItsManifestAfterBothHaveMoved) {
  write_relu("dst[i] = src[i];");
  expect_finding(validate(), "mismatch");
  const std::filesystem::path saved = json()["findings"][0]["case_file"].get<std::string>();
  std::filesystem::create_directory(folder / "moved");
  for (const char* name : {"k.so", "k.toml", "out"})
    std::filesystem::rename(folder / name, folder / "moved/" + name);
  EXPECT_EQ(run("replay @moved/out/cases/" + saved.filename().string()), ExitCode::finding) << err;
}

TEST_F(Validate, OtherCommandsTakeAManifest) {
  write_relu(relu);
  EXPECT_EQ(run("run @k.toml elementwise.add8x4_f32 --backend sim,cpu --cases 20 --max-elements "
                "4096 --out @out --json @r.json"),
            ExitCode::held)
      << out << err;
  EXPECT_EQ(json()["benchmarks"].size(), 2);
  save("x.npy", {DType::f32, {2}, {-1, 2}});
  EXPECT_EQ(run("eval @k.toml --input src=@x.npy --out @out"), ExitCode::held) << err;
  EXPECT_THAT(read_npy(folder / "out/dst.npy").values(), testing::ElementsAre(0, 2));
  EXPECT_EQ(run("check @k.toml --backend sim"), ExitCode::undecided);
  EXPECT_THAT(err, HasSubstr("runs only on cpu"));
  EXPECT_EQ(run("check @k.toml --set threads=100"), ExitCode::bad_input);
  EXPECT_THAT(err, HasSubstr("no case with threads=100"));
}

TEST_F(Validate, AMissingFunctionIsNamed) {
  write_library("void other(void) {}", "op = 'relu'\nargs = ['dst', 'src', 'n']\n[domain]\nn = 4");
  expect_finding(validate(), "compile_error");
  EXPECT_THAT(out, HasSubstr("has no function \"k\""));
}

TEST_F(Validate, ASpecializationIsTimedBesideTheCatalogsPick) {
  ASSERT_EQ(run("validate softmax --set rows=8 --set cols=1000 --set threads_x=128 --cases 20 "
                "--json @r.json"),
            ExitCode::held)
      << out << err;
  EXPECT_THAT(json()["gates"][0]["target"], HasSubstr("softmax_family_registers_128"));
  EXPECT_THAT(out, HasSubstr("where the catalog's pick takes"));
  EXPECT_THAT(out, HasSubstr("anything but cols=1000, rows=8"));
  const Json checks = json()["checks"];
  for (const Json& check : checks) EXPECT_GE(check["passed"], 15) << check;
}

TEST_F(Validate, AnEntryThatTheCatalogCannotSelectFails) {
  known.push_back(broken.entry(Schedule::thread_blocks(4)));
  EXPECT_EQ(run("validate altered.* --out @out --json @r.json"), ExitCode::finding);
  EXPECT_EQ(json()["findings"][0]["kind"], "metadata");
  EXPECT_THAT(out, HasSubstr("its target does not lead back to it"));
}

TEST_F(Validate, InitNeverOverwrites) {
  EXPECT_EQ(run("validate --init softmax --out @"), ExitCode::held);
  write_file(folder / "softmax.cu", "mine");
  EXPECT_EQ(run("validate --init softmax --out @"), ExitCode::bad_input);
  EXPECT_EQ(read_file(folder / "softmax.cu"), "mine");
  EXPECT_EQ(run("validate --init sofmax"), ExitCode::bad_input);
  EXPECT_THAT(err, HasSubstr("did you mean 'softmax'?"));
  EXPECT_EQ(run("validate @softmax.cu"), ExitCode::bad_input);
  EXPECT_THAT(err, HasSubstr("needs a manifest"));
}

}  // namespace
}  // namespace assay
