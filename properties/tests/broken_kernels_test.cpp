#include "core/base/util/parallel.h"
#include "core/device/tests/every_device.h"
#include "properties/check/runner.h"
#include "properties/tests/altered.h"

namespace assay {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Failure failure_of(const std::shared_ptr<const Subject>& subject, Device& device,
                   const Pins& pins = {}, int64_t cases = 100) {
  const CheckResult result =
      check({subject}, {&device}, {.sampling = {.pins = pins}, .cases = cases}).front();
  if (!result.failure)
    throw Error("{} passed {} cases", subject->target(), result.tallies[0].passed);
  return *result.failure;
}

std::vector<double> input_of(const Failure& failure, const std::string& name) {
  return std::get<Literal>(failure.shrunk.inputs.at(name))->values();
}

/// relu in blocks of 32, with `mischief` done first by each thread that has an element.
Failure relu_failure(Device& device,
                     const std::function<void(Builder&, const Operands&, const Int&)>& mischief) {
  const Altered relu("relu", [&](Builder& k, const Operands& a) {
    k.for_each(a.axis("n"), [&](const Index& i) {
      a.floats("dst").store(i, max(a.floats("src").load(i), 0));
      mischief(k, a, i.first);
    });
  });
  return failure_of(relu.entry({{32}}), device);
}

KernelBody rowwise(const std::function<void(Builder&, Row&, const Operands&)>& formula) {
  return [=](Builder& k, const Operands& a) {
    for_each_row(k, a, [&](Row& row) { formula(k, row, a); });
  };
}

/// Leaves the last column out of the sum.
KernelBody softmax_without_last_column() {
  return rowwise([](Builder&, Row& row, const Operands& a) {
    const Term x = row.load(a.floats("src"));
    const Float peak = row.reduce(kMax, x);
    const Float sum = row.reduce(kSum, [&](const Chunk& c) {
      return select(c.columns.first < a.axis("cols").extent - 1, exp(x(c) - peak), 0);
    });
    row.store([&](const Chunk& c) { return exp(x(c) - peak) / sum; });
  });
}

KernelBody layernorm_dividing_by(int64_t fewer) {
  return rowwise([=](Builder&, Row& row, const Operands& a) {
    const Term x = row.load(a.floats("src"));
    const Float mean = row.reduce(kSum, x) / to_f32(a.axis("cols").extent);
    const Float squares =
        row.reduce(kSum, [&](const Chunk& c) { return (x(c) - mean) * (x(c) - mean); });
    const Float factor = rsqrt(squares / to_f32(a.axis("cols").extent - fewer) + a.scalar("eps"));
    row.store([&](const Chunk& c) { return (x(c) - mean) * factor; });
  });
}

Schedule streamed(int64_t threads) {
  return {.threads = {threads}, .variant = row_variants::kStream};
}

class BrokenKernel : public EveryDevice {};
ASSAY_TEST_ON_EVERY_DEVICE(BrokenKernel);

TEST_P(BrokenKernel, MismatchShrinksToOneElementAndThePlainestSchedule) {
  const Altered relu("relu", clipped_relu(6));
  const Failure failure = failure_of(relu.sweep("tiled"), device());
  EXPECT_EQ(failure.finding.kind, FindingKind::mismatch);
  EXPECT_EQ(failure.backend, GetParam());
  EXPECT_THAT(input_of(failure, "src"), ElementsAre(testing::Gt(6)));
  EXPECT_EQ(failure.shrunk.knobs,
            (Knobs{{"items", 1}, {"streaming", 0}, {"threads_x", 1}, {"vector", 1}}));
  EXPECT_THAT(failure.shrunk.offsets, testing::IsEmpty());
}

TEST_P(BrokenKernel, UnwrittenOutputShrinksToTheFirstRaggedSize) {
  const Altered relu("relu", [](Builder& k, const Operands& a) {
    k.for_each(a.axis("n"), [&](const Index& i) {
      k.guard((i.first < 32) | (i.first < a.axis("n").extent / 32 * 32),
              [&] { a.floats("dst").store(i, max(a.floats("src").load(i), 0)); });
    });
  });
  const Failure failure = failure_of(relu.entry({{32}}), device());
  EXPECT_EQ(failure.finding.kind, FindingKind::unwritten_output);
  EXPECT_EQ(failure.shrunk.sizes.at("n"), 33);
}

TEST_P(BrokenKernel, InputModified) {
  const Failure failure = relu_failure(device(), [](Builder& k, const Operands& a, const Int& i) {
    k.guard(i == 5, [&] { a.floats("src").store(i, k.f32(-0.123)); });
  });
  EXPECT_EQ(failure.finding.kind, FindingKind::input_modified);
  EXPECT_EQ(failure.shrunk.sizes.at("n"), 6);
}

TEST_P(BrokenKernel, OutOfBounds) {
  const Failure failure = relu_failure(device(), [](Builder& k, const Operands& a, const Int& i) {
    k.guard(i == a.axis("n").extent - 1, [&] { a.floats("dst").store(i + 1, k.f32(0)); });
  });
  EXPECT_EQ(failure.finding.kind, FindingKind::out_of_bounds);
  EXPECT_THAT(input_of(failure, "src"), ElementsAre(0));
}

TEST_P(BrokenKernel, DroppedLastColumnShrinksToAShortRow) {
  const Altered softmax("softmax", softmax_without_last_column());
  const Failure failure = failure_of(softmax.entry(streamed(64)), device());
  EXPECT_EQ(failure.finding.kind, FindingKind::mismatch);
  EXPECT_EQ(failure.shrunk.sizes, (Sizes{{"cols", 1}, {"rows", 1}}));
}

TEST_P(BrokenKernel, DroppedLastColumnIsCaughtAtAFixedWidthEvenInASerialSum) {
  const Altered softmax("softmax", softmax_without_last_column());
  for (const DType dtype : {DType::f32, DType::bf16}) {
    const Failure failure =
        failure_of(softmax.entry(streamed(1), {}, dtype), device(), {.sizes = {{"cols", 4097}}});
    EXPECT_EQ(failure.finding.kind, FindingKind::mismatch);
    EXPECT_EQ(failure.shrunk.sizes, (Sizes{{"cols", 4097}, {"rows", 1}}));
  }
}

TEST_P(BrokenKernel, SampleVarianceIsCaughtInALongRow) {
  const Sizes sizes{{"rows", 2}, {"cols", 8192}};
  const Altered wrong("layernorm", layernorm_dividing_by(1));
  const Altered right("layernorm", layernorm_dividing_by(0));
  for (const int64_t threads : {1, 256}) {
    EXPECT_EQ(failure_of(wrong.entry(streamed(threads), sizes), device()).finding.kind,
              FindingKind::mismatch);
    EXPECT_THAT([&] { failure_of(right.entry(streamed(threads), sizes), device()); },
                throws<Error>("passed"));
  }
}

TEST_P(BrokenKernel, HistogramEdgesTellEachShortcutApart) {
  using Step = std::function<Float(const Float&, const Float&, const Float&)>;
  const Step upper = [](const Float& lo, const Float& bins, const Float& width) {
    return lo + bins * width;
  };
  const Step fused_upper = [](const Float& lo, const Float& bins, const Float& width) {
    return fma(bins, width, lo);
  };
  const Step no_upper = [](const Float& lo, const Float&, const Float&) { return lo + kInf; };
  const Step quotient = [](const Float& v, const Float& lo, const Float& width) {
    return (v - lo) / width;
  };
  const Step reciprocal = [](const Float& v, const Float& lo, const Float& width) {
    return (v - lo) * (1 / width);
  };
  for (const auto& steps :
       {std::pair{fused_upper, quotient}, {no_upper, quotient}, {upper, reciprocal}}) {
    const Altered histogram("histogram", [&](Builder& k, const Operands& a) {
      const Int bins = to_i32(a.axis("bins").extent);
      k.for_each(a.axis("count"), [&](const Index& i) {
        const Float v = a.floats("data").load(i);
        const Int bin = to_i32(steps.second(v, a.scalar("lo"), a.scalar("width")));
        k.guard((v >= a.scalar("lo")) &
                    (v < steps.first(a.scalar("lo"), to_f32(bins), a.scalar("width"))) &
                    (bin < bins),
                [&] { a.integers("dst").atomic_add(bin, k.i32(1)); });
      });
    });
    // Few pairs of lo and width have an edge that fusing moves.
    const Failure failure = failure_of(histogram.entry({{64}}), device(), {}, 300);
    EXPECT_EQ(failure.finding.kind, FindingKind::mismatch);
    EXPECT_EQ(failure.shrunk.sizes.at("count"), 1);
  }
}

TEST_P(BrokenKernel, InvalidLaunchShrinksToTheLimit) {
  const Altered rows_along_y("softmax", [](Builder& k, const Operands& a) {
    k.cover(Dim::y, a.axis("rows"), 1);
    a.floats("dst").store(k.block_id(Dim::y), a.floats("src").load(k.block_id(Dim::y)) * 0 + 1);
  });
  const HostTensor tall(DType::f32, {70000, 1});
  const Failure failure =
      failure_of(rows_along_y.entry({{1}}), device(), {.inputs = {{"src", make_literal(tall)}}});
  EXPECT_EQ(failure.finding.kind, FindingKind::invalid_launch);
  EXPECT_EQ(failure.shrunk.sizes.at("rows"), 65536);
}

TEST(BrokenKernelOnSim, MisalignedKeepsOnlyTheOffsetThatMatters) {
  const Failure failure =
      relu_failure(test_device("sim"), [](Builder& k, const Operands& a, const Int& i) {
        k.guard(i == 3, [&] { a.floats("src").load({i - 3, 4, true}); });
      });
  EXPECT_EQ(failure.finding.kind, FindingKind::misaligned);
  EXPECT_EQ(failure.shrunk.sizes.at("n"), 4);
  EXPECT_THAT(failure.shrunk.offsets, ElementsAre(testing::Key("src")));
}

TEST(BrokenKernelOnSim, FaultsThatLeaveTheOutputRightAreCaughtAndShrunk) {
  using Mischief = std::function<void(Builder&, const Operands&, const Int&)>;
  const std::vector<std::tuple<FindingKind, int64_t, Mischief>> faults{
      {FindingKind::race, 2,
       [](Builder& k, const Operands& a, const Int&) { a.floats("dst").load(k.i32(0)); }},
      {FindingKind::divergence, 1, [](Builder& k, const Operands&, const Int&) { k.barrier(); }},
      {FindingKind::uninitialized_read, 1,
       [](Builder& k, const Operands&, const Int&) {
         k.guard(k.shared<Int>("flag", DType::i32, 1).load(k.i32(0)) == 0, [] {});
       }},
      {FindingKind::timeout, 8,
       [](Builder& k, const Operands&, const Int& i) { k.loop({0, 1, 7 - i}, [](const Int&) {}); }},
      {FindingKind::compile_error, 0,
       [](Builder& k, const Operands&, const Int& i) { i + k.i32(1); }}};
  for (const auto& [kind, smallest, mischief] : faults) {
    const Failure failure = relu_failure(test_device("sim"), mischief);
    EXPECT_EQ(name_of(failure.finding.kind), name_of(kind));
    EXPECT_EQ(failure.shrunk.sizes.at("n"), smallest) << name_of(kind);
  }
}

TEST(BrokenKernelOnSim, UntrueMetadataShrinksToTheKnobThatCausesIt) {
  const auto forget_vector = [](const Instance& instance) {
    Entry built = make_entry(instance);
    built.descriptor.specialization.schedule->vector = 1;
    return built;
  };
  const Family& add = family_of("add");
  const Failure failure =
      failure_of(std::make_shared<CatalogSubject>(add, add.variants[0], DType::f32, forget_vector),
                 test_device("sim"));
  EXPECT_EQ(failure.finding.kind, FindingKind::metadata);
  EXPECT_THAT(failure.finding.message, HasSubstr("was built with tiled 1v2"));
}

TEST(Check, AFindingOnSimKeepsTheCaseFromHardware) {
  const Altered wild("relu", [](Builder& k, const Operands& a) {
    a.floats("dst").store(k.i64(int64_t{1} << 50), k.f32(0));
  });
  const CheckResult result =
      check({wild.entry({{1}}, Sizes{{"n", 4}})}, {&test_device("sim"), &test_device("cpu")}, {})
          .front();
  EXPECT_THAT(result.tallies, ElementsAre(Tally{.failed = 1, .elements = 4}, Tally{}));
}

TEST(Check, ResultsDoNotDependOnTheNumberOfThreads) {
  const Altered rarely_wrong("relu", [](Builder& k, const Operands& a) {
    k.for_each(a.axis("n"), [&](const Index& i) {
      a.floats("dst").store(i, max(a.floats("src").load(i), to_f32(a.axis("n").extent % 61 == 60)));
    });
  });
  const auto result_with = [&](int threads) {
    CheckResult result;
    with_threads(threads, [&] {
      result = check({rarely_wrong.sweep("tiled")}, {&test_device("sim")}, {.cases = 5000}).front();
    });
    return result;
  };
  const CheckResult serial = result_with(1);
  const CheckResult parallel = result_with(8);
  EXPECT_GT(serial.failure.value().case_index, kCasesPerBatch);
  EXPECT_EQ(parallel.tallies, serial.tallies);
  EXPECT_EQ(describe(op_named("relu"), parallel.failure.value().shrunk),
            describe(op_named("relu"), serial.failure->shrunk));
}

class WholeCatalog : public EveryDevice {};
ASSAY_TEST_ON_EVERY_DEVICE(WholeCatalog);

TEST_P(WholeCatalog, Passes) {
  const Subjects subjects = catalog_subjects();
  const std::vector<CheckResult> results =
      check(subjects, {&device()}, {.sampling = {.seed = 1, .max_elements = 1 << 14}, .cases = 40});
  for (size_t i = 0; i < subjects.size(); ++i) {
    EXPECT_GT(results[i].tallies[0].passed, 20) << subjects[i]->target();
    EXPECT_EQ(results[i].failure ? results[i].failure->finding.message : "", "")
        << subjects[i]->target();
  }
}

}  // namespace
}  // namespace assay
