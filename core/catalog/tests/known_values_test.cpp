#include "core/catalog/selection.h"
#include "core/catalog/target.h"
#include "core/device/tests/every_device.h"

namespace assay {
namespace {

using testing::DoubleNear;
using testing::Each;
using testing::ElementsAre;
using testing::IsNan;
using testing::Pointwise;
using Values = std::vector<double>;

class KnownValues : public EveryDevice {
 protected:
  /// `inputs` has each buffer that starts with contents.
  static Values compute(const Instance& instance, const Sizes& sizes,
                        const std::vector<Values>& inputs, const Scalars& scalars = {}) {
    Plan plan = Plan::for_op(instance.family->signature(), instance.dtype, sizes);
    plan.add_step(make_entry(instance).program, sizes, scalars);
    std::vector<HostTensor> contents;
    auto input = inputs.begin();
    for (const BufferDesc& buffer : plan.buffers) {
      contents.push_back(has_contents(buffer.role)
                             ? HostTensor(buffer.dtype, buffer.shape, *input++)
                             : HostTensor());
    }
    return run(plan, contents).values();
  }

  static Values compute(std::string_view target, const std::vector<Values>& inputs,
                        const Scalars& scalars = {}) {
    const Instance instance = parse_target(target).value();
    return compute(instance, *instance.sizes, inputs, scalars);
  }

  /// Requires that the schedules tuned for both processors agree.
  static Values tuned(std::string_view op, const Sizes& sizes, const std::vector<Values>& inputs) {
    const auto under = [&](Processor processor) {
      return compute(specialize({DType::f32, kind_of(op), sizes}, processor), sizes, inputs);
    };
    Values result = under(Processor::gpu);
    EXPECT_THAT(under(Processor::cpu), Pointwise(testing::NanSensitiveDoubleNear(1e-6), result));
    return result;
  }

