// Which races are faults. None among the accesses that ran is missed, and none that is harmless is
// reported.

#include <random>

#include "core/sim/tests/cuda_scene.h"

namespace assay {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

class PtxRaces : public CudaScene {};

TEST_F(PtxRaces, AWriteMustFollowTheReadOfEveryWarp) {
  for (int skipped = 0; skipped <= 5; ++skipped) {
    const std::string outcome = simulate(1, 192,
                                         fmt::format(R"(
        __shared__ volatile float s; if (t == 0) s = src[1]; __syncthreads();
        if (t < 160) {{ dst[t] = s; if (t / 32 != {0}) asm volatile("bar.arrive 1, {1};" ::: "memory"); }}
        else {{ asm volatile("bar.sync 1, {1};" ::: "memory"); if (t == 160) s = 2; }})",
                                                     skipped, skipped == 5 ? 192 : 160));
    EXPECT_THAT(outcome, HasSubstr(skipped == 5 ? "clean"
                                                : fmt::format("and thread {} of block 0 reads",
                                                              32 * skipped)));
  }
}

TEST_F(PtxRaces, AndOfEveryBlockAndLane) {
  prelude = "__device__ float cell = 1; __device__ unsigned done;";
  for (int skipped = 0; skipped <= 4; ++skipped) {
    const std::string outcome = simulate(5, 1,
                                         fmt::format(R"(
        if (b < 4) {{ dst[b] = cell; if (b != {}) {{ __threadfence(); atomicAdd(&done, 1); }} }}
        else {{ while (atomicAdd(&done, 0) < {}) {{}} cell = src[2]; }})",
                                                     skipped, skipped == 4 ? 4 : 3));
    EXPECT_THAT(outcome,
                HasSubstr(skipped == 4 ? "clean" : fmt::format("of block {} reads", skipped)));
  }
  EXPECT_THAT(simulate(1, 32, R"(__shared__ volatile float s; if (t == 1) s = 1; __syncthreads();
      if (t == 0) dst[0] = s; __shfl_sync(~0u, t, 0);
      if (t > 0) { __syncwarp(~1u); dst[t] = s; __syncwarp(~1u); if (t == 1) s = 2; })"),
              HasSubstr("and thread 0 of block 0 reads"));
}

TEST_F(PtxRaces, AWriteOfTheSameValueHidesNothingBeforeIt) {
  const std::string start = "__shared__ volatile float s; if (t == 0) s = 1; __syncthreads();";
  EXPECT_THAT(simulate(1, 64, start + "if (t == 0) dst[0] = s; if (t % 32 == 0) s = 5;"),
              StartsWith("race"));
  EXPECT_THAT(simulate(1, 64, start + "if (t == 0) s = 4; if (t % 32 == 0) { s = 5; dst[t] = s; }"),
              StartsWith("race"));
  EXPECT_THAT(simulate(1, 96, start + "s = 5; if (t == 64) s = 6;"), StartsWith("race"));
  EXPECT_EQ(simulate(1, 96, start + "s = 5; dst[t] = s; s = 5; dst[t + 96] = s;"), "clean");
}

TEST_F(PtxRaces, WithTooManyRacingReadsTheFirstAreStillFollowed) {
  const auto ending = [&](const std::string& use) {
    const std::string body =
        "__shared__ volatile float s[1024]; float sum = 0; for (int i = 0; i < 1100; ++i) {"
        "for (int j = t % 32; j < 1024; j += 32) { if (t < 32) s[j] = i; else sum += s[j]; }"
        "__syncthreads(); }";
    execute(test_device("sim"), plan_of(1, 64, body + use), 10);
    return summary_of(execution);
  };
  EXPECT_THAT(ending("dst[t] = sum;"), StartsWith("race"));
  EXPECT_THAT(ending("dst[t] = 0;"), StartsWith("undecided: too many of its reads race"));
}

