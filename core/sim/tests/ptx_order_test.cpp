// What orders the threads of a PTX kernel, and what does not.

#include "core/sim/tests/cuda_scene.h"

namespace assay {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

class PtxOrder : public CudaScene {
 protected:
  /// Each thread reads what another has written, with `between` in between.
  std::string exchange(int64_t threads, const std::string& between, int distance) {
    return simulate(1, threads,
                    fmt::format("__shared__ float s[128]; s[t] = src[t];\n{};\ndst[t] = s[t ^ {}];",
                                between, distance));
  }
};

TEST_F(PtxOrder, LanesOfAWarpAreOrderedOnlyByWhatSynchronisesThem) {
  EXPECT_EQ(exchange(32, "", 1),
            "race: thread 0 of block 0 reads byte 4 of shared s at k.cu:3 and thread 1 of block 0 "
            "writes it at k.cu:1, with no barrier between them; dst[0] depends on that read");
  EXPECT_THAT(exchange(32, "dst[t] = __shfl_xor_sync(~0u, t, 1)", 1), StartsWith("race"));
  EXPECT_THAT(exchange(32, "__threadfence_block()", 1), StartsWith("race"));
  EXPECT_EQ(exchange(64, "__syncwarp()", 17), "clean");
  EXPECT_THAT(exchange(64, "__syncwarp()", 32), StartsWith("race"));
  EXPECT_EQ(exchange(64, "__syncthreads()", 32), "clean");
  EXPECT_EQ(exchange(32, "__syncwarp(0xffffu << (t & 16))", 8), "clean");
  EXPECT_THAT(exchange(32, "__syncwarp(0xffffu << (t & 16))", 16), StartsWith("race"));
  // From one half's barrier through that of the even or the odd lanes.
  EXPECT_EQ(exchange(32, "__syncwarp(0xffffu << (t & 16)); __syncwarp(0x55555555u << (t & 1))", 17),
            "clean");
}

TEST_F(PtxOrder, VolatileDoesNotMakeAWarpRunInStep) {
  const auto reduce = [&](const std::string& sync) {
    return simulate(
        1, 32,
        "__shared__ volatile float s[64]; s[t] = src[t]; s[t + 32] = 0; __syncthreads();"
        "for (int d = 16; d > 0; d /= 2) { const float sum = s[t] + s[t + d];" +
            sync + "s[t] = sum;" + sync + "} dst[t] = s[0];");
  };
  EXPECT_THAT(reduce(""), StartsWith("race"));
  EXPECT_EQ(reduce("__syncwarp();"), "clean");
  EXPECT_EQ(result(5), 496);
}

TEST_F(PtxOrder, AReadIsRememberedUntilABarrierFollowsIt) {
  EXPECT_EQ(simulate(1, 96,
                     "__shared__ float s; if (t == 0) s = src[1]; __syncthreads();\n if (t % 64 == "
                     "7) dst[t] = s;\n __syncwarp(); if (t == 70) s = 2;"),
            "race: thread 70 of block 0 writes byte 0 of shared s at k.cu:3 and thread 7 of block "
            "0 reads it at k.cu:2, with no barrier between them; dst[7] depends on that read");
}

TEST_F(PtxOrder, ThreadsMayStoreTheSameValue) {
  EXPECT_EQ(simulate(3, 64, "dst[0] = src[9];"), "clean");
  EXPECT_EQ(simulate(1, 64, "__shared__ volatile float s; s = src[9]; dst[t] = s;"), "clean");
  EXPECT_THAT(simulate(1, 64, "__shared__ volatile float s; if (t < 32) s = src[9]; dst[t] = s;"),
              StartsWith("race: thread 32 of block 0 reads"));
  EXPECT_THAT(simulate(1, 64, "dst[0] = src[t / 63];"),
              StartsWith("race: thread 63 of block 0 writes"));
}

TEST_F(PtxOrder, TheLastBlockMayFinishAReduction) {
  prelude = "__device__ unsigned tickets; __device__ float parts[256];";
  const auto reduce = [&](const std::string& publish) {
    return simulate(8, 32,
                    "__shared__ bool is_last; parts[32 * b + t] = src[32 * b + t];\n" + publish +
                        "\nif (t == 0) is_last = atomicInc(&tickets, 7) == 7; __syncthreads();"
                        "if (is_last) { float sum = 0; for (int i = t; i < 256; i += 32) sum += "
                        "parts[i]; dst[t] = sum; }");
  };
  EXPECT_EQ(reduce("__threadfence(); __syncthreads();"), "clean");
  EXPECT_EQ(result(1), 8 + 28 * 32);
  EXPECT_TRUE(execution.deviations.empty());
  EXPECT_EQ(reduce("__syncthreads(); if (t == 0) __threadfence();"), "clean");
  EXPECT_THAT(reduce("__syncthreads();"), HasSubstr("nothing orders two blocks"));
  EXPECT_THAT(reduce("__threadfence_block(); __syncthreads();"), StartsWith("race"));
  EXPECT_THAT(reduce("__threadfence();"), StartsWith("race: thread 1 of block 7 reads"));
}

TEST_F(PtxOrder, ALockOrdersThoseWhoHoldItEvenWithinAWarp) {
  prelude = "__device__ int lock; __device__ float total;";
  const auto count = [&](const std::string& fence) {
    return simulate(4, 64,
                    "while (atomicCAS(&lock, 0, 1) != 0) {} dst[64 * b + t] = total += 1;" + fence +
                        "atomicExch(&lock, 0);");
  };
  EXPECT_EQ(count("__threadfence();"), "clean");
  EXPECT_EQ(std::ranges::max(execution.results[0].values()), 256);
  EXPECT_THAT(count(""), StartsWith("race"));
}

TEST_F(PtxOrder, ABlockMayWaitForALaterOne) {
  prelude = "__device__ volatile int flags[9] = {0, 0, 0, 0, 0, 0, 0, 0, 1};";
  const auto chain = [&](const std::string& fence) {
    return simulate(8, 1,
                    "while (flags[b + 1] == 0) __nanosleep(10); flags[b + 1] = b == 7; dst[b] = 1 "
                    "+ (b < 7 ? dst[b + 1] : 0);" +
                        fence + "flags[b] = b > 0;");
  };
  EXPECT_EQ(chain("__threadfence();"), "clean");
  EXPECT_EQ(result(0), 8);
  EXPECT_THAT(chain(""), StartsWith("race"));
}

TEST_F(PtxOrder, ABarrierOfAtomicsOrdersNothingBetweenTwoOfItsRounds) {
  prelude = R"(__device__ volatile int count;
    #define MEET(parties) __threadfence(); atomicAdd((int*)&count, 1); goal += parties; while (count < goal) {}
    )";
  for (const auto& [blocks, threads] : {std::pair{3, 1}, {1, 65}}) {
    const auto with = [&](const std::string& second) {
      return simulate(
          blocks, threads,
          "if (t % 32 != 0) return; const int own = b + t / 32; int goal = count / 12 * 12;"
          "dst[own] = own; MEET(3); const float next = dst[(own + 1) % 3]; MEET(3);"
          "dst[own] = next;" +
              second + "; dst[3 + own] = dst[(own + 1) % 3]; MEET(3);");
    };
    EXPECT_EQ(with("MEET(3)"), "clean");
    EXPECT_THAT(with(""), StartsWith("race"));
  }
}

