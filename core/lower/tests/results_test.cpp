// Values worked out by hand, so that the lowering and the oracle cannot be wrong together.

#include "core/device/tests/every_device.h"
#include "core/lower/callees.h"
#include "core/lower/lower.h"
#include "core/tensor/tests/support.h"

namespace assay::lower {
namespace {

using testing::ElementsAre;
using testing::IsNan;
using Values = std::vector<double>;

class ProgramResults : public EveryDevice {
 protected:
  /// Requires that the plainest and the fullest lowering agree.
  static Values compute(const std::string& statements, const std::vector<Values>& inputs = {}) {
    const tensor::Program program = tensor::program_of(statements);
    std::vector<HostTensor> contents;
    for (const tensor::ValueId parameter : program.parameters()) {
      const tensor::Type& type = program.type_of(parameter);
      contents.emplace_back(type.dtype(), type.shape(), inputs.at(contents.size()));
    }
    const auto under = [&](const Options& options) {
      return run(to_plan(program, registry_for(program), options), contents).values();
    };
    Values result = under({});
    EXPECT_THAT(under({Processor::cpu, false, false, false, false, false, false}),
                testing::Pointwise(testing::NanSensitiveDoubleEq(), result));
    return result;
  }
};
ASSAY_TEST_ON_EVERY_DEVICE(ProgramResults);

TEST_P(ProgramResults, IntegersWrapAndDivideTotally) {
  EXPECT_THAT(compute("input a: i32[n=4], b: i32[n=4]; output a / b",
                      {{7, -7, 5, INT32_MIN}, {0, 2, -1, -1}}),
              ElementsAre(-1, -3, -5, INT32_MIN));
  EXPECT_THAT(compute("input a: i32; output a + 1", {{INT32_MAX}}), ElementsAre(INT32_MIN));
}

TEST_P(ProgramResults, AnInitIsAppliedOnceEvenToNothing) {
  EXPECT_THAT(
      compute("input x: i64[a=2, b=100]; output reduce_sum(x, 1000, over=[b])", {Values(200, 1)}),
      ElementsAre(1100, 1100));
  EXPECT_THAT(compute("input x: f32[a=0, b=2]; output reduce_min(x, 7, over=[a])", {{}}),
              ElementsAre(7, 7));
  EXPECT_THAT(compute("input x: f64[a=2, b=2]; output reduce_max(x, nan, over=[b])",
                      {{kNaN, kNaN, kNaN, -3}}),
              ElementsAre(IsNan(), -3));
}

TEST_P(ProgramResults, ARowThatTheCatalogSplitsGetsItsWorkspace) {
  Values x(40000, 1);
  x.back() = 3;
  EXPECT_THAT(compute("input x: f32[a=2, b=20000]; output reduce_sum(x, over=[b])", {x}),
              ElementsAre(20000, 20002));
}

TEST_P(ProgramResults, ARowOfNanLeavesTheInit) {
  for (const int width : {2, 8, 100, 128}) {
    EXPECT_THAT(compute(fmt::format("input x: f32[n={}]; output reduce_max(x, over=[n])", width),
                        {Values(width, kNaN)}),
                ElementsAre(-kInf));
  }
}

TEST_P(ProgramResults, IndicesReplaceTheirAxisInPlace) {
  const std::string inputs = "input x: f16[a=2, b=3], i: i32[n=4];";
  const std::vector<Values> data{{1, 2, 3, 4, 5, 6}, {2, -1, 3, 2}};
  EXPECT_THAT(compute(inputs + "output gather(x, i, axis=b)", data),
              ElementsAre(3, 1, 3, 3, 6, 4, 6, 6));
  EXPECT_THAT(
      compute(inputs + "output scatter_add(x, i, constant(f16[a=2, n=4], 10), axis=b)", data),
      ElementsAre(1, 2, 23, 4, 5, 26));
}

TEST_P(ProgramResults, AFusedLogitHasOneValueThroughoutItsCrossEntropy) {
  const tensor::Program program = tensor::program_of(
      "input x: f64[r=500, c=2]; is_first = iota(i32[c=2], axis=c) == 0;"
      "output sparse_cross_entropy(select(is_first, tan(exp(x)), -inf), constant(i32[r=500], 0), "
      "axis=c)");
  HostTensor x(DType::f64, {500, 2});
  for (int64_t i = 0; i < x.size(); ++i) x.set(i, 1 + static_cast<double>(i) / 333);
  EXPECT_THAT(run(to_plan(program, {}, {Processor::cpu}), {x}).values(), testing::Each(0));
}

TEST_P(ProgramResults, HalvesAreSummedInF32) {
  EXPECT_THAT(compute("input x: bf16[a=1], i: i32[n=512]; output scatter_add(x, i, "
                      "constant(bf16[n=512], 1), axis=a)",
                      {{512}, Values(512, 0)}),
              ElementsAre(1024));
}

TEST_P(ProgramResults, ADotGivesBatchThenLeftThenRight) {
  EXPECT_THAT(compute("input x: f32[m=2, b=2, k=1], y: f32[n=2, j=1, b=2];"
                      "output dot_general(x, y, contract=[k:j], batch=[b])",
                      {{1, 2, 3, 4}, {10, 100, 20, 200}}),
              ElementsAre(10, 20, 30, 60, 200, 400, 400, 800));
}

TEST_P(ProgramResults, ScansSwapTheirCarriesAtOnceAndNest) {
  const auto fibonacci = [](int inner, int outer) {
    return compute(
        fmt::format("input a: i64, b: i64; _, r = scan(a, b) for {} {{;"
                    "c, d = scan(a, b) for {} {{; output b, a + b; }}; output c, d; }}; output r",
                    outer, inner),
        {{0}, {1}});
  };
  EXPECT_THAT(fibonacci(5, 0), ElementsAre(1));
  EXPECT_THAT(fibonacci(2, 5), ElementsAre(89));
  EXPECT_THAT(fibonacci(30, 2), ElementsAre(2504730781961));
}

TEST_P(ProgramResults, ACalledHistogramStartsFromZero) {
  EXPECT_THAT(compute("input x: f32[a=2, b=3]; output custom_call(x, 1, 0.5, result=i32[bins=4],"
                      "target=\"binning.histogram_family_direct_4_f32\")",
                      {{0.99, 1, 1.49, 1.5, 2.99, 3}}),
              ElementsAre(2, 1, 0, 1));
}

}  // namespace
}  // namespace assay::lower
