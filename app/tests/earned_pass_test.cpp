// What a kernel must have been through before it passes.

#include "app/tests/cuda_fixture.h"

namespace assay {
namespace {

using testing::HasSubstr;
using testing::Not;

/// The kernels are C functions, and the work is the default unless a test bounds it.
class EarnedPass : public WithManifest {
 protected:
  /// A relu that is wrong where the condition holds.
  void write_relu(const std::string& is_wrong, const std::string& rest) const {
    write_library(fmt::format("void k(float* dst, const float* src, int n, int knob) {{\n"
                              "  for (int i = 0; i < n; ++i) dst[i] = fmaxf(src[i], 0);\n"
                              "  if ({}) dst[n - 1] = -1; }}",
                              is_wrong),
                  "op = 'relu'\nargs = ['dst', 'src', 'n', 'knob']\n" + rest);
  }
  void write_program(const std::string& statements, const std::string& body) const {
    write_file(folder / "p.tensor", "program p\ninput x: f32[n]\n" + statements + "\n");
    write_library(
        "void k(float* dst, float* dst1, const float* x, int n) {\n"
        "  for (int i = 0; i < n; ++i) { " +
            body + " } }",
        "program = 'p.tensor'\nargs = ['dst', 'dst1', 'x', 'n']\nvalues = 'finite'\n"
        "[domain]\nn = { min = 1, max = 200 }");
  }
  ExitCode check(const std::string& flags = "") {
    return run("check @k.toml --out @out --json @r.json " + flags);
  }
};

TEST_F(EarnedPass, NeedsBothEndsOfEachRange) {
  for (const char* end : {"n == 11", "n == 777777"}) {
    write_relu(end, "[domain]\nn = { min = 11, max = 777777 }\nknob = 0");
    expect_finding(check(), "mismatch");
  }
}

TEST_F(EarnedPass, NeedsBothSidesOfEachNumberInTheManifest) {
  for (const char* side : {"n == 200002", "n == 200004"}) {
    write_relu(side,
               "require = ['n != 200003']\n[domain]\nn = { min = 1, max = 900000 }\nknob = 0");
    expect_finding(check(), "mismatch");
  }
}

TEST_F(EarnedPass, NeedsEachValueOfEachKnob) {
  for (const char* value : {"knob == 7", "knob == 23", "knob == 38"}) {
    write_relu(value, "[domain]\nn = { min = 1, max = 9 }\nknob = { min = 1, max = 40 }");
    expect_finding(check(), "mismatch");
  }
}

TEST_F(EarnedPass, UnderABoundOfTheUsersNamesWhatDidNotRun) {
  write_relu("n == 777777",
             "[domain]\nn = { min = 1, max = 777777 }\nknob = { min = 1, max = 40 }");
  for (const char* bound : {"--cases 30", "--max-elements 1000"}) {
    EXPECT_EQ(check(bound), ExitCode::held) << out;
    EXPECT_THAT(out, HasSubstr("the ends of its ranges at n = 777777"));
    EXPECT_THAT(out, Not(HasSubstr("n <= 777777")));
  }
  check("--cases 30");
  EXPECT_THAT(out, HasSubstr("the knobs' values knob = "));
}

TEST_F(EarnedPass, NeedsMostCasesDecidedForEachOutput) {
  write_program("output x, (x + 1e9) - 1e9 - x", "dst[i] = x[i]; dst1[i] = 0;");
  EXPECT_EQ(check(), ExitCode::undecided) << out;
  EXPECT_THAT(out, HasSubstr("the oracle allows almost any dst1"));
}

TEST_F(EarnedPass, TriesPlainerValuesWhereTheOracleAllowsAnything) {
  // The sine of a large number that has been rounded may be anything.
  write_program("output x, sin(x * x * x * 0.1)",
                "dst[i] = x[i]; dst1[i] = sinf(x[i] * x[i] * x[i] * 0.1f);");
  EXPECT_EQ(validate(""), ExitCode::held) << out;
  EXPECT_THAT(out, HasSubstr("so plainer values were tried as well"));
  // That decides every drawn case. A directed case keeps the values that it was made for.
  EXPECT_THAT(out, testing::Not(HasSubstr("undecided, as")));
}

TEST_F(EarnedPass, GivesTheSizesThatRanAndTheErrorThatWouldHaveShown) {
  write_program("output x, x * 0.1", "dst[i] = x[i]; dst1[i] = x[i] * 0.1f;");
  ASSERT_EQ(validate(""), ExitCode::held) << out;
  const Json gate = json()["gates"][0];
  EXPECT_EQ(gate["sizes"], Json::parse(R"({"n": {"min": 1, "max": 200}})"));
  EXPECT_LT(gate["typical_relative_error"], 1e-6);
  EXPECT_GT(gate["typical_relative_error"], 1e-8);
}

TEST_F(EarnedPass, ACampaignTriesLargeSizes) {
  write_relu("n > 1100000", "[domain]\nn = { min = 1, max = 1200000 }\nknob = 0");
  EXPECT_EQ(run("fuzz @k.toml --cases 200 --jobs 1 --out @out"), ExitCode::finding) << out << err;
}

TEST_F(EarnedPass, ALeadIsTrueOfFailuresFarFromTheFirst) {
  write_relu("n % 7 == 3", "[domain]\nn = { min = 1, max = 100000 }\nknob = [1, 2]");
  expect_finding(validate(""), "mismatch");
  EXPECT_THAT(out, HasSubstr("only when n % 7 == 3 ("));
}

TEST_F(EarnedPass, ALeadIsNoRemainderThatAFewSizesShareByChance) {
  write_relu("n > 1 && n % 3001 == 1",
             "require = ['n != 3001']\n[domain]\nn = { min = 1, max = 9999 }\nknob = 0");
  expect_finding(validate(""), "mismatch");
  EXPECT_THAT(out, Not(HasSubstr("n % ")));
}

class EarnedPassOnSim : public CudaSources {
 protected:
  /// A block for each row of up to 8 million. `wrapped` is the row's offset, in 32 bits.
  void write_rows(const std::string& statements, const std::string& body,
                  const std::string& buffers = "") const {
    write_file(folder / "p.tensor", "program p\n" + statements + "\n");
    write_file(folder / "k.cu",
               "__global__ void k(float* dst, float* dst1, const float* src, int cols) {\n"
               "  const size_t row = blockIdx.x, offset = row * cols, wrapped = (unsigned)offset;\n"
               "  for (int c = 0; c < cols; ++c) { " +
                   body + " } }");
    write_file(
        folder / "k.toml",
        "program = 'p.tensor'\ndtype = 'f32'\nsource = 'k.cu'\nentry = 'k'\nvalues = 'finite'\n"
        "args = ['dst', 'dst1', 'src', 'cols']\ngrid = 'rows'\nblock = 1\n[buffers]\n" +
            buffers +
            "\n[domain]\nrows = { min = 1, max = 8000000 }\ncols = { min = 1, max = 1024 }");
  }
  /// The kernel passes as it is, and fails past 2^32 elements once `from` has become `to`.
  void expect_wrap_found(const std::string& from, const std::string& to) {
    const std::string flags = "--backend sim --cases 20";
    EXPECT_EQ(validate(flags), ExitCode::held) << out << err;
    edit("k.cu", from, to);
    ASSERT_EQ(validate(flags), ExitCode::finding) << out << err;
    EXPECT_EQ(json()["gates"][0]["steps"].back()["name"], "large");
  }
  ExitCode check() { return run("check @k.toml --backend sim --out @out --json @r.json"); }
};

TEST_F(EarnedPassOnSim, AResultThatIsLargerThanTheInputsGetsLargeCases) {
  write_rows("input src: f32[rows]\noutput broadcast_in_dim(src, to=[rows=rows, cols=cols]), src",
             "dst[offset + c] = dst1[row] = src[row];");
  expect_wrap_found("dst[offset", "dst[wrapped");
}

TEST_F(EarnedPassOnSim, AMaximumOfTheWrongRowShows) {
  write_rows("input src: f32[rows, cols]\nm = reduce_max(src, over=[cols])\noutput m, m",
             "dst[row] = dst1[row] = c == 0 ? src[offset] : fmaxf(dst[row], src[offset + c]);");
  expect_wrap_found("src[offset + c]", "src[wrapped + c]");
}

TEST_F(EarnedPassOnSim, AReshapedResultIsSampledBesideOneThatAtomicsAddTo) {
  write_rows(
      "input src: f32[rows, cols]\n"
      "output reshape(-src, to=[all=rows * cols]), reduce_sum(src * src, over=[cols])",
      "dst[offset + c] = -src[offset + c]; atomicAdd(dst1 + row, src[offset + c] * src[offset + "
      "c]);",
      "dst1 = { preset = 0 }");
  edit("k.toml", "[buffers]", "accuracy = 'fast'\n[buffers]");
  expect_wrap_found("-src[offset", "-src[wrapped");
}

TEST_F(EarnedPassOnSim, AnEndRunsUnderEachKnob) {
  write_relu("dst[i] = fmaxf(src[(unsigned short)blockIdx.x * blockDim.x + threadIdx.x], 0);",
             "float* dst, const float* src, int n",
             "n = { min = 1, max = 2100000 }\nt = [32, 64, 128]");
  edit("k.toml", "64)']\nblock = [64]", "t)']\nblock = ['t']");
  EXPECT_EQ(expect_finding(check(), "mismatch")["knobs"]["t"], 32);
  edit("k.toml", "grid = [", "grid = [1, ");
  expect_finding(check(), "invalid_launch");
}

TEST_F(EarnedPassOnSim, ANumberThatTheCompilerWorksOutIsAnEdge) {
  write_relu(
      "constexpr int w = 60, tile = w * (w - 9); dst[i] = n % tile == 0 ? 0 : fmaxf(src[i], 0);");
  EXPECT_EQ(expect_finding(check(), "mismatch")["sizes"]["n"].get<int>() % 3060, 0);
}

TEST_F(EarnedPassOnSim, SaysThatOnlyTheStartOfAVeryLongBlockRan) {
  write_relu("for (long long j = i; j < n; j += 64 * gridDim.x) dst[j] = fmaxf(src[j], 0);",
             "float* dst, const float* src, int n", "n = { min = 1, max = 2147483647 }");
  edit("k.toml", "ceil_div(n, 64)", "min(ceil_div(n, 64), 132)");
  EXPECT_EQ(check(), ExitCode::held) << out;
  EXPECT_THAT(
      out,
      HasSubstr("larger cases ran in whole or in part with no fault, but could not be judged"));
}

TEST_F(EarnedPassOnSim, ItsWorkDoesNotDependOnTheThreads) {
  write_relu("for (int j = 0; j < 3000; ++j) __nanosleep(j); " + relu,
             "float* dst, const float* src, int n", "n = { min = 1, max = 20000 }");
  const auto cases_with = [&](const std::string& jobs) {
    EXPECT_EQ(run("check @k.toml --backend sim --out @out --json @r.json --jobs " + jobs),
              ExitCode::held);
    return json()["checks"];
  };
  EXPECT_EQ(cases_with("1"), cases_with("5"));
}

TEST_F(EarnedPassOnSim, AProgramsLargeCasesAreSampledAsAnOpsAre) {
  write_relu("dst[(unsigned)i] = -src[i];", "float* dst, const float* src, long long n",
             "n = { min = 1, max = 5000000000 }");
  edit("k.cu", "const int i = blockIdx.x", "const long long i = (long long)blockIdx.x");
  write_file(folder / "p.tensor", "program p\ninput src: f32[n]\noutput -src\n");
  edit("k.toml", "op = 'relu'", "program = 'p.tensor'");
  EXPECT_GT(expect_finding(check(), "race")["sizes"]["n"], UINT32_MAX);
}

}  // namespace
}  // namespace assay
