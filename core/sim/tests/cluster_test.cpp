// Clusters, and each other's shared memory.

#include "core/sim/tests/hopper_scene.h"

namespace assay {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

class Clusters : public HopperScene {
 protected:
  Clusters() { attributes = "__cluster_dims__(2, 1, 1)"; }
};

TEST_F(Clusters, ReadEachOthersMemoryBetweenTwoBarriers) {
  const std::string body = R"(s[t] = 64 * b + t;
    CLUSTER;  // needed: race.*k.cu:3.*may not have started
    dst[64 * b + t] = *PEER(s + t, ~b & 1);
    CLUSTER;  // needed: race.*reads byte 0 of shared s in block . at.*k.cu:3.* and that block exits at k.cu:6
  )";
  expect_right(4, 64, body, 256, [](int i) { return i ^ 64; });
  expect_each_needed(4, 64, body);
  EXPECT_THAT(
      run(2, 64,
          "CLUSTER; s[t] = t; __syncthreads();\ndst[64 * b + t] = *PEER(s + t, 1 - b); CLUSTER;"),
      ContainsRegex("race.*of shared s in block . at.*k.cu:2.*k.cu:1.*no barrier of the cluster"));
  EXPECT_THAT(run(2, 64, "CLUSTER; *PEER(s + t, 2) = 0; CLUSTER;"),
              HasSubstr("a block that its cluster does not have"));
  EXPECT_THAT(run(2, 64, "CLUSTER; *PEER(s + t, 0) = b; CLUSTER;"), HasSubstr("race"));
  EXPECT_EQ(run(2, 64, "CLUSTER; *PEER(s + t, 0) = t; CLUSTER;"), "clean");
}

TEST_F(Clusters, ShareNoAtomicOfBlockScope) {
  const auto counting_in = [](const char* rank) {
    return fmt::format(
        "if (t == 0) s[0] = 0; CLUSTER; atomicAdd_block(PEER(s, {}), 1); CLUSTER; if (t == 0) "
        "dst[b] = s[0];",
        rank);
  };
  EXPECT_EQ(run(2, 64, counting_in("1 - b")), "clean");
  EXPECT_THAT(run(2, 64, counting_in("0")),
              ContainsRegex("race: .* of block 0 updates, with block scope,.* of block 1"));
}

TEST_F(Clusters, OrderOnlyWhatComesBeforeTheArrivalAndAfterTheWait) {
  const auto with = [&](const char* first, const char* second, const char* last) {
    return run(2, 64,
               fmt::format(R"(CLUSTER; {}; OP("barrier.cluster.wait");
        dst[64 * b + t] = *PEER(s + t, 1 - b); {}; OP("barrier.cluster.arrive{}; barrier.cluster.wait");)",
                           first, second, last));
  };
  EXPECT_EQ(with(R"(s[t] = t; OP("barrier.cluster.arrive"))", "", ""), "clean");
  EXPECT_THAT(with(R"(OP("barrier.cluster.arrive"); s[t] = t)", "", ""), HasSubstr("race"));
  EXPECT_THAT(with(R"(s[t] = t; OP("barrier.cluster.arrive.relaxed"))", "", ""), HasSubstr("race"));
  // A relaxed arrival is enough to keep a block from ending.
  EXPECT_EQ(with(R"(s[t] = t; OP("fence.acq_rel.cluster; barrier.cluster.arrive.relaxed"))", "",
                 ".relaxed"),
            "clean");
  EXPECT_THAT(with("", "", ""), HasSubstr("wait at the cluster's barrier at k.cu:1"));
  EXPECT_THAT(
      with(R"(s[t] = t; OP("barrier.cluster.arrive"))", R"(OP("barrier.cluster.arrive"))", ""),
      HasSubstr("again, with no wait between"));
}

