// Mbarriers, bulk copies and proxy fences.

#include "core/sim/tests/hopper_scene.h"

namespace assay {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

class AsyncCopies : public HopperScene {
 protected:
  /// On the first line, it sets up the mbarriers with these counts.
  std::string after_init(int64_t threads, const char* counts, const std::string& body) {
    return run(
        1, threads,
        fmt::format("const int n[]{{{}}}; if (t < 2) INIT(bar + t, n[t]); __syncthreads();\n{}",
                    counts, body));
  }
};

TEST_F(AsyncCopies, FeedAPipelineInWhichEveryWaitIsNeeded) {
  const std::string body = R"(
    if (t == 0) { INIT(bar, 1); INIT(bar + 1, 2); }
    __syncthreads();  // needed: race.*uses the mbarrier.*:(6|12).*initialises it at k.cu:2
    for (int i = 0; t == 64 && i < 4; ++i) {
      WAIT(bar + 1, (i & 1) ^ 1);  // needed: race|divergence
      EXPECT(bar, 256);  // needed: divergence: no warp can go on|race
      LOAD(s, src + 64 * i, 256, bar);
    }
    if (t >= 64) return;
    float sum = 0;
    for (int i = 0; i < 4; ++i) {
      WAIT(bar, i & 1);  // needed: race
      sum += s[63 - t];
      __syncwarp();  // needed: race: a bulk copy by thread 64.*k.cu:7 and thread.*reads it at k.cu:13
      if (lane == 0) ARRIVE(bar + 1);  // needed: divergence.*phase 0 lacks 2 of its 2 arrivals
    }
    dst[t] = sum;)";
  expect_right(1, 96, body, 64, [](int t) { return 4 * (63 - t) + 384; });
  expect_each_needed(1, 96, body);
}

TEST_F(AsyncCopies, StoreOnlyWhatHasBeenFencedAndMustBeAwaitedBeforeReuse) {
  const std::string body = R"(
    for (int i = 0; i < 2; ++i) {
      s[t] = src[128 * i + t] + 1;
      PROXY;  // needed: a bulk copy by thread 0.*k.cu:6.*writes it at k.cu:3, with no fence.proxy.async
      __syncthreads();  // needed: race.*k.cu:(6.*k.cu:3|3.*k.cu:6)
      if (t == 0) STORE(dst + 128 * i, s, 512);
      OP("cp.async.bulk.wait_group.read 0");  // needed: k.cu:3.*k.cu:6, and no wait for that copy
      __syncthreads();  // needed: k.cu:3.*k.cu:6, and no wait for that copy
    })";
  expect_right(1, 128, body, 256, [](int i) { return i + 1; });
  expect_each_needed(1, 128, body);
}

TEST_F(AsyncCopies, TakeAProxyFenceAnywhereOnTheWayButOnlyForItsOwnSpace) {
  const auto with = [&](const std::string& fence) {
    return run(1, 128,
               "s[t] = t; __syncthreads(); if (t == 0) { " + fence + "; STORE(dst, s, 512); }");
  };
  EXPECT_EQ(with("PROXY"), "clean");
  EXPECT_THAT(with(R"(OP("fence.proxy.async.global"))"), HasSubstr("no fence.proxy.async"));
  EXPECT_THAT(with("__threadfence()"), HasSubstr("no fence.proxy.async"));
  // One lane's fence is not another's.
  EXPECT_THAT(
      run(1, 32, "s[t] = t; if (t == 0) PROXY; __syncwarp(); if (t == 0) STORE(dst, s, 128);"),
      HasSubstr("no fence.proxy.async"));
  EXPECT_EQ(run(1, 32,
                "for (int i = 0; i < 4; ++i) s[4 * t + i] = t; PROXY; STORE(dst + 4 * t, s + 4 * "
                "t, 16);"),
            "clean");
}

