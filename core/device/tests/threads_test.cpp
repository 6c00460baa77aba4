// Every back end must agree on where threads are and on how they cooperate.

#include "core/device/tests/every_device.h"

namespace assay {
namespace {

using testing::Each;
using testing::ElementsAre;
using Values = std::vector<double>;

template <class Formula>
Values tabulate(int count, Formula formula) {
  Values values(count);
  for (int i = 0; i < count; ++i) values[i] = formula(i);
  return values;
}

class Threads : public EveryDevice {
 protected:
  /// Runs a program over one buffer, `dst`, that starts as zeros.
  static Values fill(const Program& program, int64_t count, DType dtype = DType::i32) {
    Plan plan{{{"dst", dtype, {count}, BufferRole::accumulator}}};
    plan.add_step(program);
    return run(plan, {{dtype, {count}}}).values();
  }

  static Values fill(Dim3 grid, Dim3 block, int64_t count,
                     const std::function<void(Builder&, const Buffer<Int>&)>& body) {
    return fill(AuthoredProgram{"threads", grid, block,
                                [&](Builder& k) { body(k, k.buffer<Int>("dst", DType::i32)); }}
                    .build(),
                count);
  }
};
ASSAY_TEST_ON_EVERY_DEVICE(Threads);

// A CPU takes a run of such steps at once, unless something else uses a value in between.
TEST_P(Threads, AButterflyGivesEachStepItsOwnValue) {
  for (const bool uses_middle : {false, true}) {
    const Values sums = fill({1}, {64}, 64, [=](Builder& k, const Buffer<Int>& dst) {
      const Int t = k.thread_id();
      const Int pair = t + shuffle(ir::Shuffle::butterfly, t, 16);
      const Int four = pair + shuffle(ir::Shuffle::butterfly, pair, 1);
      const Int most = max(four, shuffle(ir::Shuffle::butterfly, four, 2));
      dst.store(t, uses_middle ? most * 1000 + pair : most);
    });
    EXPECT_EQ(sums, tabulate(64, [=](int t) {
                const int most = 4 * ((t | 2) & ~17) + 34;
                return uses_middle ? most * 1000 + t + (t ^ 16) : most;
              }));
  }
}

TEST_P(Threads, ALaterPassSeesWhatEveryBlockOfAnEarlierOneLeft) {
  const auto body = [](Builder& k) {
    const auto dst = k.buffer<Float>("dst", DType::f32);
    k.cover(Dim::x, k.axis("n", 3), 1);
    const Int own = k.block_id();
    k.in_passes(1,
                {[&](const Buffer<Float>& partials) { partials.store(own, to_f32(own + 5)); },
                 [&](const Buffer<Float>& partials) { dst.store(own, partials.load(2 - own)); }});
  };
  EXPECT_THAT(fill(LogicalProgram{"passes", body}.apply({}), 3, DType::f32), ElementsAre(7, 6, 5));
}

TEST_P(Threads, IdsPlaceEachThreadOnce) {
  const Values counts = fill({2, 3, 2}, {3, 2, 2}, 144, [](Builder& k, const Buffer<Int>& dst) {
    const Int width = to_i64(k.grid_size(Dim::x)) * 3;
    const Int height = to_i64(k.grid_size(Dim::y)) * 2;
    dst.atomic_add(
        (k.global_id(Dim::z) * height + k.global_id(Dim::y)) * width + k.global_id(Dim::x),
        k.i32(1));
  });
  EXPECT_THAT(counts, Each(1));
}

TEST_P(Threads, ForEachVisitsEachPointOfThreeAxesOnce) {
  for (const Schedule& schedule : {Schedule{{1}}, Schedule{{3, 2, 2}}, Schedule{{2, 4, 3}, 4, 2}}) {
    const auto body = [](Builder& k) {
      const auto dst = k.buffer<Int>("dst", DType::i32);
      k.for_each(k.axis("z", 5), k.axis("y", 3), k.axis("x", 19),
                 [&](const Int& z, const Int& y, const Index& x) {
                   const Index i = (z * 3 + y) * 19 + x;
                   dst.store(i, dst.load(i) + to_i32(i.first) + k.lane_index(i.lanes));
                 });
    };
    EXPECT_EQ(fill(LogicalProgram{"points", body}.apply(schedule), 285),
              tabulate(285, std::identity()));
  }
}

TEST_P(Threads, ForEachCoversMoreRowsThanAGridHas) {
  const auto body = [](Builder& k) {
    const auto dst = k.buffer<Int>("dst", DType::i32);
    k.for_each(k.axis("y", 70000), k.axis("x", 1),
               [&](const Int& y, const Index&) { dst.atomic_add(y, k.i32(1)); });
  };
  EXPECT_THAT(fill(LogicalProgram{"tall", body}.apply({{1}}), 70000), Each(1));
}

TEST_P(Threads, FoldsRunEachThreadsOwnTripsAndSwapCarries) {
  const Values fibonacci = fill({1}, {7}, 7, [](Builder& k, const Buffer<Int>& dst) {
    const auto pair = k.fold_values({0, k.thread_id()}, {k.i32(0), k.i32(1)},
                                    [](const Int&, const Builder::Values& c) {
                                      return Builder::Values{c[1], Int(c[0]) + Int(c[1])};
                                    });
    dst.store(k.thread_id(), Int(pair[0]));
  });
  EXPECT_THAT(fibonacci, ElementsAre(0, 1, 1, 2, 3, 5, 8));
}

TEST_P(Threads, ChainsOfMinimaAndMaximaKeepTheirOperandsSigns) {
  const auto body = [](Builder& k) {
    const auto dst = k.buffer<Int>("dst", DType::i32);
    const Int a = dst.load(k.i64(0));
    const Int b = dst.load(k.i64(1));
    const Int c = dst.load(k.i64(2));
    const Int d = dst.load(k.i64(3));
    dst.store(k.i64(0), max(max(a, -b), -c));
    dst.store(k.i64(1), min(min(-a, d), -c));
    dst.store(k.i64(2), max(max(max(a, -a), max(d, -d)), b));
    dst.store(k.i64(3), min(min(c, max(a, -a)), max(d, -d)));
  };
  Plan plan{{{"dst", DType::i32, {4}, BufferRole::accumulator}}};
  plan.add_step(AuthoredProgram{"chains", {1}, {1}, body}.build());
  EXPECT_THAT(run(plan, {{DType::i32, {4}, Values{-9, 2, 5, -3}}}).values(),
              ElementsAre(-2, -5, 9, 3));
}

TEST_P(Threads, GuardsYieldFromEitherSide) {
  const Values picked = fill({1}, {4}, 4, [](Builder& k, const Buffer<Int>& dst) {
    const Int t = k.thread_id();
    dst.store(t, Int(k.choose((t & 1) == 0, [&] { return Builder::Values{t * 10}; },
                              [&] { return Builder::Values{-t}; })[0]));
  });
  EXPECT_THAT(picked, ElementsAre(0, -1, 20, -3));
}

TEST_P(Threads, BarriersInsideALoopOrderSharedMemory) {
  const Values rotated = fill({3}, {100}, 300, [](Builder& k, const Buffer<Int>& dst) {
    // Over the 48 KB that a GPU kernel gets without asking.
    const auto ring = k.shared<Int>("ring", DType::i32, 15000);
    const Int t = k.thread_id();
    const Int value = k.fold({0, k.block_id() + 40}, t, [&](const Int&, const Int& held) {
      ring.store(t * 150, held);
      k.barrier();
      const Int next = ring.load((t + 1) % 100 * 150);
      k.barrier();
      return next;
    });
    dst.store(k.global_id(), value);
  });
  EXPECT_EQ(rotated, tabulate(300, [](int i) { return (i % 100 + 40 + i / 100) % 100; }));
}

TEST_P(Threads, ShufflesStayInsideTheirWarp) {
  const auto shuffled = [](ir::Shuffle::Mode mode, int n) {
    return fill({1}, {16, 4}, 64, [=](Builder& k, const Buffer<Int>& dst) {
      const Int t = k.thread_id(Dim::y) * 16 + k.thread_id();
      // In both halves of an i64, which takes two shuffles.
      const Int moved = shuffle(mode, to_i64(t) * 0x100000001, n);
      dst.store(t, to_i32(moved >> 32) + to_i32(moved));
    });
  };
  EXPECT_EQ(shuffled(ir::Shuffle::index, 37),
            tabulate(64, [](int t) { return 2 * (t / 32 * 32 + 5); }));
  EXPECT_EQ(shuffled(ir::Shuffle::up, 3),
            tabulate(64, [](int t) { return 2 * (t % 32 < 3 ? t : t - 3); }));
  EXPECT_EQ(shuffled(ir::Shuffle::down, 3),
            tabulate(64, [](int t) { return 2 * (t % 32 > 28 ? t : t + 3); }));
  EXPECT_EQ(shuffled(ir::Shuffle::butterfly, 17), tabulate(64, [](int t) { return 2 * (t ^ 17); }));
}

TEST_P(Threads, OneWarpMayShuffleWhileOthersWait) {
  const Values seen = fill({1}, {70}, 70, [](Builder& k, const Buffer<Int>& dst) {
    const auto box = k.shared<Int>("box", DType::i32, 1);
    const Int t = k.thread_id();
    k.guard(t >= 64, [&] {
      const Int last = shuffle(ir::Shuffle::index, t, 5);
      k.guard(t == 64, [&] { box.store(k.i32(0), last); });
    });
    k.barrier();
    dst.store(t, box.load(k.i32(0)));
  });
  EXPECT_THAT(seen, Each(69));
}

TEST_P(Threads, AtomicsLoseNothingAndGiveTheOldValue) {
  const Values results = fill({64}, {64}, 3 + 4096, [](Builder& k, const Buffer<Int>& dst) {
    const Int id = to_i32(k.global_id());
    dst.atomic(ir::Atomic::min, k.i32(0), -id);
    dst.atomic(ir::Atomic::max, k.i32(1), id - 7);
    dst.store(3 + dst.atomic_add(k.i32(2), k.i32(1)), k.i32(1));
  });
  EXPECT_THAT(Values(results.begin(), results.begin() + 3), ElementsAre(-4095, 4088, 4096));
  EXPECT_THAT(Values(results.begin() + 3, results.end()), Each(1));

  for (const DType dtype : {DType::f32, DType::f64}) {
    const auto body = [=](Builder& k) {
      k.buffer<Float>("dst", dtype)
          .atomic_add(k.i32(0), Float(k.constant(Scalar::from_double(dtype, 0.5))));
    };
    EXPECT_THAT(fill(AuthoredProgram{"sum", {64}, {64}, body}.build(), 1, dtype),
                ElementsAre(2048));
  }
}

TEST_P(Threads, ScalarsOfEveryDTypeArrive) {
  const std::vector<Scalar> scalars{
      Scalar::from_double(DType::i1, 1),        Scalar::from_double(DType::f16, -1.5),
      Scalar::from_double(DType::i64, -0x1p40), Scalar::from_double(DType::bf16, 3),
      Scalar::from_double(DType::i32, -7),      Scalar::from_double(DType::f64, 0.1),
      Scalar::from_double(DType::f32, 0.25)};
  const auto body = [&](Builder& k) {
    const auto dst = k.buffer<Float>("dst", DType::f64);
    for (int i = 0; i < std::ssize(scalars); ++i) {
      dst.store(k.i32(i),
                Float(cast(k.scalar(fmt::format("s{}", i), scalars[i].dtype), DType::f64)));
    }
  };
  Step step{AuthoredProgram{"scalars", {1}, {1}, body}.build(), {}, {BufferSlot{0}}};
  step.arguments.insert(step.arguments.end(), scalars.begin(), scalars.end());
  EXPECT_THAT(run({{{"dst", DType::f64, {7}, BufferRole::output}}, {step}}, {}).values(),
              ElementsAre(1, -1.5, -0x1p40, 3, -7, 0.1, 0.25));
}

TEST_P(Threads, LaunchesOfAPlanAreOrdered) {
  const auto step = [](bool is_first) {
    const auto body = [=](Builder& k) {
      const auto dst = k.buffer<Int>("dst", DType::i32);
      const auto scratch = k.buffer<Int>("scratch", DType::i32);
      const Int b = k.block_id();
      is_first ? scratch.store(b, b) : dst.store(b, scratch.load(3 - b));
    };
    return AuthoredProgram{"step", {4}, {1}, body}.build();
  };
  Plan plan{{{"dst", DType::i32, {4}, BufferRole::output},
             {"scratch", DType::i32, {4}, BufferRole::scratch}}};
  plan.add_step(step(true));
  plan.add_step(step(false));
  EXPECT_THAT(run(plan, {}).values(), ElementsAre(3, 2, 1, 0));
}

}  // namespace
}  // namespace assay