TEST_F(PtxOrder, AWaitThatCannotEndIsATimeout) {
  prelude = "__device__ volatile unsigned count;";
  EXPECT_THAT(simulate(2, 1, "while (count == 0) {}"),
              HasSubstr("waiting for a write that no thread makes"));
  const std::string meet =
      "if (t == 0) { const unsigned n = gridDim.x, goal = atomicAdd((unsigned*)&count, 1) / n * n "
      "+ n; while (count < goal) {} } __syncthreads();";
  shared_bytes = 200'000;
  EXPECT_EQ(simulate(132, 32, meet), "clean");
  EXPECT_THAT(simulate(133, 32, meet), HasSubstr("only 132 of the 133 blocks fit"));
}

TEST_F(PtxOrder, AtomicsRaceOnlyWithPlainAccessesAndBeyondTheirScope) {
  prelude = "__device__ int top;";
  EXPECT_EQ(simulate(2, 64, "atomicMax(&top, t);"), "clean");
  EXPECT_EQ(simulate(1, 64, "atomicMax_block(&top, t);"), "clean");
  EXPECT_THAT(simulate(2, 64, "atomicMax_block(&top, t);"), HasSubstr("with block scope"));
  EXPECT_THAT(simulate(1, 64, "atomicMax(&top, t); dst[t] = top;"), StartsWith("race"));
}

