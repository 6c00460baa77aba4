#include <numeric>
#include <random>

#include "oracle/judge/noise_limits.h"
#include "oracle/tests/support.h"

namespace assay {
namespace {

TEST(NoiseLimits, TheSampleShareSolvesItsEquation) {
  for (const double count : {16, 64, 256}) {
    const double share = oracle::least_sample_share(count, 25);
    EXPECT_NEAR(share - std::log(share) - 1, 50 / count, 1e-9);
  }
}

// With t = 3 each inequality fails in at most 5% of draws, which a test can count.
TEST(NoiseLimits, HoldForGaussianErrorsOfAnyRank) {
  constexpr int kTrials = 300;
  std::mt19937_64 random(1);
  const auto normal = [&] { return std::normal_distribution()(random); };
  for (const int rank : {1, 4, 200}) {
    int over = 0;
    int over_if_tripled = 0;
    for (int trial = 0; trial < kTrials; ++trial) {
      const double limit =
          oracle::limit_of_energy(Eigen::MatrixXd::NullaryExpr(32, rank, normal), 3);
      const double energy = Eigen::VectorXd::NullaryExpr(rank, normal).squaredNorm();
      over += energy > limit ? 1 : 0;
      over_if_tripled += 9 * energy > limit ? 1 : 0;
    }
    EXPECT_LE(over, kTrials / 20) << rank;
    EXPECT_GT(over_if_tripled, rank == 200 ? kTrials * 9 / 10 : 0) << rank;
  }
}

/// Rows of random numbers, and each row's serial Welford layernorm.
class WideLayernorm : public testing::Test {
 protected:
  static constexpr int kRows = 4;
  static constexpr int kCols = 16384;

  WideLayernorm() {
    std::mt19937_64 random(2);
    for (double& value : x) value = std::normal_distribution<float>()(random);
  }

  Values normalized(float divisor) const {
    Values result;
    for (int row = 0; row < kRows; ++row) {
      const std::span own = std::span(x).subspan(static_cast<size_t>(row) * kCols, kCols);
      float count = 0;
      float mean = 0;
      float squares = 0;
      for (const double value : own) {
        const float delta = static_cast<float>(value) - mean;
        mean += delta / ++count;
        squares += delta * (static_cast<float>(value) - mean);
      }
      for (const double value : own)
        result.push_back((static_cast<float>(value) - mean) / std::sqrt(squares / divisor + 1e-5F));
    }
    return result;
  }

