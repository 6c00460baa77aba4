// The rules of `wgmma` and `setmaxnreg`.

#include "core/sim/tests/hopper_scene.h"

namespace assay {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

/// MULTIPLY adds to `d` a product in tf32 whose left factor is `a` throughout, and whose right is
/// the first 64 floats of `s`. So a lane's d[0] grows by `a` times SUM.
class Warpgroups : public HopperScene {
 protected:
  Warpgroups() {
    prelude += R"cuda(
#define D "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
#define BEGIN asm volatile("wgmma.fence.sync.aligned;" : D :: "memory")
#define MULTIPLY(a) asm volatile("wgmma.mma_async.sync.aligned.m64n8k8.f32.tf32.tf32 {%0, %1, %2, %3}, {%4, %4, %4, %4}, %5, 1, 1, 1;" : D : "r"(__float_as_uint(a)), "l"((__cvta_generic_to_shared(s) & 0x3ffff) >> 4 | 8 << 16) : "memory")
#define COMMIT OP("wgmma.commit_group.sync.aligned")
#define AWAIT(n) asm volatile("wgmma.wait_group.sync.aligned " #n ";" : D :: "memory")
#define READY float d[4]{}; s[t % 128] = 1; PROXY; __syncthreads(); BEGIN
)cuda";
  }

  /// Of the column that a thread's d[0] is in, where s[i] is i + first.
  static double sum_of(int t, int first) { return 8 * (t % 4 * 8 + 17.5 + first); }
};

TEST_F(Warpgroups, ReadSharedMemoryOnlyBetweenAFenceAndAWait) {
  const std::string body = R"(float d[4]{};
    for (int i = 0; i < 2; ++i) {
      if (t >= 64) s[t - 64] = src[t - 64 + 64 * i];
      PROXY;  // needed: a wgmma by thread.*k.cu:7.*writes it at k.cu:3, with no fence.proxy.async
      __syncthreads();  // needed: race.*k.cu:(3.*k.cu:7|7.*k.cu:3)
      BEGIN;  // needed: k.cu:7 with no wgmma.fence
      MULTIPLY(1.0f);
      COMMIT;  // needed: k.cu:3 and a wgmma.*k.cu:7, and no wait for that wgmma
      AWAIT(0);  // needed: k.cu:3 and a wgmma.*k.cu:7, and no wait for that wgmma
    }
    dst[t] = d[0];)";
  expect_right(1, 128, body, 128, [](int t) { return sum_of(t, 0) + sum_of(t, 64); });
  expect_each_needed(1, 128, body);
}

TEST_F(Warpgroups, LetOneThreadReleaseAStageOnceItsProductHasEnded) {
  const auto releasing = [](int pending) {
    return fmt::format(
        R"(float d[4]{{}}; if (t == 0) {{ INIT(bar, 1); INIT(bar + 1, 1); }} __syncthreads();
      for (int i = 0; t == 128 && i < 3; ++i) {{ WAIT(bar + 1, ~i & 1); EXPECT(bar, 256); LOAD(s, src + 64 * i, 256, bar); }}
      if (t >= 128) return;
      for (int i = 0; i < 3; ++i) {{ WAIT(bar, i & 1); BEGIN; MULTIPLY(1.0f); COMMIT; AWAIT({}); if (t == 0) ARRIVE(bar + 1); }}
      AWAIT(0); dst[t] = d[0];)",
        pending);
  };
  expect_right(1, 160, releasing(0), 128, [](int t) { return 3 * sum_of(t, 64); });
  EXPECT_THAT(run(1, 160, releasing(1)),
              ContainsRegex("race: a bulk copy by thread 128.*k.cu:2 and a wgmma.*k.cu:4, and no "
                            "wait for that wgmma"));
}

