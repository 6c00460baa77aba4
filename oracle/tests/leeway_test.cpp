// What a kernel may do otherwise than its reference, and what it may not.

#include "oracle/tests/support.h"

namespace assay {
namespace {

using testing::HasSubstr;

TEST(Leeway, ASumMayStartAtItsBias) {
  const std::string linear = "input x: f32[n=2], bias: f32; output reduce_sum(x, over=[n]) + bias";
  // Starting at the bias, each 1 is lost to a tie.
  const std::vector<Values> inputs{{1, 1}, {0x1p24}};
  EXPECT_TRUE(Example(linear, inputs).passes({{0x1p24}}));
  EXPECT_TRUE(Example(linear, inputs, Contract::strict()).fails({{0x1p24}}));
  EXPECT_TRUE(Example(linear, inputs).fails({{0x1p24 + 64}}));
}

TEST(Leeway, ALoneAdditionStillHasOneAnswer) {
  const Example sum("input a: f32, b: f32; output a + b", {{1}, {0x1.8p-24}});
  EXPECT_TRUE(sum.passes({{1 + 0x1p-23}}));
  EXPECT_TRUE(sum.fails({{1}}));
}

TEST(Leeway, ATermIsRegroupedThoughTheOtherBranchOfItsSelectIsASum) {
  const Example sum(
      "input x: f32[n=3]; y = select(x > 0, x, x + 1); output reduce_sum(y - y, over=[n])",
      {{0x1p24, 1, 1}});
  // The two sums of y may be taken apart, and in opposite orders.
  EXPECT_FALSE(sum.fails({{2}}));
  EXPECT_TRUE(sum.fails({{1024}}));
}

TEST(Leeway, ASumMayOverflowBeforeItsCommonFactorOfZero) {
  const std::string scaled = "input x: f32[n=2], r: f32; output reduce_sum(x / r, over=[n])";
  EXPECT_FALSE(Example(scaled, {{3e38, 3e38}, {HUGE_VAL}}).fails({{NAN}}));
  EXPECT_TRUE(Example(scaled, {{3, 3}, {HUGE_VAL}}).fails({{NAN}}));
}

TEST(Leeway, TwoNumbersMayBothBeFoldedIntoTheTermsOfASumInF16) {
  // Each term, 2^-26, is then too small for the half.
  const Example mean("input x: f32[n=1024]; output reduce_mean(x, over=[n]) * 0.0009765625",
                     {Values(1024, 0x1p-6)}, {}, DType::f16);
  EXPECT_FALSE(mean.fails({{0}}));
  EXPECT_TRUE(mean.fails({{0x1p-13}}));
}

TEST(Leeway, AWholeNumberMayBeRoundedToTheHalf) {
  // The floor of 2,665.5 lies between two halves, and the tie goes to 2,664.
  const Example shifted("input x: f32[n=1]; output floor(x * 3) - 2048", {{888.5}}, {}, DType::f16);
  EXPECT_TRUE(shifted.passes({{616}}));
  EXPECT_TRUE(shifted.fails({{612}}));
}

TEST(Leeway, TheSignOfAZeroIsFreeButInTheCatalog) {
  const std::string product = "input a: f32, b: f32; output a * b";
  EXPECT_TRUE(Example(product, {{-3}, {0}}).passes({{0}}));
  EXPECT_TRUE(Example(product, {{-3}, {0}}, Contract::strict()).fails({{0}}));
}

TEST(Leeway, HalvesMayRoundBetweenStepsUnlessTheContractForbidsIt) {
  const std::string chain = "input a: f32[n=1], b: f32[n=1], c: f32[n=1]; output a * b * c";
  const double a = 1 + 9.0 / 128;
  const double stepwise = round_to(DType::bf16, round_to(DType::bf16, a * a) * 1.75);
  ASSERT_NE(stepwise, round_to(DType::bf16, a * a * 1.75));
  EXPECT_TRUE(Example(chain, {{a}, {a}, {1.75}}, {}, DType::bf16).passes({{stepwise}}));
  EXPECT_TRUE(Example(chain, {{a}, {a}, {1.75}}, {.rounds_between_steps = false}, DType::bf16)
                  .fails({{stepwise}}));
  EXPECT_TRUE(Example(chain, {{a}, {a}, {1.75}}).fails({{stepwise}}));
}

TEST(Leeway, ASoftmaxMayGoThroughItsLogSumExpButNotInTheCatalog) {
  // Near 2^20, the log-sum-exp of two equal logits rounds from log 2 to 0.75.
  const std::string softmax = "input x: f32[n=2]; output softmax(x, over=[n])";
  const std::vector<Values> x{{0x1p20, 0x1p20}};
  const double share = std::exp(-0.75);
  EXPECT_TRUE(Example(softmax, x).passes({{share, share}}));
  EXPECT_TRUE(Example(softmax, x, Contract::strict()).fails({{share, share}}));
  EXPECT_TRUE(Example(softmax, {{1, 1}}).fails({{0.49999, 0.49999}}));
}

TEST(Leeway, ALongSoftmaxInF16IsStillSharp) {
  const Example even("input x: f32[n=4096]; output softmax(x, over=[n])", {Values(4096)}, {},
                     DType::f16);
  EXPECT_TRUE(even.passes({Values(4096, 0x1p-12)}));
  EXPECT_TRUE(even.fails({Values(4096, 1.02 * 0x1p-12)}));
}

TEST(Leeway, AnF32StateIsNotRoundedToTheHalfOfItsGradient) {
  const Example step("input w: f32[n=1], g: bf16[n=1]; output (w - convert(g, to=f32)) * 0.5",
                     {{1.001}, {0.25}});
  EXPECT_TRUE(step.passes({{(1.001F - 0.25) / 2}}));
  EXPECT_TRUE(step.fails({{0.375}}));
}

TEST(Leeway, AnAccumulatorIsAHalfOnlyByContract) {
  Values terms(65, 1);
  terms[0] = 256;
  const std::string total = "input x: f32[n=65]; output reduce_sum(x, over=[n])";
  EXPECT_TRUE(Example(total, {terms}, {}, DType::bf16).fails({{256}}));
  EXPECT_FALSE(Example(total, {terms}, {.accumulator = DType::bf16}, DType::bf16).fails({{256}}));
}

TEST(Leeway, ASumOfFp8LosesNothingWhileItsTermsFitIn14Bits) {
  const auto product_of = [](int length, double last, const char* rest = "") {
    Values terms(length, 1);
    terms.back() = last;
    return Example(fmt::format("input a: e4m3[k={0}], b: e4m3[k={0}], s: f32; output dot_general("
                               "convert(a, to=f32), convert(b, to=f32), contract=[k]) * s {1}",
                               length, rest),
                   {terms, Values(length, 1), {3}});
  };
  EXPECT_TRUE(product_of(1000, 1).passes({{3000}}));
  EXPECT_TRUE(product_of(1000, 1).fails({{2997}}));
  // Beside so large a sum, tensor cores cut all of the last term, or its low bits.
  EXPECT_TRUE(product_of(1000, 0x1p-6).passes({{2997}}));
  EXPECT_TRUE(product_of(1000, 9.0 / 32).passes({{2997.75}}));
  // A third of an addend may be the start of the sum. It is cut too, and may swamp every term.
  EXPECT_TRUE(product_of(1, 0, "+ 1000.03125").passes({{1000}}));
  EXPECT_TRUE(product_of(1, 0, "+ 1001").fails({{1000}}));
  EXPECT_TRUE(product_of(100, 1, "+ 49152").passes({{49152}}));
  EXPECT_TRUE(product_of(100, 1, "+ 48").fails({{300}}));
}

TEST(Leeway, ASumOfFp8LosesNothingToItsZeros) {
  // Only three places have two factors.
  Values left(4096, 0);
  Values right(4096, 0);
  std::fill_n(left.begin(), 2050, 7);
  std::fill(right.begin() + 2047, right.end(), 7);
  const Example sparse(
      "input a: e4m3[k=4096], b: e4m3[k=4096]; output dot_general(convert(a, to=f32), convert(b, "
      "to=f32), contract=[k])",
      {left, right});
  EXPECT_TRUE(sparse.passes({{147}}));
  EXPECT_TRUE(sparse.fails({{146}}));
}

TEST(Leeway, AWideningCastAsksForNoMorePrecision) {
  const Example root("input x: f32; output sqrt(convert(x, to=f64))", {{2}});
  EXPECT_TRUE(root.passes({{std::sqrt(2.0F)}}));
  EXPECT_TRUE(Example("input x: f64; output sqrt(x)", {{2}}).fails({{std::sqrt(2.0F)}}));
}

TEST(Leeway, ANumberBesideAHalfKeepsItsDigits) {
  const Example mean("input x: bf16[n=257]; output reduce_sum(x, over=[n]) / 257",
                     {Values(257, 1.5)});
  EXPECT_EQ(mean.truth(), Values{1.5});
}

TEST(Leeway, AMaskedValueMayBeSkippedButNoOther) {
  const std::string weighted =
      "input p: f32[n=2], v: f32[n=2]; output dot_general(p, v, contract=[n])";
  const Example masked(weighted, {{0, 2}, {kNaN, 3}});
  EXPECT_TRUE(masked.passes({{6}}) && masked.passes({{kNaN}}) && masked.fails({{5}}));
  EXPECT_TRUE(Example(weighted, {{1, 2}, {kNaN, 3}}).fails({{6}}));
  EXPECT_TRUE(Example(weighted, {{0, 2}, {kNaN, 3}}, Contract::strict()).fails({{6}}));
}

TEST(Leeway, AScoreThatIsMaskedByAdditionMayBeSkipped) {
  const std::string masked =
      "input x: f32[n=2], m: f32[n=2]; output reduce_sum(exp(x + m), over=[n])";
  EXPECT_TRUE(Example(masked, {{0, kNaN}, {0, -HUGE_VAL}}).passes({{1}}));
  EXPECT_TRUE(Example(masked, {{0, kNaN}, {0, -1}}).fails({{1}}));
}

TEST(Leeway, PaddingNeedNotHideAWindowOfNan) {
  const Example pool("input x: f32[n=2]; output max_pool(x, over=[n], size=2, stride=2, padding=1)",
                     {{kNaN, 1}}, {.nan = NanRule::ignore});
  EXPECT_TRUE(pool.passes({{kNaN, 1}}) && pool.passes({{-HUGE_VAL, 1}}) && pool.fails({{0, 1}}));
}

TEST(Leeway, AFactorThatIsSpreadOverASumMayOverflowEitherWay) {
  const std::string scaled = "input y: f32[n=2], r: f32; output reduce_sum(y, over=[n]) * r, r";
  EXPECT_FALSE(Example(scaled, {{-2, 2.5}, {0x1p127}}).fails({{-HUGE_VAL}, {0x1p127}}));
  EXPECT_TRUE(Example(scaled, {{-2, 2.5}, {2}}).fails({{-HUGE_VAL}, {2}}));
}

TEST(Leeway, AFactorThatOverflowsMayMeetTermsOfBothSigns) {
  // The true logarithm is 100, but as written it is infinite, and 2 inf - inf is NaN.
  const std::string spread = "input x: f32, a: f32, b: f32; output log(exp(x)) * (a + b)";
  EXPECT_FALSE(Example(spread, {{100}, {2}, {-1}}).fails({{kNaN}}));
  EXPECT_TRUE(Example(spread, {{80}, {2}, {-1}}).fails({{kNaN}}));
}

TEST(Leeway, AGateThatIsShutMayComeAfterAProductThatOverflows) {
  const std::string gated = "input gate: f32, up: f32; output silu(gate) * up";
  EXPECT_FALSE(Example(gated, {{-512}, {0x1p120}}).fails({{kNaN}}));
  EXPECT_TRUE(Example(gated, {{-512}, {0x1p110}}).fails({{kNaN}}));
}

TEST(Leeway, AnExponentMayOverflowOnTheWayToBaseTwo) {
  const std::string scaled = "input x: f32, y: f32; output exp(x * y * 2)";
  EXPECT_FALSE(Example(scaled, {{0x1.8p126}, {0}}).fails({{kNaN}}));
  EXPECT_TRUE(Example(scaled, {{0x1p126}, {0}}).fails({{kNaN}}));
  // A score that is masked with a huge number can only give 0.
  EXPECT_TRUE(Example("input x: f32, mask: f32; output exp(x * 2 + mask)", {{1}, {-0x1.8p127}})
                  .fails({{kNaN}}));
}

TEST(Leeway, ASumMayOverflowBeforeItsCommonFactorOrItsInfinityIsTakenIn) {
  const std::string scaled = "input x: f32[n=2], a: f32; output reduce_sum(x * a, over=[n])";
  EXPECT_FALSE(Example(scaled, {{0x1p127, 0x1p127}, {0.25}}).fails({{HUGE_VAL}}));
  EXPECT_TRUE(Example(scaled, {{0x1p125, 0x1p125}, {0.25}}).fails({{HUGE_VAL}}));
  const std::string apart = "input x: f32[n=2], y: f32[n=2]; output reduce_sum(y - x, over=[n])";
  EXPECT_FALSE(Example(apart, {{0x1p127, 0x1p127}, {HUGE_VAL, 0}}).fails({{kNaN}}));
  EXPECT_TRUE(Example(apart, {{0x1p125, 0x1p125}, {HUGE_VAL, 0}}).fails({{kNaN}}));
}

TEST(Leeway, TheComplementOfAConstantMayBeTakenInF32) {
  const double complement = 1 - 0.999F;
  const Example average("input v: f32, g: f32; output 0.999 * v + (1 - 0.999) * g", {{0}, {1}});
  EXPECT_TRUE(average.passes({{0.001}}) && average.passes({{complement}}));
  EXPECT_TRUE(average.fails({{0.0009999}}));
  EXPECT_TRUE(Example("input v: f32, g: f32; output 0.9 * v + 0.001 * g", {{0}, {1}})
                  .fails({{complement}}));
}

TEST(Leeway, UpdatesMayBeSummedAndRoundedBeforeTheyAreAdded) {
  // The updates come to 257, which rounds to 256 in bf16.
  const Example add(
      "input x: f32[v=2], at: i32[t=2], u: f32[t=2]; output scatter_add(x, at, u, axis=v)",
      {{-256, 3}, {0, 0}, {256, 1}}, {}, DType::bf16);
  EXPECT_TRUE(add.passes({{1, 3}}) && add.passes({{0, 3}}));
  EXPECT_TRUE(add.fails({{-1, 3}}) && add.fails({{1, 3 + 0x1p-6}}));
}

TEST(Leeway, AScaleMayBeFoldedIntoAFactorThatThenUnderflowsF16) {
  // An eighth of x is under half the smallest subnormal, so all of the product is lost.
  const std::vector<Values> inputs{{0x3p-24, 0x3p-24}, {1024, 1024}};
  for (const std::string sum :
       {"dot_general(x, w, contract=[k])", "reduce_sum(x * w, over=[k])",
        "max(dot_general(x, w, contract=[k]), 0)", "(dot_general(x, w, contract=[k]) + 0)"}) {
    const Example scaled("input x: f32[k=2], w: f32[k=2]; output " + sum + " * 0.125", inputs, {},
                         DType::f16);
    EXPECT_FALSE(scaled.fails({{0}})) << sum;
    EXPECT_TRUE(scaled.fails({{0x1p-11}})) << sum;
  }
}

TEST(Leeway, TheSquareOfALongSumInF16IsStillSharp) {
  const Example squared(
      "input x: f32[k=4096]; y = max(dot_general(x, x, contract=[k]), 0); output y * y",
      {Values(4096, 0x1p-6)}, {}, DType::f16);
  EXPECT_TRUE(squared.passes({{1}}));
  EXPECT_TRUE(squared.fails({{1.02}}));
}

TEST(Leeway, NanMayBeKeptOrDroppedButNotBothInOneCase) {
  const Example relu("input x: f32[n=3]; output max(x, 0)", {{kNaN, 1, kNaN}});
  EXPECT_TRUE(relu.judge({{0, 1, 0}}).evidence.ignores_nan);
  EXPECT_TRUE(relu.judge({{kNaN, 1, kNaN}}).evidence.propagates_nan);
  EXPECT_TRUE(relu.fails({{kNaN, 1, 0}}));
}

TEST(Leeway, AFormulaThatOverflowsAllowsItsTrueValueToo) {
  const Example naive("input x: f32[n=2]; output log(reduce_sum(exp(x), over=[n]))", {{20000, 0}});
  EXPECT_FALSE(naive.fails({{20000}}));
}

TEST(Leeway, ARoundingBoundaryAllowsEitherSideAndNothingElse) {
  const Example steps("input x: f32[n=3]; output convert(round(x / 0.1), to=i8, saturate=true)",
                      {{0.25, 0.26, 99}});
  EXPECT_TRUE(steps.passes({{2, 3, 127}}) && steps.passes({{3, 3, 127}}));
  EXPECT_TRUE(steps.fails({{1, 3, 127}}) && steps.fails({{2, 2, 127}}) &&
              steps.fails({{2, 3, -34}}));
}

TEST(Leeway, ARoundingThatTheReferenceAsksForIsRequired) {
  const Example fake("input x: f32; output convert(convert(x, to=bf16), to=f32)", {{1.001}});
  EXPECT_TRUE(fake.passes({{1}}) && fake.fails({{1.001}}));
}

TEST(Leeway, AnUnspecifiedElementNeedNotBeWritten) {
  const Example some("input x: f32[n=4]; output select(x > 0, x, unspecified(f32))",
                     {{-1, -2, 3, -4}});
  std::vector result{HostTensor(DType::f32, {4}, {7, kNaN, 3, 0})};
  result[0].put(3, poison(DType::f32));
  EXPECT_EQ(some.judge_tensors(result).verdict, Verdict::pass);
  result[0].put(2, poison(DType::f32));
  EXPECT_EQ(some.judge_tensors(result).finding.value().kind, FindingKind::unwritten_output);
}

TEST(Leeway, OfSeveralUpdatesAnyMayWin) {
  const Example put("input x: f32[n=3], i: i64[m=2], u: f32[m=2]; output scatter(x, i, u, axis=n)",
                    {{50, 60, 70}, {1, 1}, {1, 2}});
  EXPECT_TRUE(put.passes({{50, 1, 70}}) && put.passes({{50, 2, 70}}) && put.fails({{50, 60, 70}}));
}

TEST(Ranking, AmongTiesAnyDistinctIndicesAreRight) {
  const Example top("input x: f32[n=5]; output topk(x, axis=n, k=3), argtopk(x, axis=n, k=3)",
                    {{7, 9, 7, 1, 7}});
  for (const Values& indices : {Values{1, 0, 2}, {1, 4, 0}})
    EXPECT_TRUE(top.passes({{9, 7, 7}, indices}));
  for (const Values& indices : {Values{1, 0, 0}, {0, 1, 2}, {1, 0, 3}, {1, 0, 5}, {0, 2, 4}})
    EXPECT_TRUE(top.fails({{9, 7, 7}, indices})) << testing::PrintToString(indices);
  EXPECT_TRUE(top.fails({{9, 7, 1}, {1, 0, 2}}));
}

TEST(Ranking, AStableSortFixesTheOrderOfTies) {
  const Example order("input x: f32[n=3], b: f32[n=3]; output argsort(x + b, axis=n, stable=true)",
                      {{2, 1, 0}, {0, 1, 0}});
  EXPECT_TRUE(order.passes({{2, 0, 1}}) && order.fails({{2, 1, 0}}));
}

TEST(Ranking, ACloseCallGoesEitherWay) {
  const Example best("input x: f32[n=3]; output argmax(exp(x), axis=n, stable=true)",
                     {{1, 1 + 0x1p-23, 0.999}});
  EXPECT_TRUE(best.passes({{0}}) && best.passes({{1}}) && best.fails({{2}}));
}

TEST(Ranking, WhatFollowsIsJudgedByTheKernelsOwnAnswer) {
  const Example routed(
      "input x: f32[n=3], w: f32[n=3]; i = argmax(x, axis=n);"
      "output convert(i, to=i32), gather(w, i, axis=n)",
      {{5, 0, 5}, {10, 20, 30}});
  EXPECT_TRUE(routed.passes({{0}, {10}}) && routed.passes({{2}, {30}}));
  EXPECT_TRUE(routed.fails({{0}, {30}}) && routed.fails({{1}, {20}}));
}

TEST(Ranking, TiesThatNoOutputShowsMustStillBeBrokenInSomeOneWay) {
  const Example picked(
      "input x: f32[n=3], w: f32[n=3]; output gather(w, argmax(x, axis=n), axis=n)",
      {{5, 0, 5}, {10, 20, 30}});
  EXPECT_TRUE(picked.passes({{10}}) && picked.passes({{30}}));
  EXPECT_TRUE(picked.fails({{20}}));

  const Example shifted("input x: f32[n=3, m=2]; output argtopk(x, axis=n, k=2) + 1",
                        {{7, 1, 7, 2, 7, 2}});
  EXPECT_TRUE(shifted.passes({{1, 2, 2, 3}}) && shifted.passes({{3, 3, 1, 2}}));
  EXPECT_TRUE(shifted.fails({{2, 2, 2, 3}}) && shifted.fails({{1, 3, 2, 3}}));
}

TEST(Ranking, AnAnswerMayBeAMiddleRankAlongAnyAxis) {
  const Example median(
      "input x: f32[n=3, m=2]; output slice(argsort(x, axis=n), axis=n, start=1, stop=2)",
      {{3, 4, 1, 4, 2, 9}});
  EXPECT_TRUE(median.passes({{2, 0}}) && median.passes({{2, 1}}));
  EXPECT_TRUE(median.fails({{0, 0}}) && median.fails({{2, 2}}));
}

TEST(Ranking, NanComesFirstOnlyIfItPropagates) {
  const std::string best = "input x: f32[n=3]; output argmax(x, axis=n), argmin(x, axis=n)";
  const std::vector<Values> x{{1, kNaN, 0}};
  EXPECT_TRUE(Example(best, x).passes({{0}, {2}}) && Example(best, x).passes({{1}, {1}}));
  EXPECT_TRUE(Example(best, x, {.nan = NanRule::ignore}).fails({{1}, {1}}));
}

TEST(ErrorPattern, NamesAScaleAShiftAndLowerPrecision) {
  Values x(64);
  for (size_t i = 0; i < x.size(); ++i) x[i] = static_cast<float>(std::sin(i * i + 1));
  const Example copy("input x: f32[n=64]; output x", {x});
  const auto remarks = [&](const auto& result_at) {
    Values result;
    for (size_t i = 0; i < x.size(); ++i) result.push_back(result_at(i));
    return testing::PrintToString(copy.judge({result}).finding.value().remarks);
  };
  EXPECT_THAT(remarks([&](size_t i) { return x[i] * 1.02; }),
              HasSubstr("a scale: the results are 1.02 times too large"));
  EXPECT_THAT(remarks([&](size_t i) { return x[(i + 2) % 64]; }),
              HasSubstr("belongs 2 places later"));
  EXPECT_THAT(remarks([&](size_t i) { return round_to(DType::f16, x[i]); }),
              HasSubstr("lower precision"));
  EXPECT_THAT(remarks([&](size_t i) { return i == 9 ? 5 : x[i]; }),
              testing::AllOf(HasSubstr("the worst element, dst[9], is 5 for"),
                             HasSubstr("the rest are right")));
}

}  // namespace
}  // namespace assay