  Values x = Values(size_t{kRows} * kCols);
};

TEST_F(WideLayernorm, NoiseTellsAVarianceOverNMinusOneFromWelford) {
  for (const char* formula : {"output layernorm(x, 1e-5, over=[cols])",
                              "c = x - reduce_mean(x, over=[cols]); output c * rsqrt(reduce_mean(c "
                              "* c, over=[cols]) + 1e-5)"}) {
    const Example norm(std::string("input x: f32[rows=4, cols=16384];") + formula, {x});
    const Outcome right = norm.judge({normalized(kCols)}, true);
    EXPECT_EQ(right.verdict, Verdict::pass);
    EXPECT_THAT(norm.judge({normalized(kCols - 1)}, true).finding.value().message,
                testing::HasSubstr("rounding noise"));
    // The worst case alone admits it, and the test is unsound on data that is not random.
    const Outcome unaided = norm.judge({normalized(kCols - 1)});
    EXPECT_EQ(unaided.verdict, Verdict::pass);
    EXPECT_LT(right.evidence.typical_resolution.value(),
              unaided.evidence.typical_resolution.value());
  }
}

TEST_F(WideLayernorm, NoiseTellsThemApartInASingleResult) {
  x.resize(kCols);
  const Example variance(
      "input x: f32[n=16384]; c = x - reduce_mean(x, over=[n]); output reduce_mean(c * c, "
      "over=[n])",
      {x});
  const double truth = variance.truth().front();
  EXPECT_EQ(variance.judge({{truth * (1 + 0x1p-18)}}, true).verdict, Verdict::pass);
  EXPECT_EQ(variance.judge({{truth * kCols / (kCols - 1)}}, true).verdict, Verdict::fail);
}

TEST_F(WideLayernorm, ASingleResultMaySitAtABend) {
  // The sum is just below the kink, where few samples cross it, but its rounding may.
  x.resize(kCols);
  const double sum =
      Example("input x: f32[n=16384]; output reduce_sum(x, over=[n])", {x}).truth()[0];
  const Example hinge(
      "input x: f32[n=16384], t: f32; output max(reduce_sum(x, over=[n]) - t, 0) + 0.001",
      {x, {sum + 0.003}});
  EXPECT_EQ(hinge.judge({{0.0011}}, true).finding, std::nullopt);
}

TEST(Noise, TellsAGeluGradientThatLacksATermFromEagerRounding) {
  const auto half = [](double x) { return round_to(DType::bf16, x); };
  std::mt19937_64 random(4);
  Values x(4096);
  for (double& value : x) value = half(std::uniform_real_distribution(1.0, 2.0)(random));
  const Example gradient(
      "input x: f32[n=4096]; t = tanh(0.7978845608 * (x + 0.044715 * x * x * x));"
      "output 0.5 * (1 + t) + 0.5 * x * (1 - t * t) * 0.7978845608 * (1 + 0.134145 * x * x)",
      {x}, {}, DType::bf16);
  const auto eager = [&](double curvature) {
    Values result;
    for (const double a : x) {
      const double cube = half(half(half(0.044715 * a) * a) * a);
      const double t = half(std::tanh(half(0.7978845608 * half(a + cube))));
      const double slope = half(half(0.5 * a * half(1 - half(t * t))) * 0.7978845608);
      result.push_back(0.5 * half(1 + t) + half(slope * half(1 + half(half(curvature * a) * a))));
    }
    return result;
  };
  EXPECT_EQ(gradient.judge({eager(0.134145)}, true).verdict, Verdict::pass);
  EXPECT_EQ(gradient.judge({eager(0)}, true).verdict, Verdict::fail);
}

TEST(Noise, ASoftmaxOfOneElementMayRoundItsTwoExponentsApart) {
  const Example one("input x: f32[m=64, n=1]; output softmax(x, over=[n])", {Values(64, 70)}, {},
                    DType::f16);
  EXPECT_EQ(one.judge({Values(64, 1.02)}, true).finding, std::nullopt);
}

TEST(Noise, ASmallAddendMayBeLostFromEveryElement) {
  std::mt19937_64 random(6);
  Values x(16384);
  for (double& value : x)
    value = round_to(DType::f16, std::uniform_real_distribution(1.0, 1.25)(random));
  // The addend is just under half of the last digit, so a step that adds it changes nothing.
  const Example decayed(
      "input x: f32[n=16384]; y = x - x * 0.00039; z = y - y * 0.00039; output z - z * 0.00039",
      {x}, {}, DType::f16);
  EXPECT_EQ(decayed.judge({x}, true).finding, std::nullopt);
  Values too_small = x;
  for (double& value : too_small) value *= 0.996;
  EXPECT_EQ(decayed.judge({too_small}, true).verdict, Verdict::fail);
}

/// In bf16, 2% is five roundings, which is within the worst case of these formulas.
class TwoPerCent : public testing::Test {
 protected:
  static constexpr size_t kRows = 128;
  static constexpr size_t kCols = 128;

  TwoPerCent() {
    std::mt19937_64 random(5);
    for (double& value : x) value = half(std::normal_distribution()(random));
  }

  static double half(double value) { return round_to(DType::bf16, value); }

  /// The formula may use x, and y, which is its layernorm.
  Example example(const std::string& formula) const {
    return {"input x: f32[m=128, n=128]; y = layernorm(x, 0, over=[n]); output " + formula,
            {x},
            {},
            DType::bf16};
  }

  /// Calls finish(row, results) for each row of y. Its steps round as in eager code.
  Values eager(double scale, const auto& finish) const {
    Values results;
    for (size_t row = 0; row < kRows; ++row) {
      const std::span own = std::span(x).subspan(row * kCols, kCols);
      Values y(own.begin(), own.end());
      const double mean = half(std::reduce(y.begin(), y.end()) / kCols);
      double squares = 0;
      for (double& value : y) {
        value = half(value - mean);
        squares += half(value * value);
      }
      const double factor = scale / std::sqrt(half(squares / kCols));
      for (double& value : y) value = half(value * factor);
      finish(y, results);
    }
    return results;
  }

  static auto each(const auto& function) {
    return [=](const Values& y, Values& results) {
      std::ranges::transform(y, std::back_inserter(results), function);
    };
  }

  void expect_told_apart(const std::string& formula, const auto& finish) const {
    const Example reference = example(formula);
    EXPECT_EQ(reference.judge({eager(1, finish)}, true).finding, std::nullopt) << formula;
    EXPECT_THAT(reference.judge({eager(1.02, finish)}, true).finding.value().message,
                testing::HasSubstr("rounding noise"))
        << formula;
  }