TEST_F(AsyncCopies, AreCheckedInGlobalMemoryToo) {
  const std::string body = R"(
    if (t == 0) INIT(bar, 1);
    dst[t] = t;
    PROXY;  // needed: reads dst... at k.cu:7.*writes it at k.cu:3, with no fence.proxy.async
    __syncthreads();
    if (t == 0) EXPECT(bar, 512);
    if (t == 0) LOAD(s, dst, 512, bar);
    WAIT(bar, 0);
    if (t == 0) STORE(dst + 128, s, 512);
    OP("cp.async.bulk.wait_group.read 0");
    OP("cp.async.bulk.wait_group 0");  // needed: reads dst.* at k.cu:13.*k.cu:9, and no wait for that copy
    __syncthreads();
    dst[t] = dst[255 - t];)";
  expect_right(1, 128, body, 128, [](int t) { return 127 - t; });
  expect_each_needed(1, 128, body);
  const std::string start = "s[t] = t + b; PROXY; __syncthreads(); if (t == 0) ";
  EXPECT_THAT(run(2, 128, start + "STORE(dst, s, 512);"),
              ContainsRegex("race: a bulk copy by thread 0 of block 1.*of block 0"));
  EXPECT_THAT(run(1, 128, start + "STORE(dst + 132, s, 512);"),
              HasSubstr("writes dst[256] at k.cu:1, but its length is 256"));
  expect_right(2, 128, R"(s[t] = t; if (b == 0) dst[t] = 0; PROXY; __syncthreads();
      for (int i = 0; b == 0 && t == 0 && i < 3; ++i)
        ON("cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f32 [%0], [%1], 512", "l"(dst), AT(s));
      OP("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0");)",
               128, [](int t) { return 3 * t; });
}

TEST_F(AsyncCopies, NameAWrongCountOfBytes) {
  const auto expecting = [&](int bytes) {
    return after_init(
        64, "1, 1",
        fmt::format("if (t == 0) {{ EXPECT(bar, {}); LOAD(s, src, 256, bar);\n"
                    "LOAD(s + 64, src, 256, bar); }}\nWAIT(bar, 0); dst[t] = s[t] + s[64 + t];",
                    bytes));
  };
  EXPECT_EQ(expecting(512), "clean");
  EXPECT_EQ(
      expecting(1024),
      "divergence: no warp can go on: warps 0 to 1 of block 0 wait at the mbarrier in byte 0 of "
      "shared bar at k.cu:4, whose phase 0 expects 1024 bytes but gets 512");
  EXPECT_THAT(expecting(128), HasSubstr("expects 128 bytes but gets 512"));
  EXPECT_THAT(expecting(256),
              ContainsRegex("race: .*k.cu:3 in phase 1, but may do so before.*k.cu:2"));
}

TEST_F(AsyncCopies, NameAWrongPhaseInEitherOrderOfTheWarps) {
  for (const int producer : {0, 32}) {
    const std::string load = fmt::format(
        "if (t == {0}) {{ EXPECT(bar, 256); LOAD(s, src, 256, bar); }}\n"
        "if (t / 32 != {0} / 32) ",
        producer);
    EXPECT_THAT(after_init(64, "1, 1", load + "{ WAIT(bar, 1); dst[t] = s[t]; }"),
                ContainsRegex("^(race.*k.cu:3.*k.cu:2|divergence.*k.cu:3, whose phase 1)"));
  }
  // Nothing keeps the second arrival from coming before the first wait.
  EXPECT_THAT(after_init(96, "1, 1",
                         "if (t == 0) { ARRIVE(bar); WAIT(bar + 1, 0);\nARRIVE(bar); }\n"
                         "if (t == 32) WAIT(bar, 0);\nif (t == 64) ARRIVE(bar + 1);"),
              ContainsRegex(
                  "race: thread 32.*waits for the mbarrier.*k.cu:4.*ends phase 1 of it at k.cu:3"));
  EXPECT_THAT(after_init(64, "1, 1", "if (lane == 0) ARRIVE(bar);\nWAIT(bar, 0);"),
              HasSubstr("too few arrivals"));
  EXPECT_THAT(
      after_init(
          64, "1, 1",
          R"(if (t == 0) { ON("mbarrier.expect_tx.shared.b64 [%0], 256", AT(bar)); LOAD(s, src, 256, bar); }
                                        if (t == 32) ARRIVE(bar);)"),
      ContainsRegex("race.*announces a copy.*k.cu:2.*k.cu:3, which may end phase 0 first"));
}

TEST_F(AsyncCopies, LetPassWhatCannotMatter) {
  // Nobody waits for these phases.
  EXPECT_EQ(after_init(64, "2, 1", "for (int i = 0; lane == 0 && i < 4; ++i) ARRIVE(bar);"),
            "clean");
  // The value is not used.
  EXPECT_EQ(after_init(64, "1, 1",
                       "if (t == 0) { EXPECT(bar, 256); LOAD(s, src, 256, bar); }\n"
                       "*(volatile float*)(s + 64 + t) = *(volatile float*)(s + t); WAIT(bar, 0); "
                       "dst[t] = s[t];"),
            "clean");
  // A test that fails is no wait.
  expect_right(1, 32, R"(if (t == 0) INIT(bar, 32); __syncwarp(); unsigned done = 0;
      for (int i = 0; i < 100 && !done; ++i)
        asm volatile("{ .reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }" : "=r"(done) : AT(bar) : "memory");
      ARRIVE(bar); WAIT(bar, 0); dst[t] = done;)",
               32, [](int) { return 0; });
}

