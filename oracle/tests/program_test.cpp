// The bounds of a program as it is written, which are those for the kernels that assay makes.

#include <numbers>

#include "oracle/tests/support.h"

namespace assay {
namespace {

Verdict verdict(const std::string& statements, const std::vector<Values>& inputs,
                const Values& result, const Contract& contract = Contract::strict()) {
  return Example(statements, inputs, contract).judge({result}).verdict;
}

constexpr Verdict kPass = Verdict::pass;
constexpr Verdict kFail = Verdict::fail;

TEST(ProgramOracle, FastAllowsTheDocumentedErrorsOfIntrinsics) {
  const auto expect_only_fast = [](const char* formula, double x, double result, double too_far) {
    const std::string program = fmt::format("input x: f32; output {}", formula);
    EXPECT_EQ(verdict(program, {{x}}, {result}), kFail) << formula;
    EXPECT_EQ(verdict(program, {{x}}, {result}, strict_but(Accuracy::fast)), kPass) << formula;
    EXPECT_EQ(verdict(program, {{x}}, {too_far}, strict_but(Accuracy::fast)), kFail) << formula;
  };
  expect_only_fast("sin(x)", 0x1p-12, 0x1p-12 + 3e-7, 0x1p-12 + 6e-7);
  expect_only_fast("tan(x)", 0x1p-12, 0x1p-12 + 3e-7, 0x1p-12 + 6e-7);
  expect_only_fast("log(x)", 1 + 0x1p-12, std::log1p(0x1p-12) + 3e-7, std::log1p(0x1p-12) + 6e-7);
  expect_only_fast("pow(x, 2)", -3, kNaN, 8);
  expect_only_fast("x * 1e-40 + 1", 1e38, 1, 0.99);
  // NVIDIA's bounds for each range of angles, with room for the relative error that all allow.
  for (const auto& [x, error] :
       {std::pair{3.0, 4.18e-7}, {4.75, 7.22e-7}, {7.75, 3.75e-5}, {300.0, 3.75e-5}})
    expect_only_fast("cos(x)", x, std::cos(x) + error, std::cos(x) + error + 5e-7);
}

TEST(ProgramOracle, FastAllowsNoMoreThanThat) {
  const Contract fast = strict_but(Accuracy::fast);
  // The absolute error of __logf is only for 0.5 to 2.
  const std::string logarithm = "input x: f32; output log(x)";
  EXPECT_EQ(verdict(logarithm, {{2}}, {std::numbers::ln2 + 6e-7}, fast), kPass);
  EXPECT_EQ(verdict(logarithm, {{2.125}}, {std::log(2.125) + 6e-7}, fast), kFail);
  // f64 has neither intrinsics nor flushing.
  EXPECT_EQ(verdict("input x: f64; output x + x", {{1e-40}}, {0}, fast), kFail);
  EXPECT_EQ(verdict("input x: f64; output tanh(x)", {{1}}, {std::tanh(1.0) + 1e-14}, fast), kFail);
}

TEST(ProgramOracle, OneCorrectlyRoundedOperationHasOneAnswer) {
  for (const auto& [dtype, ulp] : {std::pair{"f32", 0x1p-23}, {"f64", 0x1p-52}, {"f16", 0x1p-10}}) {
    const std::string sum = fmt::format("input a: {0}, b: {0}; output a + b", dtype);
    EXPECT_EQ(verdict(sum, {{1}, {0.75 * ulp}}, {1 + ulp}), kPass);
    EXPECT_EQ(verdict(sum, {{1}, {0.75 * ulp}}, {1}), kFail);
    EXPECT_EQ(verdict(sum, {{1}, {0.75 * ulp}}, {1 + 2 * ulp}), kFail);
    EXPECT_EQ(verdict(sum, {{-0.0}, {0.0}}, {-0.0}), kFail);
  }
}

TEST(ProgramOracle, F64IsJudgedInHigherPrecision) {
  const std::string root = "input x: f64; output sqrt(x)";
  EXPECT_EQ(verdict(root, {{2}}, {std::sqrt(2.0) + 2 * 0x1p-52}), kPass);
  EXPECT_EQ(verdict(root, {{2}}, {std::sqrt(2.0) + 5 * 0x1p-52}), kFail);
}

TEST(ProgramOracle, AHalfMayOrMayNotBeRoundedOnTheWay) {
  const std::string there_and_back = "input x: bf16[n=2]; output (x + 256) - 256";
  EXPECT_EQ(verdict(there_and_back, {{0.75, 64}}, {0.75, 64}), kPass);
  EXPECT_EQ(verdict(there_and_back, {{0.75, 64}}, {0, 64}), kPass);
  EXPECT_EQ(verdict(there_and_back, {{0.75, 64}}, {1, 64}), kFail);
}

TEST(ProgramOracle, ACloseCallAllowsBothOutcomesDownstreamAndAClearOneOnlyOne) {
  const std::string pick =
      "input x: f32[n=3]; table = constant(f32[i=3], [10, 20, 99]);"
      "output gather(table, select(exp(log(x)) < 3, constant(i32, 0), 1), axis=i)";
  EXPECT_EQ(verdict(pick, {{3, 2.999, 3.001}}, {10, 10, 20}), kPass);
  EXPECT_EQ(verdict(pick, {{3, 2.999, 3.001}}, {20, 10, 20}), kPass);
  EXPECT_EQ(verdict(pick, {{3, 2.999, 3.001}}, {99, 10, 20}), kFail);
  EXPECT_EQ(verdict(pick, {{3, 2.999, 3.001}}, {10, 20, 20}), kFail);
  EXPECT_EQ(verdict("input x: f32; output exp(log(x)) < 3", {{3}}, {1}), Verdict::undecided);
}

TEST(ProgramOracle, SumsOfSmallIntegersAreExactAtAnyLength) {
  for (const char* total : {"reduce_sum(x, over=[n])", "dot_general(x, x, contract=[n])"}) {
    const std::string program = std::string("input x: f32[n=100000]; output ") + total;
    EXPECT_EQ(verdict(program, {Values(100000, 1)}, {100000}), kPass);
    EXPECT_EQ(verdict(program, {Values(100000, 1)}, {99999}), kFail);
  }
}

TEST(ProgramOracle, ASerialSumOfConstantsPasses) {
  float serial = 0;
  for (int i = 0; i < 100000; ++i) serial += 0.1F;
  EXPECT_EQ(verdict("input x: f32[n=100000]; output reduce_sum(x, over=[n])", {Values(100000, 0.1)},
                    {serial}),
            kPass);
}

TEST(ProgramOracle, ACallIsJudgedByItsOpWhetherOrNotItsInputIsExact) {
  for (const char* logits : {"x", "log(exp(x))"}) {
    const std::string call =
        fmt::format("input x: f32[n=2]; output custom_call({}, target=\"softmax\")", logits);
    const double share = 1 / (1 + std::numbers::e);
    EXPECT_EQ(verdict(call, {{1, 2}}, {share, 1 - share}), kPass);
    EXPECT_EQ(verdict(call, {{1, 2}}, {share * 1.0001, 1 - share}), kFail);
  }
}

TEST(ProgramOracle, ALargeOutputDoesNotCoverForAVacuousOne) {
  const Example two("output constant(f32[n=100], 0), sin(exp(constant(f32, 1)) * 1e30)", {});
  const Outcome outcome = two.judge({Values(100), {0}});
  EXPECT_EQ(outcome.verdict, Verdict::undecided);
  EXPECT_THAT(outcome.undecided_results, testing::ElementsAre("dst1"));
}

TEST(ProgramOracle, AnUnwrittenElementIsSeenWhereNanIsRight) {
  std::vector candidate{HostTensor(DType::f32, {1})};
  candidate[0].put(0, poison(DType::f32));
  EXPECT_EQ(
      Example("output constant(f32[n=1], nan)", {}).judge_tensors(candidate).finding.value().kind,
      FindingKind::unwritten_output);
}

}  // namespace
}  // namespace assay
