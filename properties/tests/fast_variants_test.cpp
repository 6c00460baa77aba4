// The paths that the tuned schedules take at sizes which small generated cases seldom have.

#include "core/catalog/selection.h"
#include "core/device/tests/every_device.h"

#include "properties/cases/random.h"
#include "properties/check/trial.h"
#include "properties/subjects/catalog/catalog_subject.h"

namespace assay {
namespace {

class FastVariants : public EveryDevice {
 protected:
  static void expect_right(const std::string& target, const Sizes& sizes,
                           const Named<Input>& inputs = {}) {
    const auto subject = find_catalog_subject(target);
    Case test{.sizes = sizes, .inputs = inputs};
    for (const ScalarSpec& spec : subject->op().scalars)
      test.scalars[spec.name] = spec.typical_value();
    for (const BufferSpec& spec : std::span(subject->op().buffers).subspan(1))
      test.inputs.emplace(spec.name, Recipe{.seed = test.inputs.size()});
    const Outcome outcome = run_trial(*subject, test, {&device()}).front();
    EXPECT_EQ(outcome.verdict, Verdict::pass)
        << target << ": " << (outcome.finding ? outcome.finding->message : outcome.obstacle);
  }
};
ASSAY_TEST_ON_EVERY_DEVICE(FastVariants);

TEST_P(FastVariants, APipelineGoesRoundItsRingAndOverRaggedEdges) {
  for (const char* kernel : {"pipelined_64v8i16c16p4_f32", "tensor_64x2v4i2c32p3_bf16",
                             "tensor_32x2v2c64p2_f16", "packed_1v64i6c128r3_f32"})
    expect_right(fmt::format("contraction.matmul_family_{}", kernel),
                 {{"m", 70}, {"n", 136}, {"k", 168}, {"batch", 1}});
}

TEST_P(FastVariants, ALongRowIsHeldOrElseStreamed) {
  for (const int64_t cols : {3136, 3167, 3168, 3135})
    expect_right("normalization.layernorm_affine_family_registers_32i99_f32",
                 {{"rows", 2}, {"cols", cols}});
}

TEST_P(FastVariants, APartThatIsAllMaskedWeighsNothingButOneOfNaNSpoilsItsRow) {
  const Literal src = make_literal({DType::f32,
                                    {3, 4},
                                    {-HUGE_VAL, -HUGE_VAL, 1, 2, NAN, -HUGE_VAL, 1, 2, -HUGE_VAL,
                                     -HUGE_VAL, -HUGE_VAL, -HUGE_VAL}});
  for (const char* op : {"softmax", "log_softmax"})
    expect_right(fmt::format("normalization.{}_family_split_2_f32", op), {{"rows", 3}, {"cols", 4}},
                 {{"src", src}});
}

TEST_P(FastVariants, ASplitRowOfNothingSumsToZero) {
  expect_right("reduction.row_sum_family_split_4_f32", {{"rows", 3}, {"cols", 0}});
}

TEST(Defaults, ServeAnySizes) {
  for (const Family& family : all_families()) {
    Random random(family.op, 0, Random::data, 0);
    for (int trial = 0; trial < 12; ++trial) {
      Request request{random.among(family.variants.front().dtypes), kind_of(family.op)};
      const auto most_bits = std::min<int64_t>(52 / std::ssize(family.signature().sizes), 26);
      for (const SizeSpec& spec : family.signature().sizes)
        request.sizes[spec.name] =
            random.between(spec.min, int64_t{1} << random.between(0, most_bits));
      for (const Processor processor : {Processor::cpu, Processor::gpu})
        EXPECT_NO_THROW(specialize(request, processor))
            << family.op << ' ' << format_sizes(family.signature().sizes, request.sizes);
    }
  }
}

TEST(Defaults, UseTensorCoresOnlyWhereTheCallerAllows) {
  Request request{
      DType::bf16, kind_of("matmul"), {{"m", 4096}, {"n", 4096}, {"k", 4096}, {"batch", 1}}};
  const Instance fast = specialize(request, Processor::gpu);
  EXPECT_EQ(CatalogSubject(fast).contract({.sizes = request.sizes}).accuracy, Accuracy::tf32);
  request.allows_tensor_cores = false;
  const Instance plain =
      specialize(request, Processor::gpu, {{Processor::gpu, "", fast, request.sizes}});
  EXPECT_EQ(CatalogSubject(plain).contract({.sizes = request.sizes}).accuracy, Accuracy::standard);
}

}  // namespace
}  // namespace assay