TEST_F(AsyncCopies, AreAwaitedOnlyByALoop) {
  prelude +=
      R"cuda(#define TRY asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }" : "=r"(done) : AT(bar) : "memory")
)cuda";
  const auto with = [&](const char* wait) {
    return after_init(64, "1, 1",
                      fmt::format("if (t == 0) {{ EXPECT(bar, 256); LOAD(s, src, 256, bar); }} int "
                                  "done; {}; dst[t] = s[t];",
                                  wait));
  };
  EXPECT_THAT(with("TRY"), HasSubstr("no wait for that copy"));
  EXPECT_THAT(with("TRY; if (!done) TRY"), HasSubstr("no wait for that copy"));
  EXPECT_EQ(with("TRY; if (!done) WAIT(bar, 0)"), "clean");
  EXPECT_EQ(with("if (t == 0) WAIT(bar, 0); __syncthreads(); TRY; if (!done) __trap()"), "clean");

  // The compiler cannot see how many tries these have.
  const auto trying = [&](int tries, const char* then) {
    return with(
        fmt::format("done = 0; for (int i = 0; i < {} * src[1] && !done; ++i) TRY; {}", tries, then)
            .c_str());
  };
  EXPECT_THAT(trying(4, ""), HasSubstr("no wait for that copy"));
  EXPECT_THAT(trying(100, ""), HasSubstr("no wait for that copy"));
  EXPECT_EQ(trying(1000, ""), "clean");
  EXPECT_THAT(trying(4, "WAIT(bar + 1, 1)"), HasSubstr("no wait for that copy"));
  EXPECT_EQ(trying(4, "if (!done) WAIT(bar, 0)"), "clean");
  EXPECT_THAT(trying(4, "if (!done) __trap()"), HasSubstr("traps"));
  EXPECT_EQ(trying(1000, "if (!done) __trap()"), "clean");
  EXPECT_EQ(with("for (int i = 0;; ++i) { TRY; if (done) break; if (i == 9) __trap(); "
                 "__nanosleep(100000); }"),
            "clean");
  EXPECT_EQ(with("for (int i = 0;; ++i) { TRY; if (done) break; if (i == 1000) __trap(); }"),
            "clean");
}

TEST_F(AsyncCopies, MayRefillWhatOneLaneReleasesOnceItsWarpHasMet) {
  const auto with = [&](const char* use) {
    return after_init(64, "1, 1",
                      fmt::format(R"(
      for (int i = 0; t == 32 && i < 2; ++i) {{ WAIT(bar + 1, ~i & 1); EXPECT(bar, 128); LOAD(s, src + 32 * i, 128, bar); }}
      for (int i = 0; t < 32 && i < 2; ++i) {{ WAIT(bar, i); float x; {}; if (t == 0) ARRIVE(bar + 1); dst[32 * i + t] = x; }})",
                                  use));
  };
  EXPECT_THAT(with("x = s[t]"), HasSubstr("race"));
  EXPECT_THAT(with("x = __shfl_xor_sync(~0U, src[t], 1) + s[t]"), HasSubstr("race"));
  EXPECT_EQ(with("x = __shfl_xor_sync(~0U, s[t], 1)"), "clean");
  EXPECT_EQ(
      with(
          R"(asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];" : "=f"(x) : AT(s + t % 8 * 4) : "memory"))"),
      "clean");
}

TEST_F(AsyncCopies, ReportAMisusedMbarrier) {
  EXPECT_THAT(run(1, 32, "WAIT(bar, 0);"), HasSubstr("which nothing has initialised"));
  // NVRTC 13.0 crashes if the count is a constant 0.
  EXPECT_THAT(run(1, 1, "INIT(bar, t);"), HasSubstr("its count of 0 is not from 1 to"));
  EXPECT_THAT(after_init(32, "1, 1", "if (t == 0) { EXPECT(bar, 16); ARRIVE(bar); }"),
              HasSubstr("phase 0 has room for 0"));
  EXPECT_THAT(after_init(32, "1, 1", "if (t == 0) { bar[0] = 0; ARRIVE(bar); }"),
              HasSubstr("something else has been stored there"));
  EXPECT_THAT(
      after_init(
          64, "1, 1",
          R"(if (t == 0) ARRIVE(bar); if (t == 32) ON("mbarrier.inval.shared.b64 [%0]", AT(bar));)"),
      ContainsRegex("race.*invalidates.*arrives on"));
  EXPECT_THAT(after_init(32, "1, 1", "if (t == 0) LOAD(s, src, 24, bar);"),
              HasSubstr("not a multiple of 16"));
  EXPECT_THAT(after_init(32, "1, 1", "if (t == 0) LOAD(s + 1, src, 16, bar);"),
              HasSubstr("misaligned"));
}