  Values x = Values(kRows * kCols);
};

TEST_F(TwoPerCent, ShowsThroughAConversionToIntegers) {
  // Many products that are rounded to a half lie on a boundary, and these kernels move all
  // outwards.
  expect_told_apart("convert(y * 25, to=i8, rounding=nearest)",
                    each([](double y) { return std::round(half(y * 25)); }));
  expect_told_apart("convert(y * 25, to=i8)",
                    each([](double y) { return std::trunc(half(y * 25)); }));
}

TEST_F(TwoPerCent, ShowsThroughARoundingThatIsScaledBack) {
  expect_told_apart("round(y * 25) / 25",
                    each([](double y) { return std::nearbyint(half(y * 25)) / 25; }));
}

TEST_F(TwoPerCent, ShowsBesideComparisonsThatAreInDoubt) {
  expect_told_apart("select(y > 0.5, y, y * 0.25)",
                    each([](double y) { return y > 0.5 ? y : y / 4; }));
}

TEST_F(TwoPerCent, ShowsThroughASort) {
  const auto largest = [](const Values& y, Values& results) {
    results.push_back(std::ranges::max(y));
  };
  expect_told_apart("topk(y, axis=n, k=1)", largest);
  expect_told_apart("gather(y, argtopk(y, axis=n, k=1), axis=n)", largest);
}

TEST_F(TwoPerCent, ShowsThroughARunningSum) {
  expect_told_apart("cumsum(abs(y), axis=n)", [](const Values& y, Values& results) {
    double sum = 0;
    for (const double value : y) results.push_back(sum += std::abs(value));
  });
}

TEST_F(TwoPerCent, ShowsInOneLossOrAFew) {
  for (const std::string rows : {"1, n=16384", "2, n=8192"}) {
    const std::string text =
        "input x: f32[m=" + rows +
        "]; c = x - reduce_mean(x, over=[n]); output reduce_mean(c * c, over=[n])";
    const Example loss(text, {x}, {}, DType::bf16);
    const auto verdict_on = [&](double scale, bool has_random_values) {
      Values losses = Example(text, {x}).truth();
      for (double& each : losses) each *= scale;
      return loss.judge({losses}, has_random_values).verdict;
    };
    EXPECT_EQ(verdict_on(1 + 0x1p-8, true), Verdict::pass) << rows;
    EXPECT_EQ(verdict_on(1.02, true), Verdict::fail) << rows;
    EXPECT_EQ(verdict_on(1.02, false), Verdict::pass) << rows;
  }
}

/// Right kernels whose errors do not cancel where those of the formula's own steps would.
class RegroupedRows : public testing::Test {
 protected:
  static constexpr size_t kRows = 64;

  /// Judges a kernel that gives a number for each row of normal data about `offset`.
  static std::optional<Finding> finding_on(const std::string& formula, size_t cols, float offset,
                                           const auto& kernel) {
    std::mt19937_64 random(3);
    std::vector<float> x(kRows * cols);
    for (float& value : x) value = std::normal_distribution<float>(offset)(random);
    Values result;
    for (size_t row = 0; row < kRows; ++row)
      result.push_back(kernel(std::span<const float>(x).subspan(row * cols, cols)));
    const Example example(fmt::format("input x: f32[rows={}, n={}]; {}", kRows, cols, formula),
                          {{x.begin(), x.end()}});
    return example.judge({result}, true).finding;
  }

  static float sum(std::span<const float> row, const auto& term) {
    float total = 0;
    for (const float value : row) total += term(value);
    return total;
  }
};

TEST_F(RegroupedRows, MaySumAnAddendThatIsTheSameAlongTheRowByItself) {
  const auto kernel = [](std::span<const float> row) {
    const float peak = std::ranges::max(row);
    return sum(row, [&](float x) { return x / (peak + 1); }) +
           sum(row, [&](float /*x*/) { return peak / (peak + 1); });
  };
  EXPECT_FALSE(
      finding_on("m = reduce_max(x, over=[n]); output reduce_sum((x + m) / (m + 1), over=[n])",
                 16384, 0, kernel));
}

TEST_F(RegroupedRows, MayCentreAValueInOneWayForEachUse) {
  const auto kernel = [](std::span<const float> row) {
    const float mean = sum(row, std::identity()) / 8;
    const float deviation =
        std::sqrt(sum(row, [&](float x) { return (x - mean) * (x - mean); }) / 8);
    return sum(row, [&](float x) { return std::pow(x / deviation - mean / deviation, 2.0F); });
  };
  EXPECT_FALSE(finding_on("y = layernorm(x, 0, over=[n]); output reduce_sum(y * y, over=[n])", 8,
                          4096, kernel));
}

TEST_F(RegroupedRows, MayKeepALogSumExp) {
  const auto kernel = [](std::span<const float> row) {
    const float peak = std::ranges::max(row);
    const float lse = peak + std::log(sum(row, [&](float x) { return std::exp(x - peak); }));
    return sum(row, [&](float x) { return std::exp(x - lse); });
  };
  EXPECT_FALSE(finding_on("output reduce_sum(softmax(x, over=[n]), over=[n])", 128, 4096, kernel));
}

TEST_F(RegroupedRows, MayWorkOutBothSidesOfADifferenceInTheirOwnWays) {
  const auto kernel = [](std::span<const float> row) {
    return 1 + sum(row, [](float x) { return (x / 10 + 1) - (x * 0.1F + 1); });
  };
  EXPECT_FALSE(
      finding_on("y = x / 10 + 1; output reduce_sum(y - y, over=[n]) + 1", 4096, 4096, kernel));
}

}  // namespace
}  // namespace assay
