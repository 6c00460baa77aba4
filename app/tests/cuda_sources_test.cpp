// A .cu file gets the verdict that its code earns under nvcc, wherever it lies and whatever it
// includes.

#include "app/tests/cuda_fixture.h"
#include "core/device/toolkit/host_macros.h"
#include "core/device/toolkit/nvcc.h"
#include "properties/subjects/manifest/manifest.h"

namespace assay {
namespace {

using testing::HasSubstr;

class OrdinaryCuda : public CudaSources {
 protected:
  ExitCode check(const std::string& manifest = "k.toml") {
    std::ostringstream text;
    const ExitCode code = run_command_line(
        {"check", folder / manifest, "--backend=sim", "--cases=20", "--max-elements=2000", "--out",
         folder / "out", "--json", folder / "r.json"},
        {text, text}, known);
    out = text.str();
    return code;
  }
  void include(const std::string& line) const { edit("k.cu", "#include <cuda_fp16.h>", line); }
  bool has_nvcc() const {
    write_relu(relu);
    return run_nvcc({folder / "k.cu", "", "k"}).has_value();
  }
};

TEST_F(OrdinaryCuda, TakesTheBranchesThatNvccTakes) {
  for (const std::string condition :
       {"CUDA_VERSION >= 11000", "CUDART_VERSION >= 11000", "defined(__NVCC__)",
        "defined(__linux__) && __SIZEOF_LONG__ == 8"}) {
    write_relu("\n#if " + condition + "\ndst[i] = -1;\n#else\n" + relu + "\n#endif");
    include("#include <cuda.h>");
    EXPECT_EQ(check(), ExitCode::finding) << condition;
    EXPECT_EQ(json()["findings"].at(0)["kind"], "mismatch") << out;
  }
}

TEST_F(OrdinaryCuda, IsNeverPassedOnABranchThatTheHostCompilerRulesOut) {
  const ExitCode expected = has_nvcc() ? ExitCode::finding : ExitCode::undecided;
  for (const std::string condition : {"defined(__GNUC__)", "__has_include(<vector>)"}) {
    write_file(folder / "outer.h", "#include \"inner.h\"");
    write_file(folder / "inner.h",
               "#if " + condition + "\n#define ZERO 1\n#else\n#define ZERO 0\n#endif\n");
    write_relu("dst[i] = fmaxf(src[i], ZERO);");
    include("#include \"outer.h\"");
    EXPECT_EQ(check(), expected) << condition << out;
  }
}

TEST_F(OrdinaryCuda, IsNeverPassedOnCodeThatOnlyNvrtcWouldBuild) {
  const ExitCode expected = has_nvcc() ? ExitCode::finding : ExitCode::undecided;
  write_relu(relu + "\n#ifndef __CUDACC_RTC__\ndst[i] = -1;\n#endif");
  EXPECT_EQ(check(), expected) << out;
}

TEST(HostMacros, AGuardIsIgnoredOnlyWhereItHidesHostCodeAlone) {
  const auto needs_nvcc = [](std::string_view before, std::string_view hidden) {
    return !find_host_macro(
                {.text = fmt::format("{}\n#ifndef __CUDACC_RTC__\n{}\n#endif\nint a = TILE;",
                                     before, hidden)})
                .empty();
  };
  for (const char* before : {"", "namespace n {", "extern \"C\" {", "void f() { g('{'); } // {",
                             "/* __GNUC__ { */", "#define OPEN \\\n {"})
    EXPECT_FALSE(needs_nvcc(before, "void run() { k<<<1, 1>>>(); }")) << before;
  for (const char* hidden : {"#include <vector>", "#define CHECK(x) x", "#if A\n#else\n#endif",
                             "template <class T> void run(std::vector<T>);"})
    EXPECT_FALSE(needs_nvcc("", hidden)) << hidden;
  for (const char* before :
       {"void f() { g();", "struct S {", "int b = 1", "namespace { void f() {"})
    EXPECT_TRUE(needs_nvcc(before, "run();")) << before;
  for (const char* hidden :
       {"#define TILE 8", "#else", "__device__ int f(int);", "template <> struct S<int> {};",
        "template <class T> struct S<T*> {};"})
    EXPECT_TRUE(needs_nvcc("", hidden)) << hidden;
  EXPECT_TRUE(needs_nvcc("#if CUDA_VERSION > 0\n#endif", "#include <cuda.h>"));
  EXPECT_FALSE(needs_nvcc("#if __CUDA_ARCH__ > 0\n#endif", "#include <cuda.h>"));
}

TEST(HostMacros, AreSoughtInAHeaderHoweverItIsReached) {
  const ScratchFolder folder;
  write_file(folder / "inc/h.h", "#ifdef __GNUC__\n#endif");
  const std::string inc = folder / "inc";
  const auto finds = [&](const std::string& text, const std::vector<std::string>& options) {
    return !find_host_macro({.file = folder / "k.cu", .text = text, .options = options}).empty();
  };
  EXPECT_TRUE(finds("#include <h.h>", {"-I", inc}));
  EXPECT_TRUE(finds("#include <h.h>", {"--include-path=" + inc}));
  EXPECT_TRUE(finds("", {"--pre-include=inc/h.h"}));
  EXPECT_TRUE(finds("#include H", {"-DH=\"inc/h.h\""}));
  EXPECT_TRUE(finds("#define H \"inc/h.h\"\n#include H", {}));
  for (const std::string end : {"\r\n", "\r"}) {
    write_file(folder / "outer.h", fmt::format("\xef\xbb\xbf// A.{0}#include \"inc/h.h\"{0}", end));
    EXPECT_TRUE(finds("#include \"outer.h\"", {}));
  }
  write_file(folder / "inc/cuda_fp16.h", "");
  EXPECT_FALSE(finds("#include <h.h>", {"-I" + inc}));
}

TEST_F(OrdinaryCuda, KeepsItsDigestUntilItsCodeAHeaderOrItsManifestChanges) {
  write_relu(relu);
  include("#include \"own.h\"");
  write_file(folder / "own.h", "int a;");
  const auto changes = [&](const char* file, const char* from, const char* to) {
    const std::string before = read_manifest(folder / "k.toml").source_digest;
    edit(file, from, to);
    return read_manifest(folder / "k.toml").source_digest != before;
  };
  EXPECT_FALSE(changes("k.cu", "#include", "// A comment.\r\n\n#include"));
  EXPECT_FALSE(changes("k.toml", "op =", "# A comment.\nop ="));
  EXPECT_TRUE(changes("k.cu", "fmaxf", "fminf"));
  EXPECT_TRUE(changes("own.h", "int", "float"));
  EXPECT_TRUE(changes("k.toml", "op =", "alignment = 16\nop ="));
}

TEST_F(OrdinaryCuda, IsUndecidedOnAnAccessWiderThanALocalArrayIsAlignedFor) {
  for (const std::string alignment : {"", "__align__(16)"}) {
    write_relu(alignment + " float r[9]; for (int j = 0; j < 9; ++j) r[(i + j) % 9] = src[i];" +
               "const float4 v = ((float4*)r)[i & 1];" +
               "dst[i] = fmaxf(fmaxf(fmaxf(v.x, v.y), fmaxf(v.z, v.w)), 0);");
    EXPECT_EQ(check(), alignment.empty() ? ExitCode::undecided : ExitCode::held) << out;
    EXPECT_EQ(out.find("a 16-byte access to local arrays") != std::string::npos, alignment.empty())
        << out;
  }
}

TEST_F(OrdinaryCuda, MayHaveAnOptionThatOnlyNvccTakes) {
  const ExitCode expected = has_nvcc() ? ExitCode::held : ExitCode::undecided;
  edit("k.toml", "op = 'relu'", "op = 'relu'\noptions = ['--expt-relaxed-constexpr']");
  EXPECT_EQ(check(), expected) << out;
}

TEST_F(OrdinaryCuda, MayLieInAnyFolder) {
  write_relu("dst[i] = positive(src[i]);");
  include("#include \"é.h\"");
  write_file(folder / "é.h", "__device__ float positive(float x) { return fmaxf(x, 0); }");
  for (const std::string name : {"a b", "ядро", "it's \"here\"", "a\\b", "$(x),y"}) {
    std::filesystem::create_directory(folder / name);
    for (const char* file : {"k.cu", "k.toml", "é.h"})
      std::filesystem::copy(folder / file, folder / name);
    EXPECT_EQ(check(name + "/k.toml"), ExitCode::held) << name << out;
  }
}

TEST_F(OrdinaryCuda, MayIncludeWhatOnlyNvccTakes) {
  if (!has_nvcc()) GTEST_SKIP() << "there is no nvcc";
  write_file(folder / "marked.h", "\xef\xbb\xbf#pragma once\r\n#define ZERO 0\r\n");
  write_relu("dst[i] = fmaxf(src[i], ZERO);");
  include("#include <vector>\n#include \"marked.h\"\nstd::vector<float> on_the_host;");
  EXPECT_EQ(check(), ExitCode::held) << out;
  edit("k.cu", "ZERO", "nought");
  EXPECT_EQ(check(), ExitCode::finding);
  EXPECT_THAT(out, HasSubstr(folder / "k.cu:7: error: identifier \"nought\" is undefined"));
}

TEST_F(OrdinaryCuda, PassesWithCudasOwnPow) {
  write_relu("dst[i] = powf(src[i], src[i]);");
  write_file(folder / "p.tensor", "program p\ninput src: f32[n]\noutput pow(src, src)");
  edit("k.toml", "op = 'relu'", "program = 'p.tensor'");
  EXPECT_EQ(check(), ExitCode::held) << out;
}

TEST_F(OrdinaryCuda, RacingSumsAreJudgedByEveryOutcome) {
  const auto sum = [&](const std::string& step) {
    write_file(folder / "k.cu",
               "__global__ void k(float* dst, const float* src) {\n float sum = 0; const int t = "
               "threadIdx.x;\n"
               "for (int c = 0; c < 32; ++c) " +
                   step + ";\n dst[0] = sum; }");
    write_file(
        folder / "k.toml",
        "op = 'row_sum'\ndtype = 'f32'\nsource = 'k.cu'\nentry = 'k'\nargs = ['dst', 'src']\n"
        "grid = [1]\nblock = [64]\n[domain]\nrows = 1\ncols = 32");
    return check();
  };
  EXPECT_EQ(sum("sum += src[(c + t) % 32]"), ExitCode::held) << out;
  // The last thread's sum is right, and it is the one that lasts unless others are tried.
  EXPECT_EQ(sum("sum += t == 5 && c == 9 ? 0 : src[c]"), ExitCode::finding);
  EXPECT_EQ(json()["findings"].at(0)["kind"], "race") << out;
  EXPECT_THAT(out, HasSubstr("their values differ"));
}

TEST_F(OrdinaryCuda, RacingValuesAreAlsoTriedInTheMiddleAndMixed) {
  for (const std::string wrong_when : {"a == 1", "a != b"}) {
    write_file(folder / "k.cu", fmt::format(R"(__global__ void k(float* dst, const float* src) {{
        __shared__ volatile float a, b;
        const float own = threadIdx.x / 32 * (blockDim.x / 96.0f);
        a = own; b = own; __syncthreads();
        if (threadIdx.x == 0) dst[0] = {} ? -1 : fmaxf(src[0], 0); }})",
                                            wrong_when));
    write_file(folder / "k.toml",
               "op = 'relu'\ndtype = 'f32'\nsource = 'k.cu'\nentry = 'k'\nargs = ['dst', 'src']\n"
               "grid = [1]\nblock = [96]\n[domain]\nn = 1");
    EXPECT_EQ(check(), ExitCode::finding) << wrong_when;
    EXPECT_EQ(json()["findings"].at(0)["kind"], "race") << out;
  }
}

