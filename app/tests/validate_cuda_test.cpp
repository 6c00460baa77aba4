#include "app/tests/cuda_fixture.h"
#include "properties/subjects/manifest/starter.h"

namespace assay {
namespace {

using testing::HasSubstr;

class CudaKernels : public CudaSources {
 protected:
  bool needs_gpu() const override { return true; }

  /// Or the simulator would find the fault first.
  ExitCode validate_on_gpu(const std::string& flags = "--cases 100 --max-elements 4096") {
    return validate("--backend cuda " + flags);
  }
};

TEST_F(CudaSources, EveryStarterIsSound) {
  const std::array dtypes{"f32", "f16", "bf16"};
  ASSERT_GE(ops_with_starters().size(), 20);
  for (size_t turn = 0; const std::string& op : ops_with_starters()) {
    ASSERT_EQ(run(fmt::format("validate --init {} --dtype {} --out @", op,
                              dtypes.at(turn++ % dtypes.size()))),
              ExitCode::held)
        << err;
    expect_sound(run(fmt::format(
        "validate @{}.toml --cases 200 --max-elements 16384 --out @out --json @r.json", op)));
  }
}

TEST_F(CudaSources, TakesTemplatesDefinesIncludesAndCommonHeaders) {
  write_file(folder / "lib/clamp.cuh",
             "#include <cfloat>\n#include <cmath>\n#include <cstdint>\n#include "
             "<stdio.h>\n#include <cuda_runtime.h>\n#include <cuda_bf16.h>\n"
             "inline __device__ float clamp(float x) { return x > 0 && x <= INFINITY && FLT_MAX > "
             "0 ? x : 0; }\n");
  write_file(
      folder / "k.cu",
      "#include \"clamp.cuh\"\nnamespace ops {\ntemplate <class T, int kThreads>\n__global__ void "
      "relu(T* __restrict__ dst, const T* src, std::int64_t n, bool on) {\n"
      "  static_assert(kThreads == HALF * 2);\n  const int64_t i = blockIdx.x * int64_t{kThreads} "
      "+ threadIdx.x;\n  if (on && i < n) dst[i] = clamp(src[i]);\n}\n}\n");
  write_file(folder / "k.toml",
             "op = 'relu'\ndtype = 'f32'\nsource = 'k.cu'\nentry = 'ops::relu<ELEMENT, "
             "{threads}>'\nargs = ['dst', 'src', 'n', 1]\n"
             "grid = ['ceil_div(n, threads)']\nblock = ['threads']\ninclude = ['lib']\ndefines = { "
             "HALF = 'threads / 2', ELEMENT = 'float' }\n"
             "[domain]\nn = { min = 0, max = 9999 }\nthreads = [32, 96]");
  expect_sound(validate());
  EXPECT_THAT(out, HasSubstr("ops::relu<ELEMENT, 96>(float*, float const*, long long, bool)"));
}

TEST_F(CudaSources, TakesWhatKernelsUseOfTheStandardLibrary) {
  const char* const uses = R"(
    constexpr float kLowest = -INFINITY;
    static_assert(kLowest < -FLT_MAX && NAN != NAN && INT_MAX == INT32_MAX);
    static_assert(FLT_MAX == std::numeric_limits<float>::max());
    static_assert(FLT_MIN == std::numeric_limits<float>::min());
    static_assert(FLT_EPSILON == std::numeric_limits<float>::epsilon());
    static_assert(std::is_same_v<decltype(std::exp(1.0f)), float> && sizeof(std::size_t) == 8);
    __global__ void k(float* x, uint32_t n) {
      assert(n > 0);
      if (std::isnan(x[0])) printf("%f", std::max(std::sqrt(x[1]), x[2]));
    })";
  std::string own;
  for (const char* name : {"algorithm", "cassert", "cfloat", "float.h", "cmath", "cstdint",
                           "stdint.h", "cstdio", "limits", "climits", "type_traits"})
    own += fmt::format("#include <{}>\n", name);
  std::string toolkit;
  for (const char* name : {"cuda_runtime.h", "cuda_fp16.h", "cuda_bf16.h", "math_constants.h",
                           "cooperative_groups.h", "mma.h", "cuda/std/cmath"})
    toolkit += fmt::format("#include <{}>\n", name);
  for (const std::string& headers : {own, own + toolkit, toolkit + own})
    EXPECT_NO_THROW(compile_cuda({"k.cu", headers + uses, "k", "k.toml"}));
}

TEST_F(CudaSources, ACompileErrorHasItsFileAndLine) {
  write_relu("dst[i] = source[i];");
  expect_finding(validate(), "compile_error");
  EXPECT_THAT(out, HasSubstr("k.cu:5: error: identifier \"source\" is undefined"));
  write_relu(relu);
  edit("k.toml", "entry = 'k'", "entry = 'other'");
  expect_finding(validate(), "compile_error");
  EXPECT_THAT(out, HasSubstr("k.toml:4: error: identifier \"other\" is undefined"));
}

TEST_F(CudaSources, ArgumentsAreCheckedAgainstTheSignature) {
  for (const auto& [parameters, problem] : std::map<std::string, std::string>{
           {"float* dst, const float* src, int n, int more",
            "args has 3 items, but k(float*, float const*, int, int) takes 4"},
           {"const float* src, float* dst, int n", "dst is written, but parameter 1"},
           {"float* dst, int n, const float* src", "src is a buffer, but parameter 2"},
           {"float* dst, const __half* src, int n", "src holds f32, but parameter 2"},
           {"float* dst, const float* src, float n", "n is an integer, but parameter 3"},
           {"float* dst, const float* src, short n", "n can be 32768, but parameter 3"}}) {
    write_relu(relu, parameters);
    expect_finding(validate(), "metadata");
    EXPECT_THAT(out, HasSubstr("k.toml:5: " + problem));
  }
}

TEST_F(CudaSources, ACubinIsReadAsItsSourceIs) {
  write_relu(relu);
  for (const char* linkage : {"__global__", "extern \"C\" __global__"}) {
    edit("k.cu", "__global__", linkage);
    write_file(folder / "k.cubin",
               compile_cuda({"k.cu", read_file(folder / "k.cu"), "k", "k.toml"}).cubin);
    write_relu(relu);
    edit("k.toml", "k.cu", "k.cubin");
    expect_sound(validate());
    edit("k.toml", "'dst', 'src', 'n'", "'dst', 'n', 'src'");
    expect_finding(validate(), "metadata");
  }
}

TEST_F(CudaSources, ALaunchOverTheLimitsIsFoundWithoutRunning) {
  write_relu(relu, "float* dst, const float* src, int n", "n = { min = 1, max = 9000000 }");
  edit("k.toml", "grid = [", "grid = [1, ");
  EXPECT_EQ(expect_finding(validate(), "invalid_launch")["sizes"]["n"], 65535 * 64 + 1);
}

TEST_F(CudaKernels, UnwrittenSharedMemoryShows) {
  write_relu(
      "__shared__ volatile float zero[64]; if (n < 0) zero[threadIdx.x] = 0; dst[i] = "
      "fmaxf(src[i], 0) + zero[threadIdx.x];");
  EXPECT_EQ(expect_finding(validate_on_gpu(), "mismatch")["sizes"]["n"], 1);
}

TEST_F(CudaKernels, AStickyErrorShrinks) {
  write_relu(relu + " if (i == 4) dst[1LL << 44] = 0;");
  EXPECT_EQ(expect_finding(validate_on_gpu(), "crash")["sizes"]["n"], 5);
  write_relu(
      "if (i % 2 == 0 && i + 1 < n) *(float2*)(dst + i) = {0, 0};\n  __syncwarp(__activemask()); " +
      relu);
  EXPECT_THAT(expect_finding(validate_on_gpu(), "misaligned")["offsets"].dump(), HasSubstr("dst"));
}

TEST_F(CudaKernels, AHangShrinks) {
  write_relu(relu + " while (i == 1 && *(volatile float*)(dst + i) != -1) {}");
  EXPECT_LE(expect_finding(validate_on_gpu(), "timeout")["sizes"]["n"], 5);
}

TEST_F(CudaKernels, AnIndexThatWrapsAt32BitsIsFound) {
  write_relu(relu, "float* dst, const float* src, long long n",
             "n = { min = 1, max = 2200000000 }");
  const Json saved = expect_finding(validate_on_gpu("--cases 20"), "crash");
  EXPECT_GT(saved["sizes"]["n"], INT32_MAX - 64);
}

TEST_F(CudaKernels, TheSimulatorGoesFirst) {
  write_relu("if (((volatile float*)src)[i + 1] == 1e-42f) __nanosleep(1); " + relu);
  EXPECT_EQ(validate_on_gpu(), ExitCode::held) << out;
  expect_finding(validate(), "out_of_bounds");
  EXPECT_THAT(out, HasSubstr("out_of_bounds on sim"));
}

TEST_F(CudaKernels, WhatTheSimulatorLacksIsLeftToTheGpu) {
  write_relu("asm volatile(\"pmevent 1;\"); " + relu);
  EXPECT_EQ(validate(), ExitCode::held) << out;
  EXPECT_THAT(out, HasSubstr("pmevent"));
  EXPECT_EQ(validate("--backend sim,cuda --cases 20 --max-elements 4096"), ExitCode::undecided);
}

}  // namespace
}  // namespace assay
