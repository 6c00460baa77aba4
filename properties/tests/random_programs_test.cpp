#include "properties/subjects/program/random_programs.h"

#include "core/base/util/hash.h"
#include "core/device/tests/every_device.h"
#include "core/tensor/fingerprint.h"
#include "core/tensor/tests/support.h"
#include "properties/cases/case_file.h"
#include "properties/cases/random.h"
#include "properties/check/runner.h"
#include "properties/subjects/catalog/catalog_subject.h"
#include "properties/subjects/program/survey.h"

namespace assay {
namespace {

using testing::IsSupersetOf;

/// What a run of generated programs has had in it.
struct Variety {
  std::set<int64_t> operations;
  std::set<int64_t> nesting;
  std::set<size_t> ranks;
  std::set<int64_t> extents;
  double nan_share = 0;

  void add(const Specimen& specimen) {
    const tensor::Program& program = specimen.program;
    operations.insert(program.census().operations);
    nesting.insert(program.census().nesting);
    walk(program, [&](const tensor::Program& owner, tensor::ValueId value) {
      ranks.insert(owner.type_of(value).rank());
      for (const int64_t extent : owner.type_of(value).shape()) extents.insert(extent);
    });
    Case test;
    for (const auto& [name, values] : specimen.inputs) test.inputs[name] = values;
    const ProgramSubject subject(program, Tuning::gpu);
    const std::vector<double> first =
        subject.reference()
            .true_results(make_call(subject.op(), subject.dtype(), test), {})
            .front()
            .values();
    for (const double value : first)
      nan_share += std::isnan(value) ? 1 / static_cast<double>(first.size()) : 0;
  }
};

TEST(RandomPrograms, SpanTheirRangesAndAreRarelyNan) {
  constexpr int kPrograms = 600;
  Variety seen;
  for (int index = 0; index < kPrograms; ++index) seen.add(RandomPrograms().generate({}, index));
  EXPECT_EQ(*seen.operations.begin(), 1);
  EXPECT_EQ(*seen.operations.rbegin(), 40);
  EXPECT_EQ(seen.ranks, (std::set<size_t>{0, 1, 2, 3, 4, 5}));
  EXPECT_THAT(seen.nesting, IsSupersetOf({0, 1, 2}));
  EXPECT_THAT(seen.extents, IsSupersetOf({0, 1, 33, 257}));
  EXPECT_LT(seen.nan_share / kPrograms, 0.05);
}

TEST(RandomPrograms, DependOnlyOnTheSeedAndTheIndex) {
  // Named here, so that a new op leaves the digest as it is.
  const std::vector<std::string> callees{"add",
                                         "axpy",
                                         "scale",
                                         "relu",
                                         "gelu",
                                         "silu",
                                         "softmax",
                                         "log_softmax",
                                         "rmsnorm",
                                         "layernorm",
                                         "layernorm_affine",
                                         "histogram",
                                         "row_sum",
                                         "row_max",
                                         "row_min",
                                         "cross_entropy",
                                         "transpose",
                                         "matmul",
                                         "gather",
                                         "scatter_add"};
  const auto digest_of = [&](uint64_t seed) {
    std::string all;
    for (int index = 0; index < 50; ++index)
      all += fingerprint(RandomPrograms().generate({.seed = seed}, index, callees).program);
    return digest(all);
  };
  EXPECT_EQ(digest_of(7), "58b806ed1d00a09519b5dc570a89415a");
  EXPECT_NE(digest_of(8), digest_of(7));
}

TEST(RandomPrograms, RunEachWithAndWithoutEveryPartOfTheLowering) {
  const std::vector<Trial> trials = RandomPrograms().draw({.pins = {.knobs = {{"fuse", 1}}}}, 3);
  ASSERT_EQ(trials.size(), 2);
  const auto sum = [&](const char* knob) {
    return trials[0].test.knobs.at(knob) + trials[1].test.knobs.at(knob);
  };
  for (const char* knob : {"use_catalog", "unroll_scans", "simplify_zeros", "fold_constants",
                           "merge_repeats", "for_gpu"}) {
    EXPECT_EQ(sum(knob), 1) << knob;
  }
  EXPECT_EQ(sum("fuse"), 2);
}

TEST(RandomPrograms, KeepToTheDtypesAskedFor) {
  for (int index = 0; index < 200; ++index) {
    for (const Cell& cell : cells_run_by(RandomPrograms({DType::bf16}).generate({}, index).program))
      EXPECT_THAT(cell.dtype,
                  testing::AnyOf(DType::bf16, DType::i1, DType::i32, DType::i64, DType::f32));
  }
}

// A wrong slice would fail right kernels in large cases.
TEST(RandomPrograms, ASliceGivesThatWindowOfTheWholeResult) {
  const auto cropped = [](HostTensor tensor, const Window& window) {
    for (size_t axis = 0; axis < window.shape.size(); ++axis)
      tensor = tensor.crop(axis, window.first[axis], window.shape[axis]);
    return tensor;
  };
  int sliced = 0;
  for (int index = 0; index < 600; ++index) {
    const auto [subject, test, is_directed] = RandomPrograms().draw({}, index).front();
    const Reference& reference = subject->reference();
    const OpCall call = make_call(subject->op(), subject->dtype(), test);
    const HostTensor whole = reference.true_results(call, {}).front();
    if (whole.size() < 2) continue;
    const std::vector<BufferDesc> buffers = reference.buffers(test.sizes);
    const auto first_result = std::ranges::find_if(buffers, is_result, &BufferDesc::role);
    BufferWindow wanted{static_cast<size_t>(first_result - buffers.begin())};
    Random random("slices", 0, Random::crossed, index);
    for (const int64_t extent : whole.shape()) {
      wanted.window.first.push_back(random.chance(50) ? 0 : random.between(0, extent - 1));
      wanted.window.shape.push_back(extent - wanted.window.first.back());
    }
    const std::optional<ReferencePart> part = reference.part(test.sizes, wanted);
    ASSERT_TRUE(part);
    OpCall smaller{&part->reference->signature(), call.dtype, part->sizes, call.scalars};
    for (const auto& [buffer, window] : part->sources) {
      smaller.buffers.push_back(has_contents(buffers[buffer].role)
                                    ? cropped(call.buffers[buffer], window)
                                    : HostTensor());
    }
    EXPECT_TRUE(part->reference->true_results(smaller, {}).front() == cropped(whole, wanted.window))
        << *subject->info().program_text;
    sliced += wanted.window.shape == whole.shape() ? 0 : 1;
  }
  EXPECT_GT(sliced, 100);
}

TEST(RandomPrograms, ASavedCaseHoldsItsProgramAndInputs) {
  for (int index = 0; index < 50; ++index) {
    const auto [subject, test, is_directed] = RandomPrograms().draw({}, index).front();
    const Trial read = decode_case(encode_case(*subject, test, {}, "sim"), find_catalog_subject);
    EXPECT_EQ(read.subject->info().program_text, subject->info().program_text);
    EXPECT_EQ(std::tie(read.test.knobs, read.test.offsets), std::tie(test.knobs, test.offsets));
    EXPECT_TRUE(make_call(read.subject->op(), subject->dtype(), read.test).buffers ==
                make_call(subject->op(), subject->dtype(), test).buffers);
  }
}

TEST(ProgramSubject, DrawsOnlySizesAtWhichTheProgramIsWellTyped) {
  const ProgramSubject subject(
      tensor::program_text(
          "size n = 6, m = 5; input x: f32[n], i: i32[m];"
          "output gather(reshape(x, to=[a=3, b=n / 3]), i, axis=a), gather(x, i, axis=n)"),
      Tuning::cpu);
  EXPECT_EQ(subject.op().buffers.at(1).indexed_axis, "3");
  std::set<int64_t> drawn;
  for (int index = 0; index < 100; ++index)
    drawn.insert(generate_case(subject, {}, index).value().sizes.at("n"));
  EXPECT_GT(drawn.size(), 5);
  EXPECT_THAT(drawn, testing::Each(testing::Truly([](int64_t n) { return n % 3 == 0; })));
}

TEST(ProgramSubject, KnowsItsSumDepthAndSoCatchesOneTermInSixteenThousand) {
  const auto mean_over = [](int count) {
    return tensor::program_text(
        fmt::format("input x: f32[n=16384]; output reduce_sum(x, over=[n]) / {}", count));
  };
  const Case test{.inputs = {{"x", Recipe{Pattern::positive}}}};
  const ProgramSubject right(mean_over(16384), Tuning::gpu);
  const OpCall call = make_call(right.op(), DType::f32, test);
  const std::vector<HostTensor> wrong =
      ProgramSubject(mean_over(16383), Tuning::gpu).reference().true_results(call, {});
  EXPECT_EQ(right.judge(test, call, {&wrong, 1})[0].verdict, Verdict::fail);
  EXPECT_EQ(run_trial(right, test, {&test_device("sim")})[0].verdict, Verdict::pass);
}

class EveryProgram : public EveryDevice {};
ASSAY_TEST_ON_EVERY_DEVICE(EveryProgram);

TEST_P(EveryProgram, Passes) {
  // Compiling takes most of the time elsewhere.
  const bool is_simulated = GetParam() == "sim";
  const int64_t cases = is_simulated ? 1500 : 60;
  const CheckResult result =
      check(CaseSources{std::make_shared<RandomPrograms>()}, {&device()}, {.cases = cases}).front();
  ASSERT_FALSE(result.failure) << result.failure->finding.message << "\n"
                               << *result.failure->subject->info().program_text;
  EXPECT_GT(result.tallies[0].passed, cases * 95 / 100);
  EXPECT_GE(result.coverage[0].size(), is_simulated ? valid_cells().size() : 100);
}

}  // namespace
}  // namespace assay