TEST_F(PtxRaces, ARacingReadIsHarmlessUnlessItsValueMatters) {
  // The second warp reads after the first has written, or the first before the second does.
  for (const std::string writer : {"t < 32", "t >= 32"}) {
    const auto use = [&](const std::string& what) {
      return simulate(1, 64,
                      fmt::format("__shared__ volatile int s[32], spare[32]; if (t < 32) s[t] = t;"
                                  "__syncthreads(); const int x = s[t % 32];"
                                  "if ({}) {{ s[t % 32] = x + 1; dst[t] = x; }} else {};",
                                  writer, what));
    };
    EXPECT_EQ(use(""), "clean");
    EXPECT_EQ(use("spare[t % 32] = x"), "clean");
    EXPECT_THAT(use("dst[t] = x"), testing::MatchesRegex("race: .*; dst.* depends on that read"));
    EXPECT_THAT(use("dst[t] = src[x]"), testing::MatchesRegex("race: .*; an address .*"));
    EXPECT_THAT(use("while (x == 99) spare[0] = 1"),
                testing::MatchesRegex("race: .*; a branch .*"));
    EXPECT_THAT(use("spare[t % 32] = x; __syncthreads(); dst[t + 64] = spare[0]"),
                StartsWith("race"));
  }
}

TEST_F(PtxRaces, ARacingReadIsFollowedInEveryBlock) {
  for (const int culprit : {0, 1, 4, 19, 20}) {
    const std::string outcome = simulate(20, 64,
                                         fmt::format(R"(
        __shared__ volatile int s; if (t == 0) s = 1; __syncthreads();
        const int x = s; if (t == 32) s = 2;
        if (t == 0) dst[b] = b == {} ? x : 0;)",
                                                     culprit));
    EXPECT_THAT(
        outcome,
        HasSubstr(culprit == 20 ? "clean" : fmt::format("dst[{}] depends on that", culprit)));
  }
}

TEST_F(PtxRaces, OfRacingSumsTheLeastAndTheGreatestAreTriedToo) {
  EXPECT_EQ(simulate(1, 3, "dst[0] = src[(t + 2) % 3] * 0x1p-23f + 1;"), "clean");
  EXPECT_EQ(result(0), 1 + 0x1p-23);
  ASSERT_EQ(execution.deviations.size(), 3);
  EXPECT_EQ(execution.deviations[0].results[0].value(0), 1);
  EXPECT_EQ(execution.deviations[1].results[0].value(0), 1 + 0x1p-22);
  EXPECT_FALSE(execution.write_race.value().is_gross);
  // No arithmetic made these, and no cancellation parts the sums of two blocks.
  EXPECT_THAT(simulate(1, 3, "((int*)dst)[0] = t;"), StartsWith("race"));
  EXPECT_THAT(simulate(2, 1, "dst[0] = src[b] + 1;"), StartsWith("race"));
}

TEST_F(PtxRaces, AShufflePassesOnWhatALaneHasAcquired) {
  prelude =
      "#include <cooperative_groups.h>\n#include <cooperative_groups/reduce.h>\n"
      "#include <cooperative_groups/scan.h>\nnamespace cg = cooperative_groups;";
  const std::string tile = "auto tile = cg::tiled_partition<128>(cg::this_thread_block());";
  EXPECT_EQ(simulate(1, 256, tile + "dst[t] = cg::reduce(tile, src[t], cg::plus<float>());"),
            "clean");
  EXPECT_EQ(result(5), 127 * 64);
  EXPECT_EQ(simulate(1, 256, tile + "dst[t] = cg::inclusive_scan(tile, src[t]);"), "clean");
  EXPECT_EQ(result(100), 5050);
  // Each collective writes the place from which the one before has read its result.
  for (const char* first :
       {"cg::reduce(tile, src[t], cg::greater<float>())", "cg::inclusive_scan(tile, src[t])"}) {
    for (const char* second : {"cg::reduce(tile, x, cg::plus<float>())",
                               "cg::exclusive_scan(tile, x)", "tile.any(x > 3)"})
      EXPECT_EQ(simulate(1, 256, fmt::format("{} float x = {}; dst[t] = {};", tile, first, second)),
                "clean")
          << first << second;
  }
}