  /// Requires that both variants agree.
  static Values histogram(int64_t bins, float lo, float width, const Values& data,
                          double start = 0) {
    const auto count = [&](const Schedule& schedule) {
      const Instance compiled_for_one{&family_of("histogram"), DType::f32, schedule,
                                      Sizes{{"bins", bins}, {"count", 1}}};
      return compute(compiled_for_one, {{"bins", bins}, {"count", std::ssize(data)}},
                     {Values(bins, start), data}, {{"lo", lo}, {"width", width}});
    };
    Values direct = count({.threads = {4}, .variant = "direct"});
    EXPECT_EQ(count({.threads = {8}, .variant = "shared_bins"}), direct);
    return direct;
  }
};
ASSAY_TEST_ON_EVERY_DEVICE(KnownValues);

TEST_P(KnownValues, Add) {
  EXPECT_THAT(compute("elementwise.add8x4_f32",
                      {{1, 2, -3, 4.5, 8, -1, .25, 16}, {4, -2, 6, .5, -3, 5, .75, -8}}),
              ElementsAre(5, 0, 3, 5, 5, 4, 1, 8));
}

TEST_P(KnownValues, RowReductionsIgnoreNanAndGiveTheIdentityForNoColumns) {
  const Sizes sizes{{"rows", 2}, {"cols", 3}};
  EXPECT_THAT(tuned("row_sum", sizes, {{1, 2, 4, -1, -2, 0.5}}), ElementsAre(7, -2.5));
  EXPECT_THAT(tuned("row_max", sizes, {{1, kNaN, 4, -1, -2, -3}}), ElementsAre(4, -1));
  EXPECT_THAT(tuned("row_min", sizes, {{kNaN, 2, 4, -1, -2, -3}}), ElementsAre(2, -3));
  const Sizes empty{{"rows", 2}, {"cols", 0}};
  EXPECT_THAT(tuned("row_sum", empty, {{}}), ElementsAre(0, 0));
  EXPECT_THAT(tuned("row_max", empty, {{}}), ElementsAre(-kInf, -kInf));
}

TEST_P(KnownValues, TransposeAndMatmul) {
  EXPECT_THAT(tuned("transpose", {{"rows", 2}, {"cols", 3}}, {{1, 2, 3, 4, 5, 6}}),
              ElementsAre(1, 4, 2, 5, 3, 6));
  EXPECT_THAT(tuned("matmul", {{"batch", 2}, {"m", 1}, {"n", 2}, {"k", 2}},
                    {{1, 2, 3, 4}, {5, 6, 7, 8, 1, 0, 0, -1}}),
              ElementsAre(19, 22, 3, -4));
  EXPECT_THAT(tuned("matmul", {{"batch", 1}, {"m", 1}, {"n", 2}, {"k", 0}}, {{}, {}}),
              ElementsAre(0, 0));
}

TEST_P(KnownValues, AnIndexOutOfRangeClampsOrIsDroppedOrGivesNan) {
  const Sizes sizes{{"rows", 3}, {"cols", 1}, {"count", 4}};
  EXPECT_THAT(tuned("gather", sizes, {{10, 20, 30}, {-5, 1, 1, 3}}), ElementsAre(10, 20, 20, 30));
  EXPECT_THAT(tuned("scatter_add", sizes, {{10, 20, 30}, {-1, 1, 1, 3}, {1, 2, 4, 8}}),
              ElementsAre(10, 26, 30));
  EXPECT_THAT(tuned("scatter_add", {{"rows", 2}, {"cols", 1}, {"count", 0}}, {{10, 20}, {}, {}}),
              ElementsAre(10, 20));
  EXPECT_THAT(tuned("cross_entropy", {{"rows", 4}, {"cols", 2}},
                    {{1000, 1000, 0, -kInf, 0, 0, 0, 0}, {0, 1, 2, -1}}),
              ElementsAre(DoubleNear(std::log(2.0), 1e-6), kInf, IsNan(), IsNan()));
}

TEST_P(KnownValues, Axpy) {
  EXPECT_THAT(
      compute("elementwise.axpy8x4_f32",
              {{1, 2, -3, 4, .5, -1.5, 8, 16}, {10, -4, 1, 2, 3, 6, -8, 0}}, {{"alpha", 2}}),
      ElementsAre(12, 0, -5, 10, 4, 3, 8, 32));
}

TEST_P(KnownValues, Scale) {
  EXPECT_THAT(compute("authored.elementwise.scale8x8_f32", {{1, 2, -3, 4, .5, -1.5, 8, 16}},
                      {{"alpha", 3}}),
              ElementsAre(3, 6, -9, 12, 1.5, -4.5, 24, 48));
}

TEST_P(KnownValues, Activations) {
  EXPECT_THAT(compute("activation.relu8x4_f32", {{-1, 0, 2, kNaN, kInf, -kInf, 0x1p-149, .5}}),
              ElementsAre(0, 0, 2, 0, kInf, 0, 0x1p-149, .5));
  const Values x{-100, -2, -1, 0, .5, 1, 2, 100};
  EXPECT_THAT(compute("activation.gelu8x4_f32", {x}),
              Pointwise(DoubleNear(1e-6), Values{0, -.04540231, -.15880801, 0, .34571401, .84119199,
                                                 1.95459769, 100}));
  EXPECT_THAT(compute("activation.silu8x4_f32", {x}),
              Pointwise(DoubleNear(1e-6), Values{0, -.23840584, -.26894142, 0, .31122967, .73105858,
                                                 1.76159416, 100}));
}

TEST_P(KnownValues, Normalizations) {
  const auto near = [](const Values& expected) { return Pointwise(DoubleNear(1e-6), expected); };
  const Values x{1, 2, 3, 4, 1000, 1000, 1000, 1000};
  const Values softmax{.03205860, .08714432, .23688282, .64391426, .25, .25, .25, .25};
  EXPECT_THAT(compute("normalization.softmax2x4_4x2_f32", {x}), near(softmax));
  EXPECT_THAT(compute("normalization.softmax2x4_2x2_f32", {x}), near(softmax));
  EXPECT_THAT(compute("normalization.log_softmax2x4_4x2_f32", {x}),
              near({-3.44018970, -2.44018970, -1.44018970, -.44018970, -1.38629436, -1.38629436,
                    -1.38629436, -1.38629436}));
  // Mean squares of 3 and 15, and variances of 3 and 0, which eps makes into squares.
  const Scalars eps{{"eps", 1}};
  const Values scale{1, 2, -1, .5};
  EXPECT_THAT(compute("normalization.rmsnorm2x4_4x2_f32", {{3, 1, -1, 1, 7, 3, 1, -1}, scale}, eps),
              near({1.5, 1, .5, .25, 1.75, 1.5, -.25, -.125}));
  const Values y{5, 1, 1, 1, 7, 7, 7, 7};
  EXPECT_THAT(compute("normalization.layernorm2x4_4x2_f32", {y}, eps),
              near({1.5, -.5, -.5, -.5, 0, 0, 0, 0}));
  EXPECT_THAT(compute("normalization.layernorm_affine2x4_4x2_f32", {y, scale, {0, 1, 2, 3}}, eps),
              near({1.5, 0, 2.5, 2.75, 0, 1, 2, 3}));
}

TEST_P(KnownValues, SoftmaxOfMaskedAndUndefinedRows) {
  const Values x{-kInf, 3, -kInf, -kInf, kNaN, 1, kInf, 1};
  const Sizes sizes{{"rows", 4}, {"cols", 2}};
  for (const Processor processor : {Processor::cpu, Processor::gpu}) {
    const auto apply = [&](const char* op) {
      return compute(specialize({DType::f32, {op}, sizes}, processor), sizes, {x});
    };
    EXPECT_THAT(apply("softmax"),
                ElementsAre(0, 1, IsNan(), IsNan(), IsNan(), IsNan(), IsNan(), IsNan()));
    EXPECT_THAT(apply("log_softmax"),
                ElementsAre(-kInf, 0, IsNan(), IsNan(), IsNan(), IsNan(), IsNan(), IsNan()));
  }
}

TEST_P(KnownValues, HistogramCounts) {
  EXPECT_THAT(histogram(4, 1, 0.5, {0.99, 1, 1.49, 1.5, 2.99, 3}), ElementsAre(2, 1, 0, 1));
  Values ramp(20);
  for (size_t i = 0; i < ramp.size(); ++i) ramp[i] = -0.4 + 0.25 * static_cast<double>(i);
  EXPECT_EQ(histogram(8, 0, 0.5, ramp), Values(8, 2));
  EXPECT_THAT(histogram(2, 0, 1, {kNaN, kInf, -kInf, 1}, 5), ElementsAre(5, 6));
  EXPECT_THAT(histogram(2, 0, 1, {}, 5), ElementsAre(5, 5));
}

TEST_P(KnownValues, HistogramEdges) {
  EXPECT_THAT(histogram(3, 0, 1.1F, {3.29999995}), Each(0));
  EXPECT_THAT(histogram(6, 0.1F, 0.1F, {0.699999988}), ElementsAre(0, 0, 0, 0, 0, 1));
  EXPECT_THAT(histogram(6, 0, 0.01F, {0.049999997}), ElementsAre(0, 0, 0, 0, 0, 1));
  EXPECT_THAT(histogram(15, 0, 0.3F, {4.5}), Each(0));
}

}  // namespace
}  // namespace assay