TEST_F(Warpgroups, KeepTheirRegistersUntilTheWait) {
  EXPECT_EQ(
      run(1, 128, "READY; MULTIPLY(1.0f); COMMIT;\ndst[t] = d[0]; AWAIT(0);"),
      "race: dst[0] depends on an undefined value: thread 0 used an accumulator at k.cu:2 with "
      "no wgmma.wait_group for the wgmma at k.cu:1");
  EXPECT_THAT(run(1, 128, "READY; MULTIPLY(1.0f); COMMIT;\nd[0] *= 2; AWAIT(0); dst[t] = d[0];"),
              HasSubstr("used an accumulator at k.cu:2"));
  EXPECT_THAT(
      run(1, 128,
          "READY; MULTIPLY(1.0f); COMMIT; MULTIPLY(1.0f); COMMIT; AWAIT(1); dst[t] = d[0];"),
      HasSubstr("used an accumulator"));
  EXPECT_THAT(run(1, 128,
                  "READY; for (int i = 0; i < src[4]; ++i) {\nconst float a = src[i] + 1;\nBEGIN; "
                  "MULTIPLY(a); COMMIT; AWAIT(1); } AWAIT(0); dst[t] = d[0];"),
              ContainsRegex("race: thread .* writes a register at k.cu:[23] and a wgmma "
                            "reads it at k.cu:3"));
  // The compiler copies them round the loop.
  expect_right(1, 128,
               "READY; for (int i = 0; i < src[5]; ++i) { MULTIPLY(2.0f); COMMIT; AWAIT(1); } "
               "AWAIT(0); dst[t] = d[0];",
               128, [](int) { return 80; });
}

TEST_F(Warpgroups, NeedAFenceAfterEachOtherUseOfTheirRegisters) {
  const std::string body = R"(READY; MULTIPLY(1.0f); COMMIT; AWAIT(0);
    for (float& sum : d) sum *= src[3];
    BEGIN;  // needed: race: .* register at k.cu:2 and then a wgmma uses it at k.cu:4, with no wgmma.fence
    MULTIPLY(1.0f); COMMIT; AWAIT(0);
    dst[128 + t] = d[0];
    BEGIN;  // needed: register at k.cu:5 and then a wgmma uses it at k.cu:7
    MULTIPLY(1.0f); COMMIT;
    const float a = ((volatile float*)s)[t] + 1;
    BEGIN;  // needed: register at k.cu:8 and then a wgmma uses it at k.cu:10
    MULTIPLY(a); COMMIT; AWAIT(0);
    MULTIPLY(1.0f); COMMIT; AWAIT(0); dst[t] = d[0];)";
  expect_right(1, 128, body, 256, [](int i) { return i < 128 ? 64 : 32; });
  expect_each_needed(1, 128, body);

  // A compiler could have moved this product down from before the fence.
  EXPECT_EQ(run(1, 128,
                "READY; MULTIPLY(1.0f); COMMIT; AWAIT(0); MULTIPLY(t * 2.0f); COMMIT; AWAIT(0); "
                "dst[t] = d[0];"),
            "clean");

  const auto scaling_from = [&](int round) {
    return run(
        1, 128,
        fmt::format("READY; for (int i = 0; i < src[3]; ++i) {{ MULTIPLY(1.0f); COMMIT; AWAIT(0); "
                    "if (i >= src[{}]) {{ d[0] *= src[i]; __nanosleep(0); }} }} dst[t] = d[0];",
                    round));
  };
  EXPECT_THAT(scaling_from(1), HasSubstr("with no wgmma.fence between them"));
  EXPECT_EQ(scaling_from(2), "clean");
  EXPECT_THAT(run(1, 128,
                  "READY; MULTIPLY(1.0f); COMMIT; AWAIT(0); if (t > 5) d[0] = 0; MULTIPLY(1.0f); "
                  "COMMIT; AWAIT(0); dst[t] = d[0];"),
              HasSubstr("with no wgmma.fence between them"));
}