TEST_F(PtxOrder, AnAtomicLoadRacesBeyondItsScope) {
  prelude = "__device__ int flag;";
  const auto watch = [&](int64_t blocks, const std::string& scope) {
    return simulate(
        blocks, 2,
        "int seen; if (b + t == 0) atomicExch(&flag, 1); else do asm volatile(\"ld.acquire." +
            scope + R"(.b32 %0, [%1];" : "=r"(seen) : "l"(&flag)); while (seen == 0);)");
  };
  EXPECT_EQ(watch(2, "gpu"), "clean");
  EXPECT_EQ(watch(1, "cta"), "clean");
  EXPECT_THAT(watch(2, "cta"), StartsWith("race: thread 0 of block 1 reads, with block scope,"));
}

TEST_F(PtxOrder, NothingOrdersAWriteBeforeALoadThroughTheReadOnlyCache) {
  prelude = "__device__ float table[64];";
  EXPECT_EQ(
      simulate(1, 64, "table[t] = src[t]; __syncthreads();\n dst[t] = __ldg(table + 63 - t);"),
      "race: thread 0 of block 0 reads byte 252 of table at k.cu:2 and thread 63 of block 0 "
      "writes it at k.cu:1, which a load through the read-only cache (__ldg, const __restrict__) "
      "need not see; dst[0] depends on that read");
  EXPECT_THAT(simulate(1, 64, "atomicAdd(table, 1); __syncthreads(); dst[t] = __ldg(table);"),
              HasSubstr("read-only cache"));
  // As a kernel that works in place does. The second launch may read what the first wrote.
  EXPECT_EQ(simulate(2, 32, "dst[32 * b + t] = table[32 * b + t] = __ldg(table + 32 * b + t) + 1;"),
            "clean");
  EXPECT_EQ(execution.deviations.at(0).results[0].value(63), 2);
}

TEST_F(PtxOrder, ALookBeforeAnAtomicMayBeStale) {
  prelude = "__device__ int top;";
  EXPECT_EQ(simulate(2, 64, "if (t > top) atomicMax(&top, t);"), "clean");
  EXPECT_EQ(simulate(2, 64,
                     "int old = top, assumed; do { assumed = old; old = atomicCAS(&top, assumed, "
                     "assumed + t); } while (old != assumed);"),
            "clean");
}

TEST_F(PtxOrder, NamedBarriersOrderThoseWhoTakePart) {
  const std::string producer =
      "__shared__ float s[32]; if (t < 32) { s[t] = src[t]; asm volatile(\"bar.arrive 1, 64;\" ::: "
      "\"memory\"); } else ";
  const std::string wait = R"(asm volatile("bar.sync 1, 64;" ::: "memory");)";
  EXPECT_EQ(simulate(1, 96, producer + "if (t >= 64) {" + wait + "dst[t] = s[t - 64]; }"), "clean");
  EXPECT_THAT(simulate(1, 96, producer + "if (t < 64) {" + wait + "} else dst[t] = s[t - 64];"),
              StartsWith("race"));
  EXPECT_THAT(simulate(1, 32, wait), HasSubstr("too few threads come"));
}

