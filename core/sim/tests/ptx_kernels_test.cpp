// Whole kernels, in the simulator and on a GPU.

#include "core/sim/tests/cuda_scene.h"

namespace assay {
namespace {

/// A kernel of 2 blocks of 128 threads that sets `y` for element `i`. Its every rounding is fixed.
struct Sample {
  std::string name;
  std::string prelude;
  std::string body;
  std::function<double(int)> expected;
};

double sum_below(int n) { return n * (n - 1) / 2.0; }

std::vector<Sample> samples() {
  return {{"Recursion",
           "__device__ float sum(const float* x, int n) { return n < 2 ? (n ? *x : 0) : sum(x, n / "
           "2) + sum(x + n / 2, n - n / 2); }",
           "y = sum(src, i);", sum_below},
          {"StructuresByValue",
           "struct S { char c; short h; float f[3]; double d; };"
           "__device__ __noinline__ S twice(S s, int* out) { *out = s.c; s.h *= 2; s.f[2] += "
           "s.f[0]; s.d += s.d; return s; }",
           "int c; const S s = twice({char(i % 100), short(-i), {src[i], 0, 1}, 0.25}, &c); y = c "
           "+ s.h + s.f[2] + s.d;",
           [](int i) { return i % 100 - i + 1.5; }},
          {"FunctionPointers",
           "__device__ float half(float x) { return x / 2; } __device__ float next(float x) { "
           "return x + 1; }"
           "__device__ float (*table[])(float) = {half, next};",
           "y = table[i % 2](src[i]);", [](int i) { return i % 2 == 0 ? i / 2.0 : i + 1; }},
          {"GenericPointers",
           "__constant__ float weights[2][2] = {{1, 2}, {3}}; __device__ __noinline__ float "
           "at(const float* p, int i) { return p[i]; }",
           "__shared__ float s[128]; float own[2] = {5, 6}; s[t] = t; __syncthreads();"
           "const float* places[] = {src, s, own, weights[1]}; y = at(places[i % 4], i / 4 % 2);",
           [](int i) { return std::array{0, 0, 5, 3, 1, 1, 6, 0}.at(i % 8); }},
          {"JumpTables", "",
           "asm(\"{ .reg .f32 x; list: .branchtargets one, two; mov.f32 x, %2; brx.idx %1, list; "
           "one: neg.f32 x, x; two: mov.f32 %0, x; }\""
           ": \"=f\"(y) : \"r\"(i % 2), \"f\"(src[i]));",
           [](int i) { return i % 2 == 0 ? -i : i; }},
          {"LoopsOfEveryLength", "",
           "int n = i + 1; if (i % 3 == 0) goto inside; for (; n != 1; ++y) { inside: if (n == 1) "
           "break; n = n % 2 ? 3 * n + 1 : n / 2; }",
           [](int i) {
             int steps = 0;
             for (int n = i + 1; n != 1; ++steps) n = n % 2 != 0 ? 3 * n + 1 : n / 2;
             return steps;
           }},
          {"ScanOfShuffles", "",
           "__shared__ float part[4]; y = src[i]; for (int d = 1; d < 32; d *= 2) { const float v "
           "= __shfl_up_sync(~0u, y, d); if (t % 32 >= d) y += v; }"
           "if (t % 32 == 31) part[t / 32] = y; __syncthreads(); for (int w = 0; w < t / 32; ++w) "
           "y += part[w];",
           [](int i) { return sum_below(i + 1) - sum_below(i / 128 * 128); }},
          {"CooperativeGroups",
           "#include <cooperative_groups.h>\n#include <cooperative_groups/reduce.h>\nnamespace cg "
           "= cooperative_groups;",
           "const auto block = cg::this_thread_block(); y = "
           "cg::reduce(cg::tiled_partition<8>(block), src[i], cg::plus<float>()); block.sync();"
           "y += cg::reduce(cg::tiled_partition<64>(block), 1, cg::plus<int>());",
           [](int i) { return i / 8 * 64 + 28 + 64; }},
          {"CubSort", "#include <cub/block/block_radix_sort.cuh>",
           "using Sort = cub::BlockRadixSort<float, 128, 1>; __shared__ Sort::TempStorage room; "
           "float keys[] = {src[t * 37 % 128] - 60}; Sort(room).Sort(keys); y = keys[0];",
           [](int i) { return i % 128 - 60; }},
          {"Halves", "#include <cuda_fp16.h>\n#include <cuda_bf16.h>",
           "const __half2 h = __hfma2(__floats2half2_rn(src[i], 3), __float2half2_rn(2), "
           "__float2half2_rn(1));"
           "y = __low2float(h) + __bfloat162float(__hmax(__float2bfloat16(__high2float(h)), "
           "__float2bfloat16(-1)));",
           [](int i) { return 2 * i + 8; }},
          {"RoundedArithmetic", "",
           "for (int j = 1; j <= i; ++j) y = __fadd_rn(y, "
           "__double2float_rn(__ddiv_rn(__fsqrt_rn(src[j]), 3.0)));",
           [](int i) {
             float y = 0;
             for (int j = 1; j <= i; ++j)
               y += static_cast<float>(std::sqrt(static_cast<float>(j)) / 3.0);
             return y;
           }},
          {"Hints", "",
           "unsigned long long policy; asm volatile(\"createpolicy.fractional.L2::evict_last.b64 "
           "%0, 1.0;\" : \"=l\"(policy));"
           "asm volatile(\"prefetch.global.L2 [%0]; prefetchu.L1 [%0]; fence.acq_rel.gpu; "
           "griddepcontrol.wait;\" :: \"l\"(src));"
           "asm volatile(\"ld.global.L2::cache_hint.f32 %0, [%1], %2;\" : \"=f\"(y) : \"l\"(src + "
           "i), \"l\"(policy));"
           "if (i % 2) { dst[i] = -y; asm volatile(\"exit;\"); }",
           [](int i) { return i % 2 == 0 ? i : -i; }}};
}

/// The sample, and whether it is built without optimisation.
class PtxKernels : public CudaScene, public testing::WithParamInterface<std::tuple<size_t, bool>> {
 protected:
  void expect_right_on(Device& device) {
    const Sample sample = samples()[std::get<0>(GetParam())];
    prelude = sample.prelude;
    if (std::get<1>(GetParam())) options = {"-G"};
    const Plan plan = plan_of(
        2, 128, "const int i = 128 * b + t; float y = 0;" + sample.body + "dst[i] = y + 0.0f;");
    execute(device, plan, 2);
    ASSERT_EQ(summary_of(execution), "clean");
    EXPECT_TRUE(execution.deviations.empty());
    HostTensor expected(DType::f32, {kElements});
    for (int i = 0; i < kElements; ++i) expected.set(i, sample.expected(i));
    EXPECT_TRUE(execution.results[0] == expected)
        << testing::PrintToString(execution.results[0].values());
  }
};

INSTANTIATE_TEST_SUITE_P(
    , PtxKernels, testing::Combine(testing::Range<size_t>(0, samples().size()), testing::Bool()),
    [](const auto& test) {
      return samples()[std::get<0>(test.param)].name + (std::get<1>(test.param) ? "Debug" : "");
    });

TEST_P(PtxKernels, AreRightInTheSimulator) { expect_right_on(test_device("sim")); }

TEST_P(PtxKernels, AreTheSameOnTheGpu) {
  if (Device* gpu = gpu_or_skip()) expect_right_on(*gpu);
}

}  // namespace
}  // namespace assay
