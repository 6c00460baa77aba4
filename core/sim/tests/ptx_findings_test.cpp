// What the simulator finds in one thread's work, and how it says so.

#include "core/sim/tests/cuda_scene.h"

namespace assay {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

class PtxFindings : public CudaScene {};

TEST_F(PtxFindings, StrayAccessesNameTheBufferTheThreadAndTheLine) {
  EXPECT_EQ(simulate(2, 129, "\n dst[t] = src[b * 129 + t];"),
            "race: thread 0 of block 1 writes dst[0] at k.cu:2 and thread 0 of block 0 writes it "
            "at k.cu:2, and nothing orders two blocks");
  EXPECT_EQ(simulate(1, 4, "dst[t] = src[t + 253];"),
            "out_of_bounds: thread 3 of block 0 reads src[256] at k.cu:1, but its length is 256");
  EXPECT_EQ(simulate(1, 9,
                     "__shared__ float one[8], two[8];\n one[t] = two[t % 8] = 1; __syncthreads(); "
                     "dst[t] = one[t / 2] + two[t / 2];"),
            "out_of_bounds: thread 8 of block 0 writes byte 32 of shared one at k.cu:2, but its "
            "length is 32");
  EXPECT_THAT(
      simulate(1, 5, "float own[4]; for (int i = 0; i < 4; ++i) own[i] = src[i]; dst[t] = own[t];"),
      StartsWith("out_of_bounds: thread 4 of block 0 reads byte 16 of local arrays"));
  EXPECT_THAT(simulate(1, 1, "dst[0] = src[b - 2147483647];"), HasSubstr("reads src[-2147483647]"));
  EXPECT_THAT(simulate(1, 1, "dst[0] = *(const float*)(size_t)(4 * t);"),
              HasSubstr("reads through a null pointer"));
  EXPECT_THAT(simulate(1, 1, "((float*)src)[7] = 1;"),
              StartsWith("input_modified: thread 0 of block 0 writes src[7]"));
  EXPECT_THAT(
      simulate(1, 2, "*(float2*)dst = *(const float2*)(src + t);"),
      StartsWith(
          "misaligned: thread 1 of block 0 reads src[1] at k.cu:1 as a vector that needs 8-byte"));
  shared_bytes = 12;
  EXPECT_THAT(simulate(1, 4, "extern __shared__ float stage[]; stage[t] = 1;"),
              HasSubstr("byte 12 of shared stage"));
  prelude = "__constant__ float table[2] = {1, 2};";
  EXPECT_THAT(simulate(1, 3, "dst[t] = table[t];"), HasSubstr("byte 8 of constant table"));
}

TEST_F(PtxFindings, ALineInAFunctionComesWithItsChainOfCalls) {
  for (const std::string inlining : {"__forceinline__", "__noinline__"}) {
    prelude =
        "#line 7 \"a.cuh\"\n__device__ " + inlining +
        " void put(float* at) { *at = 1; }\n"
        "__device__ __forceinline__ void put_next(float* at) { put(at + 1); }\n#line 1 \"k.cu\"";
    EXPECT_THAT(simulate(1, 1, "put_next(dst);\n put_next(dst + 255);"),
                HasSubstr("writes dst[256] at a.cuh:7 (called from a.cuh:8, from k.cu:2),"));
  }
}

TEST_F(PtxFindings, AVectorInSharedMemoryIsAsAlignedAsPtxasLeavesIt) {
  const auto after = [&](int floats) {
    return simulate(
        1, 4,
        fmt::format(
            "__shared__ volatile float first[{}]; __shared__ float s[8]; if (t == 0) first[0] = 1;"
            "s[t] = s[t + 4] = src[t]; __syncthreads(); ((float4*)dst)[t] = ((float4*)s)[t % 2];",
            floats));
  };
  EXPECT_THAT(after(1), HasSubstr("needs 16-byte alignment; the buffer starts 4 bytes past"));
  EXPECT_EQ(after(4), "clean");
}

TEST_F(PtxFindings, UndefinedValuesAreFoundWhereTheyMatter) {
  const std::string half_set = "__shared__ int s[64]; if (t < 32) s[t] = t; __syncthreads();\n";
  EXPECT_EQ(simulate(1, 64, half_set + "dst[t] = s[t] * src[0];"),
            "uninitialized_read: dst[32] depends on an undefined value: thread 32 read byte 128 of "
            "shared s at k.cu:2 before anything wrote it");
  EXPECT_THAT(simulate(1, 64, half_set + "dst[t] = src[s[t] & 1];"),
              StartsWith("uninitialized_read: an address at k.cu:2"));
  EXPECT_THAT(simulate(1, 64, half_set + "if (s[t] > 3) dst[t] = 1;"),
              StartsWith("uninitialized_read: a branch at k.cu:2"));
  // These branch on their arguments.
  const std::string curve =
      "__shared__ volatile float spare[64];"
      "const float y = tanhf(logf(s[t] * 0.5f)) + erff(powf(s[t], 1.5f));";
  EXPECT_EQ(simulate(1, 64, half_set + curve + "spare[t] = y; dst[t] = t < 32 ? y : 0;"), "clean");
  EXPECT_THAT(simulate(1, 64, half_set + curve + "dst[t] = y;"),
              StartsWith("uninitialized_read: dst[32] depends"));
  EXPECT_THAT(
      simulate(1, 20, "dst[t] = __shfl_down_sync(~0u, src[t], 16);"),
      HasSubstr("dst[4] depends on an undefined value: thread 4 shuffled from lane 20 at k.cu:1"));
  EXPECT_THAT(simulate(1, 4, "float own[4]; own[t] = 1; dst[t] = own[(int)src[1]];"),
              HasSubstr("thread 0 read byte 4 of local arrays"));
  EXPECT_THAT(simulate(1, 1, "float x; asm(\"\" : \"=f\"(x)); dst[0] = x + 1;"),
              HasSubstr("used a variable at k.cu:1 before giving it a value"));
  EXPECT_THAT(simulate(1, 1, "atomicAdd(dst, 1.0f);"), StartsWith("uninitialized_read: dst[0]"));
}

TEST_F(PtxFindings, UndefinedBitsThatAreDiscardedAreNoFinding) {
  prelude = "#include <cuda_fp16.h>";
  const std::string pair =
      "__shared__ __align__(4) __half s[2]; s[b] = src[3]; __syncthreads(); const __half2 both = "
      "*(__half2*)s;";
  EXPECT_EQ(simulate(1, 1, pair + "dst[0] = __low2float(__hmul2(both, both));"), "clean");
  EXPECT_EQ(result(0), 9);
  EXPECT_THAT(simulate(1, 1, pair + "dst[0] = __high2float(__hmul2(both, both));"),
              StartsWith("uninitialized_read"));
  EXPECT_EQ(
      simulate(1, 20,
               "const float far = __shfl_down_sync(~0u, src[t], 16); dst[t] = t < 4 ? far : 0;"),
      "clean");
  EXPECT_EQ(simulate(1, 32,
                     "__shared__ float s[32]; if (t < 8) s[t] = t; dst[t] = __ballot_sync(~0u, "
                     "s[t] > 5) & 0xff;"),
            "clean");
  EXPECT_EQ(result(0), 0xc0);
}

TEST_F(PtxFindings, AnEndlessLoopMeetsItsBudget) {
  EXPECT_THAT(simulate(1, 64, "float x = src[t];\n while (x != 40.5f) x += 1;\n dst[t] = x;"),
              StartsWith("timeout: thread 0 of block 0 is still running at k.cu:2"));
}

TEST_F(PtxFindings, TrapsAndEndlessRecursionCrash) {
  EXPECT_EQ(simulate(1, 4, "if (t == 2) __trap();"), "crash: thread 2 of block 0 traps at k.cu:1");
  EXPECT_EQ(simulate(1, 4, "printf(\"%d\", t);\n assert(t != 3);"),
            "crash: thread 3 of block 0 fails an assertion at k.cu:2: t != 3");
  prelude =
      "__device__ volatile int step = 2; __device__ float down(int n) { return n == 0 ? 0 : "
      "sqrtf(1 + down(n - step)); }";
  EXPECT_THAT(simulate(1, 2, "dst[t] = down(t);"),
              StartsWith("crash: thread 1 of block 0 overflows its stack"));
}

TEST_F(PtxFindings, StaticAndDynamicSharedMemoryCountTogether) {
  shared_bytes = device_limits::kSharedBytes;
  EXPECT_THAT(simulate(1, 1, "__shared__ volatile float s; s = 1;"), StartsWith("invalid_launch"));
}

TEST_F(PtxFindings, ASecondLaunchFindsTheFirstOnesGlobals) {
  prelude = "__device__ int launches = 5;";
  EXPECT_EQ(simulate(1, 1, "dst[0] = launches++;"), "clean");
  EXPECT_EQ(result(0), 5);
  ASSERT_EQ(execution.deviations.size(), 1);
  EXPECT_EQ(execution.deviations[0].results[0].value(0), 6);
  EXPECT_THAT(execution.deviations[0].circumstance, HasSubstr("second launch"));
}

TEST_F(PtxFindings, ALaunchTooLargeToRunIsSampledFromBothEnds) {
  constexpr int64_t kBlocks = 1'000'000'000;
  EXPECT_EQ(simulate(kBlocks, 32, "if (b == 0) dst[t] = 1;"), "clean");
  EXPECT_TRUE(execution.is_block_sample);
  EXPECT_EQ(result(0), 1);
  EXPECT_THAT(simulate(kBlocks, 32, "if (b == gridDim.x - 1) dst[t] = src[t - 1];"),
              StartsWith("out_of_bounds: thread 0 of block 999999999 reads src[-1]"));
}

}  // namespace
}  // namespace assay