TEST_F(PtxOrder, WarpsMustAgreeOnWhatABarrierIs) {
  const auto meet = [&](const std::string& first_warp, const std::string& others) {
    return simulate(1, 96,
                    fmt::format("if (t < 32) asm volatile(\"{}\");\n else asm volatile(\"{}\");",
                                first_warp, others));
  };
  EXPECT_EQ(meet("barrier.sync 1;", "barrier.sync 1, 96;"), "clean");
  EXPECT_EQ(meet("bar.sync 1, 64;", "bar.sync 1, 96;"),
            "divergence: thread 32 of block 0 reaches barrier 1 at k.cu:2 for 96 threads, while "
            "others are there for 64");
  // The others are held back by barrier 2.
  EXPECT_THAT(meet("bar.arrive 1, 96; bar.arrive 1, 96; bar.arrive 2, 96;",
                   "bar.sync 2, 96; bar.sync 1, 96;"),
              HasSubstr("again, before it has opened"));
  EXPECT_THAT(
      meet("bar.sync 1, 96;", "{ .reg .pred p; mov.pred p, 1; bar.red.and.pred p, 1, 96, p; }"),
      HasSubstr("only some of them reduce"));
}

TEST_F(PtxOrder, AThreadMayEndInsteadOfComingToABarrier) {
  EXPECT_EQ(simulate(1, 128,
                     "__shared__ float s[64]; if (t >= 40) { dst[t] = 0; return; } s[t] = src[t]; "
                     "__syncthreads(); dst[t] = s[39 - t];"),
            "clean");
  EXPECT_EQ(simulate(1, 32, "if (t >= 16) return; dst[t] = __shfl_xor_sync(~0u, src[t], 8);"),
            "clean");
}

TEST_F(PtxOrder, ButNotGoRoundItOrToAnother) {
  EXPECT_EQ(simulate(1, 64,
                     "__shared__ float s[64]; s[t] = src[t];\n if (t < 32) __syncthreads();\n "
                     "dst[t] = s[t ^ 1];"),
            "divergence: thread 0 of block 0 waits at a barrier at k.cu:2, but thread 32 of block "
            "0 has gone past it to shared memory at k.cu:3");
  EXPECT_EQ(simulate(1, 64,
                     "for (int i = t; i < 100; i += 64) { dst[i] = 1;\n __syncthreads(); }\n dst[t "
                     "+ 128] = 2; __syncthreads();")
                .substr(0, 10),
            "divergence");
  EXPECT_THAT(
      simulate(1, 32, "if (t < 16) dst[t] = __shfl_xor_sync(~0u, src[t], 8);\n __syncthreads();"),
      HasSubstr("with the mask 0xffffffff at k.cu:1 for thread 16 of block 0, which waits at a "
                "barrier at k.cu:2"));
  EXPECT_THAT(simulate(1, 32, "dst[t] = __any_sync(0xffff, src[t] > 3);"),
              HasSubstr("thread 16 of block 0 reaches a vote.sync.any.pred at k.cu:1, but its mask "
                        "0x0000ffff leaves it out"));
}

TEST_F(PtxOrder, LanesMeetFromDifferentInstructions) {
  EXPECT_EQ(simulate(1, 32,
                     "if (t % 2) { dst[t] = __shfl_xor_sync(~0u, src[t], 1); } else { dst[t + 32] "
                     "= 2 * __shfl_xor_sync(~0u, -src[t], 3); }"),
            "clean");
  EXPECT_EQ(result(3), -2);
  EXPECT_EQ(result(32), 6);
}

TEST_F(PtxOrder, ActiveMaskIsTriedWithLanesJoinedAndApart) {
  EXPECT_EQ(simulate(1, 32, "if (t < 8) dst[t + 32] = src[t]; dst[t] = __popc(__activemask());"),
            "clean");
  EXPECT_EQ(result(0), 32);
  ASSERT_EQ(execution.deviations.size(), 1);
  EXPECT_EQ(execution.deviations[0].results[0].value(0), 8);
}

}  // namespace
}  // namespace assay
