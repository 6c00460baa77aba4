#include "core/base/tests/support.h"
#include "oracle/judge/offenders.h"
#include "oracle/oracle.h"
#include "oracle/tests/support.h"

namespace assay {
namespace {

/// One row, or one vector.
OpCall call_of(std::string_view op, const std::vector<Values>& inputs, Scalars scalars = {},
               DType dtype = DType::f32) {
  OpCall call{&op_named(op), dtype, {}, std::move(scalars), {{}}};
  for (const SizeSpec& size : call.op->sizes)
    call.sizes[size.name] = size.name == "rows" ? 1 : std::ssize(inputs[0]);
  for (const Values& values : inputs) {
    call.buffers.emplace_back(dtype, call.op->buffers[call.buffers.size()].shape(call.sizes),
                              values);
  }
  return call;
}

bool admits(const OpCall& call, double first_result,
            const Contract& contract = Contract::strict()) {
  const BoundsTensor allowed = allowed_results(call, contract);
  return oracle::admits(allowed.read(0, 1), 0, Scalar::from_double(call.dtype, first_result),
                        allowed.traits.has_signed_zeros);
}

Outcome judge_values(const OpCall& call, const Values& result) {
  return judge(call, Contract::strict(), HostTensor(call.dtype, call.result_shape(), result));
}

TEST(Judge, DrawsWhereTheErrorsLie) {
  const OpCall call = call_of("relu", {Values(70, 1)});
  Values result(70, 1);
  result[2] = result[69] = 5;
  EXPECT_THAT(judge_values(call, result).finding->map.rows,
              testing::ElementsAre("..x" + std::string(61, '.'), ".....x"));

  const OpCall large{&op_named("transpose"),
                     DType::f32,
                     {{"rows", 128}, {"cols", 64}},
                     {},
                     {{}, HostTensor(DType::f32, {128, 64}, Values(8192, 1))}};
  Values transposed(8192, 1);
  transposed[2 * 128 + 127] = 0;
  const ErrorMap map = judge_values(large, transposed).finding->map;
  EXPECT_THAT(map.caption, testing::HasSubstr("a cell for 2 × 2 elements"));
  std::vector<std::string> expected(32, std::string(64, '.'));
  expected[1].back() = 'x';
  EXPECT_EQ(map.rows, expected);
}

TEST(Judge, TheBudgetUsedGrowsFromNoneToAllOfTheRadius) {
  const OpCall call = call_of("silu", {{-20}});
  auto result = static_cast<float>(true_result(call).at(0).to_double());
  std::vector<double> shares;
  for (; admits(call, result); result = std::nextafter(result, 1.F))
    shares.push_back(judge_values(call, {result}).evidence.budget_used);
  EXPECT_EQ(shares.front(), 0);
  EXPECT_TRUE(std::ranges::is_sorted(shares));
  EXPECT_NEAR(shares.back(), 1, 1.5 / static_cast<double>(shares.size()));
  for (int step = 0; step < 100; ++step) {
    const double x = -10 - step / 128.0;
    const Outcome flushed = judge_values(call_of("gelu", {{x}}), {0});
    ASSERT_EQ(flushed.verdict, Verdict::pass);
    EXPECT_EQ(flushed.evidence.budget_used, 0) << x;
  }
}

TEST(Judge, SingleRoundingsAreExact) {
  const OpCall sum = call_of("add", {{1}, {0x1.8p-23}});
  EXPECT_TRUE(admits(sum, 1 + 0x1p-22));
  EXPECT_FALSE(admits(sum, 1 + 0x1p-23));
  EXPECT_TRUE(admits(call_of("add", {{-0.0}, {-0.0}}), 0, {}));
  EXPECT_FALSE(admits(call_of("scale", {{-3}}, {{"alpha", 0}}), 0));
  EXPECT_TRUE(admits(call_of("add", {{3e38}, {3e38}}), kInf));
  EXPECT_FALSE(admits(call_of("add", {{3e38}, {3e38}}), 3.4e38));
  EXPECT_FALSE(admits(call_of("relu", {{kNaN}}), kNaN));
}

TEST(Judge, Tf32MayRoundOrCutTheOperandsOfAProductAlone) {
  const double x = 1 + 0x1.8p-11;
  const OpCall product = call_of("matmul", {{x}, {1}});
  for (const double shortened : {1.0, 1 + 0x1p-10}) {
    EXPECT_TRUE(admits(product, shortened, strict_but(Accuracy::tf32)));
    EXPECT_FALSE(admits(product, shortened, strict_but(Accuracy::fast)));
  }
  EXPECT_FALSE(admits(product, 1 + 0x1p-9, strict_but(Accuracy::tf32)));
  EXPECT_FALSE(admits(call_of("matmul", {{1 + 0x1p-10}, {1}}), 1, strict_but(Accuracy::tf32)));
  EXPECT_FALSE(admits(call_of("row_sum", {{x}}), 1, strict_but(Accuracy::tf32)));
}

TEST(Judge, TensorCoresMayCutTheProductsOfASubnormalHalf) {
  // Each product lies midway between two halves, and rounds up.
  const OpCall subnormal = call_of("matmul", {{0x3p-24}, {0.5}}, {}, DType::f16);
  EXPECT_TRUE(admits(subnormal, 0x1p-24, strict_but(Accuracy::tf32)));
  EXPECT_FALSE(admits(subnormal, 0x1p-24, strict_but(Accuracy::fast)));
  const OpCall normal = call_of("matmul", {{0x3p-14}, {0x1p-11}}, {}, DType::f16);
  EXPECT_FALSE(admits(normal, 0x1p-24, strict_but(Accuracy::tf32)));
}

TEST(Judge, AContractMayPropagateNan) {
  const Contract as_pytorch{.nan = NanRule::propagate};
  for (const char* op : {"relu", "row_max", "row_min"}) {
    const OpCall call = call_of(op, {{kNaN, 0}});
    EXPECT_TRUE(admits(call, kNaN, as_pytorch) && !admits(call, 0, as_pytorch)) << op;
    EXPECT_TRUE(admits(call, 0) && !admits(call, kNaN)) << op;
  }
}

TEST(Judge, AxpyMayBeFusedOrNot) {
  const OpCall call = call_of("axpy", {{1 + 0x1p-12}, {-1 - 0x1p-11}}, {{"alpha", 1 + 0x1p-12F}});
  EXPECT_TRUE(admits(call, 0));
  EXPECT_TRUE(admits(call, 0x1p-24));
  EXPECT_FALSE(admits(call, 0x1p-22));
  const OpCall overflowing = call_of("axpy", {{0x1p127}, {-0x1p127}}, {{"alpha", 2}});
  EXPECT_TRUE(admits(overflowing, kInf));
  EXPECT_TRUE(admits(overflowing, 0x1p127));
  EXPECT_FALSE(admits(overflowing, 0x1.8p127));
}

TEST(Judge, OverflowAllowsBothOutcomesAndNothingBetween) {
  const OpCall silu = call_of("silu", {{-89}});
  const double truth = -89 / (1 + std::exp(89.0));
  EXPECT_TRUE(admits(silu, truth));
  EXPECT_TRUE(admits(silu, 0));
  EXPECT_FALSE(admits(silu, truth / 2));
  EXPECT_FALSE(admits(call_of("silu", {{-88}}), 0));

  const OpCall gelu = call_of("gelu", {{-kInf}});
  EXPECT_TRUE(admits(gelu, kNaN));
  EXPECT_TRUE(admits(gelu, 0));
  EXPECT_FALSE(admits(gelu, -kInf));
}

TEST(Judge, HalvesRoundOnceOrThroughF32) {
  const OpCall call = call_of("add", {{1}, {0x1p-9 + 0x1p-11 + 0x1p-12}}, {}, DType::f16);
  EXPECT_TRUE(admits(call, 1 + 3 * 0x1p-10));
  EXPECT_FALSE(admits(call, 1 + 2 * 0x1p-10));
}

TEST(Judge, OnlyTheFastContractAllowsFlushing) {
  const OpCall call = call_of("scale", {{0x1p-140}}, {{"alpha", 0x1p100F}});
  EXPECT_FALSE(admits(call, 0));
  EXPECT_TRUE(admits(call, 0, strict_but(Accuracy::fast)));
  EXPECT_FALSE(admits(call, 0x1p-41, strict_but(Accuracy::fast)));
  for (const double x : {kNaN, kInf}) {
    const OpCall undefined = call_of("scale", {{x}}, {{"alpha", 0x1p-140F}});
    EXPECT_TRUE(admits(undefined, kNaN, strict_but(Accuracy::fast))) << x;
    EXPECT_FALSE(admits(undefined, 0, strict_but(Accuracy::fast))) << x;
  }
}

TEST(Judge, RadiiGrowWithSumDepthUnlessTheSumIsExact) {
  const Values ones(4096, 1);
  const auto radius = [&](double value, std::optional<int64_t> depth) {
    const OpCall call = call_of("rmsnorm", {Values(4096, value), ones}, {{"eps", 0}});
    return allowed_results(call, strict_but(Accuracy::standard, depth)).read(0, 1)[0].radius;
  };
  EXPECT_GT(radius(0.1, std::nullopt), 50 * radius(0.1, 12));
  EXPECT_EQ(radius(3, std::nullopt), radius(3, 12));
  EXPECT_LT(radius(3, std::nullopt), 20 * 0x1p-24);
}

TEST(Judge, SaysWhereAndByHowMuch) {
  const OpCall call = call_of("softmax", {{0, 0, -kInf}});
  EXPECT_EQ(judge_values(call, {0.5, 0.5, 0}).verdict, Verdict::pass);
  const Finding finding = judge_values(call, {0.5, 0.25, 1e-40}).finding.value();
  EXPECT_EQ(finding.kind, FindingKind::mismatch);
  EXPECT_THAT(
      finding.message,
      testing::MatchesRegex(R"(dst\[0, 1\]: expected 0.5 ± .*e-07, got 0.25 \(2 of 3 elements\))"));
}

TEST(Judge, PoisonIsUnwrittenEvenWhereNanIsRight) {
  const OpCall call = call_of("softmax", {{kNaN, 1}});
  HostTensor result(DType::f32, {1, 2}, {kNaN, kNaN});
  EXPECT_EQ(judge(call, Contract::strict(), result).verdict, Verdict::pass);
  result.put(1, poison(DType::f32));
  EXPECT_EQ(judge(call, Contract::strict(), result).finding.value().kind,
            FindingKind::unwritten_output);
}

TEST(Judge, VacuousCasesAreUndecidedButCanStillFail) {
  const Scalars eps{{"eps", 1e-5F}};
  EXPECT_EQ(judge_values(call_of("rmsnorm", {{1e30, 1e30}, {1, 1}}, eps), {7, kNaN}).verdict,
            Verdict::undecided);
  const OpCall constant = call_of("layernorm", {{0.1, 0.1, 0.1}}, eps);
  EXPECT_EQ(judge_values(constant, {0, 0, 0}).verdict, Verdict::undecided);
  EXPECT_EQ(judge_values(constant, {0, 0, 1}).verdict, Verdict::fail);
  // All of this radius is underflow.
  EXPECT_EQ(judge_values(call_of("silu", {{0, 0}}), {0, 0}).verdict, Verdict::pass);
}

/// Over two of the oracle's pieces long, and peaking in the last.
Values long_row() {
  Values x(150'001);
  for (size_t i = 0; i < x.size(); ++i)
    x[i] = static_cast<float>(std::sin(i) + 2e-5 * static_cast<double>(i));
  return x;
}

TEST(Oracle, AllowsTheSameAtEitherEndOfALongRow) {
  const Values x = long_row();
  const Values reversed(x.rbegin(), x.rend());
  for (const char* op : {"softmax", "log_softmax", "rmsnorm", "layernorm", "layernorm_affine"}) {
    const auto allowed = [&](const Values& row) {
      const std::vector inputs(op_named(op).buffers.size() - 1, row);
      const Scalars eps = op_named(op).scalars.empty() ? Scalars{} : Scalars{{"eps", 1e-5}};
      const OpCall call = call_of(op, inputs, eps);
      return allowed_results(call, strict_but(Accuracy::standard, 20)).read(0, std::ssize(row));
    };
    const Tile forward = allowed(x);
    const Tile backward = allowed(reversed);
    for (int64_t i = 0; i < forward.size(); ++i) {
      const Ball& mirrored = backward[forward.size() - 1 - i];
      ASSERT_NEAR(forward[i].value, mirrored.value, 1e-6 * mirrored.radius) << op << " " << i;
      ASSERT_NEAR(forward[i].radius, mirrored.radius, 1e-6 * mirrored.radius) << op << " " << i;
    }
  }
}

TEST(Oracle, TakesALossAndAProductOverAllOfALongRow) {
  const Values x = long_row();
  const int64_t length = std::ssize(x);
  long double weight = 0;
  long double squares = 0;
  for (const long double value : x) {
    weight += std::exp(value);
    squares += value * value;
  }
  const HostTensor row(DType::f32, {1, length}, x);
  for (const double target : {0, 65536, 150'000}) {
    const OpCall loss{&op_named("cross_entropy"),
                      DType::f32,
                      {{"rows", 1}, {"cols", length}},
                      {},
                      {{}, row, HostTensor(DType::i32, {1}, Values{target})}};
    EXPECT_NEAR(static_cast<double>(allowed_results(loss)[0].value),
                static_cast<double>(std::log(weight)) - x[static_cast<size_t>(target)], 1e-12);
  }
  const OpCall dot{
      &op_named("matmul"),
      DType::f32,
      {{"batch", 1}, {"m", 1}, {"n", 1}, {"k", length}},
      {},
      {{}, HostTensor(DType::f32, {1, 1, length}, x), HostTensor(DType::f32, {1, length, 1}, x)}};
  EXPECT_NEAR(static_cast<double>(allowed_results(dot)[0].value / squares), 1, 1e-12);
}

TEST(Judge, TakesALongRowAsOne) {
  Values x = long_row();
  const OpCall call = call_of("softmax", {x});
  HostTensor result = true_result(call);
  EXPECT_EQ(judge(call, Contract::strict(), result).verdict, Verdict::pass);
  result.set(140'000, 0);
  EXPECT_THAT(judge(call, Contract::strict(), result).finding.value().message,
              testing::AllOf(testing::HasSubstr("140000]"), testing::HasSubstr("(1 of 150001")));

  // Beside the first pieces' own results, all near 0, their radii would be vacuous.
  std::ranges::fill(x, 1);
  for (const auto& [last, verdict] : {std::pair{1e3, Verdict::pass}, {1.001, Verdict::undecided}}) {
    x.back() = last;
    const OpCall norm = call_of("layernorm", {x}, {{"eps", 1e-5}});
    EXPECT_EQ(judge(norm, Contract::strict(), true_result(norm)).verdict, verdict) << last;
  }
}

TEST(Oracle, KeepsItsDigitsInTheTails) {
  const double tail = std::log1p(2 * std::exp(-30.0));
  EXPECT_NEAR(true_result(call_of("log_softmax", {{0, -30, -30}})).value(0) / tail, -1, 0x1p-23);
  const Example loss("input x: f32[n=3]; output sparse_cross_entropy(x, constant(i32, 0), axis=n)",
                     {{0, -50, -50}});
  EXPECT_NEAR(loss.truth()[0] / (2 * std::exp(-50.0)), 1, 0x1p-23);
  const Example gelu("input x: f32; output gelu_erf(x)", {{-10}});
  EXPECT_NEAR(gelu.truth()[0] / -7.619853024160527e-23, 1, 0x1p-23);
}

TEST(Oracle, HistogramKeepsItsEdges) {
  const auto bin_of = [](int64_t bins, float lo, float width, double value) {
    const OpCall call{&op_named("histogram"),
                      DType::f32,
                      {{"bins", bins}, {"count", 1}},
                      {{"lo", lo}, {"width", width}},
                      {{DType::i32, {bins}}, {DType::f32, {1}, {value}}}};
    const Values counts = true_result(call).values();
    const auto hit = std::ranges::find(counts, 1);
    return hit == counts.end() ? -1 : hit - counts.begin();
  };
  EXPECT_EQ(bin_of(4, 1, 0.5, 1), 0);
  EXPECT_EQ(bin_of(4, 1, 0.5, 3), -1);
  EXPECT_EQ(bin_of(4, 1, 0.5, kNaN), -1);
  EXPECT_EQ(bin_of(3, 0, 1.1F, 3.29999995), -1);
  EXPECT_EQ(bin_of(6, 0.1F, 0.1F, 0.699999988), 5);
  EXPECT_EQ(bin_of(6, 0, 0.01F, 0.049999997), 5);
  EXPECT_EQ(bin_of(15, 0, 0.3F, 4.5), -1);
  EXPECT_EQ(bin_of(100000, 0, 1, 70000.5), 70000);
}

}  // namespace
}  // namespace assay
