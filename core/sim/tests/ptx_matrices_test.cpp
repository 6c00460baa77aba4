// Tensor cores and asynchronous copies in PTX, beside an H100's.

#include <random>

#include "core/base/util/hash.h"
#include "core/device/device.h"
#include "core/device/hardware.h"
#include "core/sim/tests/ptx_support.h"

namespace assay {
namespace {

using testing::StartsWith;

constexpr int64_t kWordsIn = 12;
constexpr int64_t kWordsOut = 4;

/// Each thread has its own twelve words of src at %src, and stores %d0 to %d3.
Execution run_warps(Device& device, const std::string& body, const HostTensor& src) {
  const std::string ptx = ptx_kernel(R"(
    .reg .b32 %lane, %t, %at, %other, %a<10>, %d<4>; .reg .pred %odd;
    mov.u32 %lane, %tid.x; mov.u32 %t, %ctaid.x; mad.lo.u32 %t, %t, 32, %lane;
    cvta.to.global.u64 %src, %src; mad.wide.u32 %src, %t, 48, %src; mad.wide.u32 %dst, %t, 16, %dst;
    mov.u32 %at, tile; mad.lo.u32 %at, %lane, 16, %at; xor.b32 %other, %at, 16;
    and.b32 %t, %lane, 1; setp.eq.u32 %odd, %t, 1;
    mov.b32 %d0, 0; mov.b32 %d1, 0; mov.b32 %d2, 0; mov.b32 %d3, 0;
    )" + body + "; st.v4.b32 [%dst], {%d0, %d1, %d2, %d3};",
                                     ".shared .align 32 .b8 tile[512];");
  const int64_t threads = src.size() / kWordsIn;
  return device.execute(
      Task::of(plan_for_ptx(ptx,
                            {{"dst", DType::i32, {threads, kWordsOut}, BufferRole::output},
                             {"src", DType::i32, src.shape(), BufferRole::input}},
                            {{threads / kWarpSize}, {kWarpSize}}),
               std::vector<HostTensor>{{}, src}));
}

/// Each warp's factors and sums lie in a band of exponents, wide or narrow, anywhere in their
/// range. Some warps have mostly zeros, and some have infinities and NaN.
HostTensor random_fragments(DType dtype) {
  constexpr int64_t kWarps = 1024;
  std::mt19937 random(1);
  const auto below = [&](int bound) { return static_cast<int>(random() % bound); };
  HostTensor words(DType::i32, {kWarps * kWarpSize, kWordsIn});
  for (int64_t warp = 0; warp < kWarps; ++warp) {
    const int spread = 1 << below(6);
    const int zeros = warp % 3 == 0 ? 85 : 2;
    const auto number = [&](DType type, int centre) {
      const FloatFormat format = format_of(type);
      const int field = std::clamp(centre + format.max_exponent + below(spread) - spread / 2, 0,
                                   2 * format.max_exponent + (warp % 16 == 0 ? 1 : 0));
      const uint32_t fraction =
          field > 2 * format.max_exponent ? below(8) / 7 : below(1 << format.fraction_bits);
      const uint32_t magnitude = below(100) < zeros ? 0 : field << format.fraction_bits | fraction;
      return magnitude | static_cast<uint32_t>(below(2)) << (8 * size_of(type) - 1);
    };
    const int reach = format_of(dtype).max_exponent + 2;
    const int left = below(2 * reach) - reach;
    const int right = below(2 * reach) - reach;
    for (int64_t i = 0; i < kWarpSize * kWordsIn; ++i) {
      const int centre = i % kWordsIn < 4 ? left : right;
      const uint32_t low = number(dtype, centre);
      const uint32_t word =
          i % kWordsIn < 8 ? low | number(dtype, centre) << 16 : number(DType::f32, left + right);
      words.put(warp * kWarpSize * kWordsIn + i, {DType::i32, word});
    }
  }
  return words;
}

struct MatrixForm {
  std::string name;
  std::string body;
  DType dtype;
  /// Of its results on an H100 with CUDA 13.0, and never taken from the simulator.
  std::string digest;
};

std::vector<MatrixForm> matrix_forms() {
  const auto product = [](const std::string& type) {
    return "ld.global.v4.b32 {%a0, %a1, %a2, %a3}, [%src]; ld.global.v2.b32 {%a4, %a5}, [%src+16];"
           "ld.global.v4.b32 {%a6, %a7, %a8, %a9}, [%src+32]; "
           "mma.sync.aligned.m16n8k16.row.col.f32." +
           type + "." + type +
           ".f32 {%d0, %d1, %d2, %d3}, {%a0, %a1, %a2, %a3}, {%a4, %a5}, {%a6, %a7, %a8, %a9}";
  };
  const std::string load =
      "cp.async.cg.shared.global [%at], [%src], 16; cp.async.wait_all; bar.sync 0;"
      "ldmatrix.sync.aligned.m8n8.";
  return {
      {"f16", product("f16"), DType::f16, "74b31a2a32c76954"},
      {"bf16", product("bf16"), DType::bf16, "44bd9aa7d31cad65"},
      {"four", load + "x4.shared.b16 {%d0, %d1, %d2, %d3}, [%at]", DType::f16, "bd4680d05a4af192"},
      {"four_turned", load + "x4.trans.shared.b16 {%d0, %d1, %d2, %d3}, [%at]", DType::f16,
       "ed6369ffe73d510c"},
      {"fewer",
       load + "x2.trans.shared.b16 {%d0, %d1}, [%other]; ldmatrix.sync.aligned.m8n8.x1.shared.b16 "
              "{%d2}, [%at]",
       DType::f16, "4941a1ea681e4580"},
      {"partial_copies",
       "rem.u32 %t, %lane, 9; cp.async.ca.shared.global [%at], [%src+8], 8, %t;"
       "cp.async.ca.shared.global [%at+8], [%src+20], 4, %odd; cp.async.commit_group;"
       "cp.async.ca.shared.global.L2::128B [%at+12], [%src], 4; cp.async.commit_group;"
       "cp.async.wait_group 0; ld.shared.v4.b32 {%d0, %d1, %d2, %d3}, [%at]",
       DType::f16, "e2a68788dfd02a6a"}};
}

class MatrixInstructions : public testing::TestWithParam<MatrixForm> {
 protected:
  static HostTensor results_on(Device& device) {
    const Execution execution =
        run_warps(device, GetParam().body, random_fragments(GetParam().dtype));
    if (summary_of(execution) != "clean") throw Error("{}", summary_of(execution));
    return execution.results.front();
  }
};

INSTANTIATE_TEST_SUITE_P(, MatrixInstructions, testing::ValuesIn(matrix_forms()),
                         [](const auto& test) { return test.param.name; });

TEST_P(MatrixInstructions, GiveWhatHopperGave) {
  EXPECT_THAT(digest(results_on(test_device("sim")).bytes()), StartsWith(GetParam().digest));
}

TEST_P(MatrixInstructions, AgreeWithAnH100BitForBit) {
  Device* gpu = gpu_or_skip();
  if (!gpu) return;
  if (cuda_capability() != 90) GTEST_SKIP() << "other tensor cores keep other bits";
  const HostTensor real = results_on(*gpu);
  const HostTensor simulated = results_on(test_device("sim"));
  std::vector<std::string> differences;
  for (int64_t i = 0; i < real.size(); ++i) {
    if (real.at(i) != simulated.at(i))
      differences.push_back(
          fmt::format("{}: {:x}, not {:x}", i, simulated.at(i).bits, real.at(i).bits));
  }
  EXPECT_THAT(differences, testing::IsEmpty()) << differences.size() << " differ";
  EXPECT_THAT(digest(real.bytes()), StartsWith(GetParam().digest));
}

TEST(PtxCopies, MustBeAwaitedAndThenPassedOnByABarrier) {
  const auto after = [](const std::string& waiting) {
    return summary_of(run_warps(test_device("sim"),
                                "cp.async.cg.shared.global [%at], [%src], 16; " + waiting +
                                    " ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%d0}, [%other]",
                                HostTensor(DType::i32, {kWarpSize, kWordsIn})));
  };
  EXPECT_EQ(after("cp.async.commit_group; cp.async.wait_group 0; bar.warp.sync -1;"), "clean");
  EXPECT_THAT(after("cp.async.commit_group; cp.async.wait_group 1; bar.sync 0;"),
              StartsWith("uninitialized_read"));
  EXPECT_THAT(after("cp.async.wait_group 0; bar.sync 0;"), StartsWith("uninitialized_read"));
  EXPECT_THAT(after("bar.sync 0; cp.async.wait_all;"), StartsWith("race"));
  EXPECT_THAT(after("cp.async.wait_all; bar.sync 0; @%odd ret;"), StartsWith("divergence"));
}

TEST(PtxCopies, AreUndefinedIfEitherEndIsWrittenOnTheWay) {
  HostTensor src(DType::i32, {kWarpSize, kWordsIn});
  for (int64_t i = 0; i < src.size(); ++i) src.set(i, static_cast<double>(i + 1));
  const auto outcome = [&](const std::string& body, const char* read = "[%at]") {
    return summary_of(run_warps(test_device("sim"), body + " ld.shared.b32 %d0, " + read, src));
  };
  const auto copy = [](const std::string& to, const std::string& from) {
    return fmt::format("cp.async.ca.shared.global [{}], [{}], 4; cp.async.commit_group;", to, from);
  };
  const std::string first = copy("%at", "%src");
  const std::string second = copy("%at", "%src+4");
  const std::string wait = "cp.async.wait_all;";
  const auto is_disturbed = testing::AllOf(
      StartsWith("race"), testing::HasSubstr("started a copy to byte 0 of shared tile"));
  // A pipeline that has too few stages.
  EXPECT_THAT(outcome(first + second + "cp.async.wait_group 1;"), is_disturbed);
  EXPECT_THAT(outcome(first + "bar.sync 0;" + copy("%other", "%src") +
                      "bar.sync 0; cp.async.wait_group 1;"),
              is_disturbed);
  EXPECT_THAT(outcome(first + second + wait), is_disturbed);
  EXPECT_THAT(outcome(first + "st.shared.b16 [%at+2], 7;" + wait), is_disturbed);
  EXPECT_THAT(
      outcome("st.global.b32 [%dst], 1;" + copy("%at", "%dst") + "st.global.b32 [%dst], 2;" + wait),
      is_disturbed);

  EXPECT_EQ(
      outcome("st.global.b32 [%dst], 1;" + copy("%at", "%dst") + wait + "st.global.b32 [%dst], 2;"),
      "clean");
  EXPECT_EQ(outcome(first + first + wait), "clean");
  EXPECT_EQ(outcome(first + second + wait + second + wait), "clean");
  EXPECT_EQ(outcome(first + second + copy("%at+4", "%src") + wait, "[%at+4]"), "clean");
}

}  // namespace
}  // namespace assay
