#include "core/base/tests/support.h"
#include "core/device/sim/simulator.h"

namespace assay {
namespace {

using testing::StartsWith;

/// A kernel over 64 floats each of output, input and shared memory.
struct Scene {
  explicit Scene(Builder& builder)
      : k(builder),
        dst(k.buffer<Float>("dst", DType::f32)),
        src(k.buffer<Float>("src", DType::f32)),
        tile(k.shared<Float>("tile", DType::f32, 64)),
        t(k.thread_id()),
        zero(k.i32(0)),
        one(k.f32(1)) {}

  Builder& k;
  Buffer<Float> dst;
  Buffer<Float> src;
  Buffer<Float> tile;
  Int t;
  Int zero;
  Float one;
};

std::string simulate(int64_t blocks, int64_t threads, const std::function<void(const Scene&)>& body,
                     int64_t src_offset = 0) {
  Plan plan = Plan::for_op(op_named("relu"), DType::f32, {{"n", 64}});
  plan.buffers[1].offset = src_offset;
  const Program program =
      AuthoredProgram{"k", {blocks}, {threads}, [&](Builder& k) { body(Scene(k)); }}.build();
  plan.steps.push_back(
      {program, program.kernel().launch.resolve(), {BufferSlot{0}, BufferSlot{1}}});
  const Execution execution =
      Simulator().execute(Task::of(plan, std::vector<HostTensor>{{}, {DType::f32, {64}}}));
  return execution.finding
             ? fmt::format("{}: {}", name_of(execution.finding->kind), execution.finding->message)
             : "clean";
}

TEST(Sim, FindsStrayAccesses) {
  EXPECT_EQ(simulate(2, 33, [](const Scene& s) { s.src.load(s.k.global_id()); }),
            "out_of_bounds: thread 31 of block 1 reads src[64], but its length is 64");
  EXPECT_EQ(simulate(1, 2, [](const Scene& s) { s.tile.store(s.t - 1, s.one); }),
            "out_of_bounds: thread 0 of block 0 writes shared tile[-1], but its length is 64");
  EXPECT_THAT(simulate(1, 1, [](const Scene& s) { s.src.load({s.zero + 62, 4, false}); }),
              StartsWith("out_of_bounds"));
  EXPECT_EQ(simulate(1, 1, [](const Scene& s) { s.src.store(s.t, s.one); }),
            "input_modified: thread 0 of block 0 writes src[0], which is an input");
}

/// Each of two threads copies four floats in each of two groups.
std::string after_copies(int pending, bool has_barrier, int64_t shift) {
  return simulate(1, 2, [=](const Scene& s) {
    for (const int group : {0, 8}) {
      s.k.start_copy({s.tile.ref(), s.src.ref(), 4}, s.t * 4 + group, s.t * 4, s.t >= 0);
      s.k.await_copies(group == 0 ? 1 : pending);
    }
    if (has_barrier) s.k.barrier();
    s.dst.store(s.t, s.tile.load((s.t * 4) ^ shift));
  });
}

TEST(Sim, ACopyIsUndefinedUntilAwaitedAndOthersNeedABarrierToo) {
  EXPECT_EQ(after_copies(1, false, 0), "clean");
  EXPECT_EQ(after_copies(1, true, 4), "clean");
  EXPECT_EQ(after_copies(0, true, 12), "clean");
  EXPECT_THAT(after_copies(1, true, 8), StartsWith("uninitialized_read"));
  EXPECT_THAT(after_copies(2, true, 0), StartsWith("uninitialized_read"));
  EXPECT_THAT(after_copies(0, false, 4), StartsWith("race"));
}

TEST(Sim, ACopyMayLandAsSoonAsItStarts) {
  const auto refill = [](const Scene& s) {
    s.tile.store(s.t, s.one);
    s.k.barrier();
    s.dst.store(s.t, s.tile.load(1 - s.t));
    s.k.start_copy({s.tile.ref(), s.src.ref(), 1}, s.t, s.t, s.t >= 0);
    s.k.barrier();
    s.k.await_copies(0);
  };
  EXPECT_THAT(simulate(1, 2, refill), StartsWith("race"));
}

TEST(Sim, ACopyIsCheckedAtBothEnds) {
  const auto copy = [](int64_t to, int64_t from, bool exists = true) {
    return simulate(1, 1, [=](const Scene& s) {
      s.k.start_copy({s.tile.ref(), s.src.ref(), 4}, s.t + to, s.t + from, s.t == (exists ? 0 : 1));
    });
  };
  EXPECT_THAT(copy(2, 0), StartsWith("misaligned"));
  EXPECT_THAT(copy(0, 2), StartsWith("misaligned"));
  EXPECT_THAT(copy(64, 0), StartsWith("out_of_bounds"));
  EXPECT_THAT(copy(0, 64), StartsWith("out_of_bounds"));
  EXPECT_EQ(copy(0, 65, false), "clean");
}

TEST(Sim, TensorCoresNeedAWholeWarpAndSpreadWhatIsUndefined) {
  // Thread 5 holds part of row 1 of the left factor, whose sums threads 4 to 7 hold.
  const auto multiply = [](int64_t threads, int64_t taking_part, int64_t storing) {
    return simulate(1, threads, [=](const Scene& s) {
      const Value left = splat(cast(select(s.t == 5, s.tile.load(s.zero), s.one), DType::bf16), 8);
      const Value right = splat(cast(s.one, DType::bf16), 4);
      s.k.guard(s.t < taking_part, [&] {
        const Float sums(s.k.emit(ir::Mma{}, {left, right, s.k.f32(0, 4)}, {DType::f32, 4}));
        s.k.guard(s.t == storing, [&] { s.dst.store(s.t, slice(sums, 0)); });
      });
    });
  };
  EXPECT_EQ(multiply(64, 32, 3), "clean");
  EXPECT_THAT(multiply(32, 32, 7), StartsWith("uninitialized_read"));
  EXPECT_THAT(multiply(32, 31, 3), StartsWith("divergence"));
  EXPECT_THAT(multiply(48, 48, 3), StartsWith("divergence"));
}

TEST(Sim, MaskedLanesAndPrefetchesTouchNothing) {
  EXPECT_EQ(
      simulate(1, 1,
               [](const Scene& s) { s.src.load(s.k.ragged_run(s.k.i64(62), s.k.i64(64), 4)); }),
      "clean");
  EXPECT_EQ(simulate(1, 1, [](const Scene& s) { s.src.prefetch(s.zero + 1000); }), "clean");
}

TEST(Sim, AlignmentCountsTheBuffersOffset) {
  const auto load_from_one = [](const Scene& s) { s.src.load({s.zero + 1, 4, true}); };
  EXPECT_THAT(
      simulate(1, 1, load_from_one),
      StartsWith("misaligned: thread 0 of block 0 reads src[1] as a vector that needs 16-byte"));
  EXPECT_EQ(simulate(1, 1, load_from_one, 3), "clean");
}

TEST(Sim, FindsRacesWhateverTheOrderOfSimulation) {
  EXPECT_EQ(simulate(1, 2,
                     [](const Scene& s) {
                       s.tile.store(s.t, s.one);
                       s.dst.store(s.t, s.tile.load(1 - s.t));
                     }),
            "race: thread 0 of block 0 reads shared tile[1] and thread 1 of block 0 writes it, "
            "with no barrier between them");
  EXPECT_THAT(
      simulate(1, 2,
               [](const Scene& s) {
                 s.tile.load(s.zero);
                 s.k.guard(s.t == 0, [&] { s.tile.store(s.zero, s.one); });
               }),
      StartsWith(
          "race: thread 0 of block 0 writes shared tile[0] and thread 1 of block 0 reads it"));
  EXPECT_THAT(simulate(1, 2, [](const Scene& s) { s.dst.store(s.zero, s.one); }),
              StartsWith("race"));
  EXPECT_THAT(simulate(1, 2,
                       [](const Scene& s) {
                         s.dst.atomic_add(s.zero, s.one);
                         s.dst.load(s.zero);
                       }),
              StartsWith("race"));
}

TEST(Sim, BarriersOrderABlockAndShufflesOrderNothing) {
  const auto exchange = [](bool with_barrier) {
    return simulate(2, 32, [=](const Scene& s) {
      s.tile.store(s.t, s.one);
      with_barrier ? s.k.barrier() : void(shuffle(ir::Shuffle::butterfly, s.t, 1));
      s.dst.store(s.k.global_id(), s.tile.load(s.t ^ 1));
    });
  };
  EXPECT_EQ(exchange(true), "clean");
  EXPECT_THAT(exchange(false), StartsWith("race"));
}

TEST(Sim, NothingOrdersTwoBlocks) {
  // The last block reads before it writes, which must not hide the first block's read.
  EXPECT_EQ(simulate(3, 1,
                     [](const Scene& s) {
                       s.dst.load(s.zero);
                       s.k.barrier();
                       s.k.guard(s.k.block_id() == 2, [&] { s.dst.store(s.zero, s.one); });
                     }),
            "race: thread 0 of block 2 writes dst[0] and thread 0 of block 0 reads it, and nothing "
            "orders two blocks");
}

TEST(Sim, FindsDivergence) {
  EXPECT_EQ(simulate(1, 8, [](const Scene& s) { s.k.guard(s.t != 5, [&] { s.k.barrier(); }); }),
            "divergence: thread 0 of block 0 reaches a barrier without thread 5 of block 0");
  EXPECT_THAT(
      simulate(1, 8,
               [](const Scene& s) { s.k.loop({s.t, 12, 8}, [&](const Int&) { s.k.barrier(); }); }),
      StartsWith("divergence"));
  const auto shuffle_below = [](int limit) {
    return simulate(1, 64, [=](const Scene& s) {
      s.k.guard(s.t < limit, [&] { shuffle(ir::Shuffle::down, s.t, 1); });
    });
  };
  EXPECT_EQ(shuffle_below(32), "clean");
  EXPECT_EQ(shuffle_below(40),
            "divergence: thread 32 of block 0 reaches a shuffle.down without thread 40 of block 0");
}

TEST(Sim, UndefinedValuesAreFoundWhereTheyMatter) {
  EXPECT_EQ(
      simulate(1, 1, [](const Scene& s) { s.dst.store(s.zero + 2, s.tile.load(s.zero + 7) * 0); }),
      "uninitialized_read: dst[2] depends on an undefined value: thread 0 read shared tile[7] "
      "before anything wrote it");
  EXPECT_THAT(simulate(1, 1, [](const Scene& s) { s.src.load(to_i32(s.tile.load(s.t))); }),
              StartsWith("uninitialized_read: an address"));
  EXPECT_THAT(simulate(1, 1, [](const Scene& s) { s.k.guard(s.dst.load(s.t) > 0, [] {}); }),
              StartsWith("uninitialized_read: a branch"));
  EXPECT_THAT(simulate(1, 1, [](const Scene& s) { s.dst.atomic_add(s.t, s.one); }),
              StartsWith("uninitialized_read: dst[0]"));
  EXPECT_EQ(
      simulate(1, 20,
               [](const Scene& s) { s.dst.store(s.t, shuffle(ir::Shuffle::down, s.one, 16)); }),
      "uninitialized_read: dst[4] depends on an undefined value: thread 4 shuffled from lane 20, "
      "which took no part");
}

TEST(Sim, UndefinedValuesSurviveFoldsAndSharedMemoryStartsAfreshInEachBlock) {
  EXPECT_THAT(simulate(2, 1,
                       [](const Scene& s) {
                         s.k.guard(s.k.block_id() == 0, [&] { s.tile.store(s.zero, s.one); });
                         const Float first = s.tile.load(s.zero);
                         s.dst.store(s.k.block_id(),
                                     s.k.fold({0, 3}, first, [](const Int&, const Float& sum) {
                                       return sum + 1;
                                     }));
                       }),
              StartsWith("uninitialized_read: dst[1]"));
}

TEST(Sim, UndefinedValuesThatAreDiscardedAreNoFinding) {
  EXPECT_EQ(simulate(1, 20,
                     [](const Scene& s) {
                       const Float far = shuffle(ir::Shuffle::down, s.one, 16);
                       s.k.guard((s.t < 4) & (far > 0), [] {});
                       s.dst.store(s.t, far);
                       s.dst.store(s.t, select(s.t < 4, far, 0));
                     }),
            "clean");
}

TEST(Sim, FindsLoopsThatWouldNotEnd) {
  const auto loop = [](int64_t end, int64_t step) {
    return simulate(1, 1,
                    [=](const Scene& s) { s.k.loop({s.zero, end, step}, [](const Int&) {}); });
  };
  EXPECT_EQ(loop(4, 0),
            "timeout: thread 0 of block 0 loops from 0 to 4 in steps of 0, and never arrives");
  EXPECT_THAT(loop(INT32_MAX, 1 << 30), testing::EndsWith("its counter overflows"));
  EXPECT_THAT(loop(INT32_MAX, 1), testing::HasSubstr("over the budget"));
  EXPECT_EQ(loop(0, 0), "clean");
}

TEST(Sim, RefusesWhatAGpuWould) {
  EXPECT_EQ(simulate(1, 1025, [](const Scene&) {}),
            "invalid_launch: block.x is 1025; a GPU takes 1 to 1024");
}

}  // namespace
}  // namespace assay