TEST_F(PtxRaces, AShuffleOrdersOnlyALoadThatTheWriterSharedIn) {
  const auto after = [&](const char* place, const char* meeting) {
    return simulate(1, 32,
                    fmt::format(R"(__shared__ volatile float s[32]; s[t] = 1; __syncwarp();
        const float x = s[{}]; {}; if (t == 0) s[0] = 2; dst[t] = x;)",
                                place, meeting));
  };
  EXPECT_EQ(after("0", "__shfl_sync(~0u, x, 0)"), "clean");
  EXPECT_THAT(after("0", ""), StartsWith("race"));
  EXPECT_THAT(after("t ^ 1", "__shfl_sync(~0u, x, 0)"), StartsWith("race"));

  prelude = "__device__ int flag; __device__ float data;";
  const auto hand_over = [&](const std::string& between) {
    return simulate(2, 32,
                    "if (b == 0) { if (t == 0) { data = src[3]; __threadfence(); atomicExch(&flag, "
                    "1); } return; }"
                    "int seen = 0; if (t == 0) while ((seen = atomicAdd(&flag, 0)) == 0) {}" +
                        between + "dst[t] = data + seen;");
  };
  EXPECT_EQ(hand_over("seen = __shfl_sync(~0u, seen, 0);"), "clean");
  EXPECT_THAT(hand_over(""), StartsWith("race"));
}

/// Warps that take turns in a random script of accesses to one word and of barriers between pairs.
struct Script {
  static constexpr int kWarps = 5;

  std::string ptx;
  bool has_race = false;

  explicit Script(std::mt19937& random) {
    using Clock = std::array<int, kWarps>;
    struct Event {
      int warp;
      int time;
      bool writes;
    };
    std::array<Clock, kWarps> clocks{};
    std::array<std::string, kWarps> code;
    std::vector<Event> events;
    for (int barrier = 1; barrier < 16;) {
      const auto own = static_cast<int>(random() % kWarps);
      const auto other = static_cast<int>(random() % kWarps);
      ++clocks[own][own];
      if (random() % 3 != 0 && own != other) {
        code[own] += fmt::format("bar.arrive {}, 64;", barrier);
        code[other] += fmt::format("bar.sync {}, 64;", barrier++);
        std::ranges::transform(clocks[own], clocks[other], clocks[other].begin(), std::ranges::max);
        continue;
      }
      const bool writes = barrier > 10 && random() % 3 == 0;
      for (const Event& event : events)
        has_race = has_race || ((writes || event.writes) && event.time > clocks[own][event.warp]);
      events.push_back({own, clocks[own][own], writes});
      code[own] +=
          writes ? fmt::format("@%lead st.shared.u32 [s], {};", events.size())
                 : fmt::format("@%lead ld.shared.u32 %x, [s]; @%lead st.global.u32 [%dst+{}], %x;",
                               4 * events.size());
    }
    ptx =
        ".reg .b32 %t, %x; .reg .pred %lead, %p; .shared .b32 s; mov.u32 %t, %laneid; setp.eq.u32 "
        "%lead, %t, 0;"
        "mov.u32 %t, %warpid; st.shared.u32 [s], 0; bar.sync 0;";
    for (int warp = 0; warp < kWarps; ++warp)
      ptx += fmt::format("setp.ne.u32 %p, %t, {0}; @%p bra not{0}; {1} ret; not{0}:", warp,
                         code[warp]);
  }
};

TEST(RandomScripts, HaveTheRacesThatVectorClocksFind) {
  std::mt19937 random(1);
  std::array<int, 2> counts{};
  for (int trial = 0; trial < 1500; ++trial) {
    const Script script(random);
    const Plan plan = plan_for_ptx(ptx_kernel(script.ptx),
                                   {{"dst", DType::i32, {256}, BufferRole::output},
                                    {"src", DType::f32, {1}, BufferRole::input}},
                                   {{}, {int64_t{Script::kWarps} * kWarpSize}});
    const Execution execution =
        test_device("sim").execute(Task::of(plan, std::vector<HostTensor>{{}, {DType::f32, {1}}}));
    ASSERT_THAT(summary_of(execution), StartsWith(script.has_race ? "race" : "clean"))
        << script.ptx;
    ++counts.at(script.has_race ? 1 : 0);
  }
  EXPECT_GT(std::ranges::min(counts), 200);
}

}  // namespace
}  // namespace assay