TEST_F(AsyncCopies, CountArrivalsAsAnH100Does) {
  expect_right(1, 1, R"(unsigned long long state; unsigned left, done;
      INIT(bar, 7);
      asm volatile("mbarrier.arrive.noComplete.shared.b64 %0, [%1], 2;" : "=l"(state) : AT(bar) : "memory");
      ON("mbarrier.arrive_drop.shared.b64 _, [%0], 3", AT(bar));
      asm volatile("mbarrier.arrive.noComplete.shared.b64 %0, [%1], 1;" : "=l"(state) : AT(bar) : "memory");
      asm volatile("mbarrier.pending_count.b64 %0, %1;" : "=r"(left) : "l"(state));
      dst[0] = left;
      for (int i = 1; i < 8; ++i) {
        if (i == 2) ON("mbarrier.expect_tx.shared.b64 [%0], 8", AT(bar));
        if (i == 6) ON("mbarrier.complete_tx.relaxed.cta.shared.b64 [%0], 8", AT(bar));
        if (i < 6) ARRIVE(bar);
        asm volatile("{ .reg .pred p; mbarrier.test_wait.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }" : "=r"(done) : AT(bar), "l"(state) : "memory");
        dst[i] = done;
      })",
               8, [](int i) { return std::array{2, 1, 1, 1, 1, 1, 0, 0}.at(i); });
}

TEST_F(AsyncCopies, OfSingleThreadsCanBeTrackedByAnMbarrier) {
  for (const bool counts : {false, true}) {
    const std::string body = fmt::format(R"(if (t == 0) INIT(bar, 64); __syncthreads();
      ON("cp.async.ca.shared.global [%0], [%1], 4", AT(s + t), "l"(src + t));
      ON("cp.async.mbarrier.arrive{}.shared.b64 [%0]", AT(bar)); {}
      __syncthreads();
      WAIT(bar, 0);  // needed: race: .*k.cu:6.*a cp.async by.*k.cu:2, and no wait for that copy
      dst[t] = s[63 - t];)",
                                         counts ? ".noinc" : "", counts ? "" : "ARRIVE(bar);");
    expect_right(1, 64, body, 64, [](int t) { return 63 - t; });
    expect_each_needed(1, 64, body);
  }
}

TEST_F(AsyncCopies, UseATensorMapOnlyAfterItsFences) {
  prelude += R"cuda(__device__ __align__(128) unsigned map[32];
#define SET(field, ...) ON("tensormap.replace.tile." field, "l"(map), ##__VA_ARGS__)
#define FETCH(x) EXPECT(bar, 128); ON("cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2}], [%3]", AT(s), "l"(map), "r"(x), AT(bar))
)cuda";
  const auto fetching = [](int start) {
    return fmt::format(
        R"(INIT(bar, 1); SET("global_address.b1024.b64 [%0], %1", "l"(src)); SET("elemtype.b1024.b32 [%0], 7");
      SET("global_dim.b1024.b32 [%0], 0, 40"); SET("element_stride.b1024.b32 [%0], 0, 1");
      SET("box_dim.b1024.b32 [%0], 0, 32");  // needed: crash.*boxDim.0. is 0
      OP("fence.proxy.tensormap::generic.release.gpu");  // needed: race: a tensor copy.*k.cu:6.*k.cu:3, with no release and acquire
      ON("fence.proxy.tensormap::generic.acquire.gpu [%0], 128", "l"(map));  // needed: no release and acquire
      FETCH({}); WAIT(bar, 0);
      for (int i = 0; i < 32; ++i) dst[i] = s[i];)",
        start);
  };
  expect_right(1, 1, fetching(20), 32, [](int i) { return i < 20 ? 20 + i : 0; });
  expect_each_needed(1, 1, fetching(20));
  std::string elsewhere = fetching(20);
  elsewhere.replace(elsewhere.find("[%0], 128"), 4, "[%0 + 128]");
  EXPECT_THAT(run(1, 1, elsewhere), HasSubstr("no release and acquire"));
  EXPECT_THAT(run(1, 1, fetching(3)),
              HasSubstr("starts at element 3 of a row, which is not at a multiple of 16"));
}

}  // namespace
}  // namespace assay