TEST_F(Warpgroups, LeaveItToPtxasToWaitOnlyForWhatTritonHasNotCommitted) {
  const auto summary = [&](const std::string& shared, const char* commit) {
    const std::string ptx = fmt::format(R"(.version 8.4
      .target sm_90a
      .address_size 64
      .extern .shared .align 128 .b8 {0}[];
      .entry k(.param .u64 dst, .param .u64 src) .reqntid 128 {{
        .reg .b32 d<4>, t, at; .reg .b64 to, own;
        mov.u32 t, %tid.x; mov.u32 at, {0}; mad.lo.u32 d0, t, 4, at; st.shared.u32 [d0], 0;
        fence.proxy.async; bar.sync 0;
        and.b32 at, at, 0x3ffff; shr.u32 at, at, 4; or.b32 at, at, 0x80000; cvt.u64.u32 own, at;
        wgmma.fence.sync.aligned;
        wgmma.mma_async.sync.aligned.m64n8k32.f32.e4m3.e4m3 {{d0, d1, d2, d3}}, {{t, t, t, t}}, own, 0, 1, 1;
        {1}
        add.f32 at, d0, d1;
        wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;
        ld.param.u64 to, [dst]; mad.wide.u32 to, t, 4, to; st.global.f32 [to], at;
      }})",
                                        shared, commit);
    execute(test_device("sim"),
            plan_for_ptx(ptx,
                         {{"dst", DType::f32, {kElements}, BufferRole::output},
                          {"src", DType::f32, {kElements}, BufferRole::input}},
                         {{1}, {128}, 512}),
            1);
    return summary_of(execution);
  };
  EXPECT_EQ(summary("global_smem", ""), "clean");
  EXPECT_THAT(summary("global_smem", "wgmma.commit_group.sync.aligned;"),
              HasSubstr("used an accumulator"));
  EXPECT_THAT(summary("tile", ""), HasSubstr("used an accumulator"));
}

TEST_F(Warpgroups, FollowWhatIsUndefinedOneColumnAtATime) {
  const std::string body =
      "float d[4]{}; if (t < 64 && t / 4 % 8 != 1) s[t] = 1; PROXY; __syncthreads(); BEGIN; "
      "MULTIPLY(1.0f); COMMIT; AWAIT(0); ";
  EXPECT_EQ(run(1, 128, body + "dst[t] = d[0];"), "clean");
  EXPECT_THAT(run(1, 128, body + "dst[t] = d[1];"), HasSubstr("uninitialized_read: dst[0]"));
}

TEST_F(Warpgroups, TakeADescriptorWithUpTo19BitsOfAnAddress) {
  const std::string body = "READY; MULTIPLY(1.0f); COMMIT; AWAIT(0); dst[t] = d[0];";
  prelude.replace(prelude.find("0x3ffff"), 3, "0x7");
  expect_right(1, 128, body, 128, [](int) { return 8; });
  prelude.replace(prelude.find("0x7ffff"), 3, "0xff");
  EXPECT_THAT([&] { run(1, 128, body); },
              testing::ThrowsMessage<Unavailable>(HasSubstr("not cut to 18 bits")));
}

TEST_F(Warpgroups, NeedAllFourWarps) {
  EXPECT_THAT(run(1, 96, "READY; MULTIPLY(1.0f); COMMIT; AWAIT(0);"),
              HasSubstr("warps 0 to 2 of block 0 wait at a wgmma.wait_group at k.cu:1, for a wgmma "
                        "that not all four"));
}

TEST_F(Warpgroups, CanTakeOnlyTheRegistersThatOthersHaveGivenUp) {
  attributes = "__launch_bounds__(384, 1)";
  const auto keeping = [](int count) {
    return fmt::format(R"(if (t < 128) {{ OP("setmaxnreg.dec.sync.aligned.u32 {}"); }}
      else {{ OP("setmaxnreg.inc.sync.aligned.u32 240"); dst[t - 128] = 1; }} OP("barrier.sync 1");)",
                       count);
  };
  expect_right(1, 384, keeping(24), 256, [](int) { return 1; });
  EXPECT_THAT(run(1, 384, keeping(40)),
              HasSubstr("a setmaxnreg at k.cu:2, for more registers than its block has to spare"));
}

}  // namespace
}  // namespace assay