TEST_F(Clusters, AddAtomicallyAndPassFlagsWithinTheirScope) {
  expect_right(4, 64,
               "s[t] = 0; CLUSTER; atomicAdd(PEER(s + t % 4, 0), 1.0f); CLUSTER; if (t < 4) dst[4 "
               "* b + t] = s[t];",
               16, [](int i) { return i / 4 % 2 == 0 ? 32 : 0; });
  prelude += "__device__ unsigned flag;\n";
  const auto between = [&](int reader) {
    return run(
        4, 1,
        fmt::format(
            R"(if (b == 0) {{ dst[0] = 1; ON("st.release.cluster.u32 [%0], 1", "l"(&flag)); }}
      if (b != {}) return; unsigned seen;
      do asm volatile("ld.acquire.cluster.u32 %0, [%1];" : "=r"(seen) : "l"(&flag) : "memory"); while (!seen);
      dst[1] = dst[0]; ON("st.relaxed.gpu.u32 [%0], 0", "l"(&flag));)",
            reader));
  };
  EXPECT_EQ(between(1), "clean");
  EXPECT_THAT(between(2), HasSubstr("race"));
}

TEST_F(Clusters, MulticastIntoAStageThatBothHaveReleased) {
  const std::string body = R"(if (t == 0) { INIT(bar, 1); INIT(bar + 1, 2); }
    CLUSTER;  // needed: race.*initialises it at k.cu:1
    float sum = 0;
    for (int i = 0; i < 3; ++i) {
      if (t == 0) { EXPECT(bar, 256); ON("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%0], [%1], 128, [%2], %3", AT(s + b % 2 * 32), "l"(src + 64 * i + b % 2 * 32), AT(bar), "h"((short)3)); }
      WAIT(bar, i & 1);  // needed: race
      sum += s[t];
      __syncthreads();  // needed: race
      if (t < 2) ON("mbarrier.arrive.shared::cluster.b64 _, [%0]", FAR(bar + 1, t));
      if (t == 0 && i < 2) WAIT(bar + 1, i & 1);  // needed: race
    }
    if (t == 0) WAIT(bar + 1, 0);  // needed: race.*k.cu:9 and that block exits
    dst[64 * b + t] = sum;)";
  expect_right(4, 64, body, 256, [](int i) { return 3 * (i % 64) + 192; });
  expect_each_needed(4, 64, body);
}

TEST_F(Clusters, StoreToEachOtherAsynchronously) {
  const std::string start =
      "s[t] = 1; s[64 + t] = 64 * b + t; if (t == 0) { INIT(bar, 1); EXPECT(bar, 256); } PROXY; "
      "CLUSTER;\n";
  const std::string end =
      "\nWAIT(bar, 0);  // needed: race.*(store|copy) by.*k.cu:2\ndst[64 * b + t] = s[t]; CLUSTER;";
  const std::vector<std::pair<std::string, int>> ways{
      {R"(ON("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.f32 [%0], %1, [%2]", FAR(s + t, 1 - b), "f"(s[64 + t]), FAR(bar, 1 - b));)",
       0},
      {R"(ON("red.async.relaxed.cluster.shared::cluster.mbarrier::complete_tx::bytes.xor.b32 [%0], %1, [%2]", FAR(s + t, 1 - b), "r"(__float_as_uint(s[64 + t]) ^ 0x3f800000), FAR(bar, 1 - b));)",
       0},
      {R"(if (t == 0) ON("cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [%0], [%1], 256, [%2]", FAR(s, 1 - b), AT(s + 64), FAR(bar, 1 - b));)",
       0},
      {R"(if (t == 0) ON("cp.reduce.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes.max.s32 [%0], [%1], 256, [%2]", FAR(s, 1 - b), AT(s + 64), FAR(bar, 1 - b));)",
       1}};
  for (const auto& [way, least] : ways) {
    const std::string body = fmt::format("{}{}{}", start, way, end);
    expect_right(2, 64, body, 128, [floor = least](int i) { return std::max(i ^ 64, floor); });
    expect_each_needed(2, 64, body);
  }
}

TEST_F(Clusters, MustFillTheGrid) {
  EXPECT_EQ(run(3, 32, ""),
            "invalid_launch: the grid of 3 blocks is not made of whole clusters of 2");
}

}  // namespace
}  // namespace assay