TEST_F(OrdinaryCuda, EachRacingValueIsTried) {
  const auto check_with = [&](int threads, const std::string& is_wrong) {
    write_file(folder / "k.cu", fmt::format(R"(__global__ void k(float* dst, const float* src) {{
        __shared__ volatile float a;
        a = threadIdx.x * (blockDim.x / {}.0f); __syncthreads();
        if (threadIdx.x == 0) dst[0] = {} ? -1 : fmaxf(src[0], 0); }})",
                                            threads, is_wrong));
    write_file(folder / "k.toml",
               fmt::format("op = 'relu'\ndtype = 'f32'\nsource = 'k.cu'\nentry = 'k'\n"
                           "args = ['dst', 'src']\ngrid = [1]\nblock = [{}]\n[domain]\nn = 1",
                           threads));
    return check();
  };
  for (int value = 1; value < 32; value += 10)
    EXPECT_EQ(check_with(32, fmt::format("a == {}", value)), ExitCode::finding) << value;
  EXPECT_EQ(check_with(128, "a == 77"), ExitCode::finding) << out;
  EXPECT_EQ(check_with(128, "a < 0"), ExitCode::held) << out;
  EXPECT_EQ(check_with(32, "a >= 0"), ExitCode::finding);
  EXPECT_EQ(json()["findings"].at(0)["kind"], "mismatch") << out;
  // Trying each of these would take too long.
  EXPECT_EQ(check_with(1024, "a < 0"), ExitCode::undecided) << out;
  EXPECT_THAT(out, HasSubstr("too many values race"));
  EXPECT_EQ(check_with(1024, "false"), ExitCode::held) << out;
}

TEST_F(OrdinaryCuda, StopsAtOnceAndNamesAllThatIsUnsupported) {
  write_relu("asm volatile(\"brkpt;\");\n asm volatile(\"pmevent 1;\");" + relu);
  EXPECT_EQ(check(), ExitCode::undecided);
  EXPECT_EQ(json()["cases"], 1);
  EXPECT_THAT(out, HasSubstr("k.cu:5: sim does not support the instruction brkpt, nor the "
                             "instruction pmevent (k.cu:6)"));
}

}  // namespace
}  // namespace assay
