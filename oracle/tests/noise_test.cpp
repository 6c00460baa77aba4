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

}  // namespace
}  // namespace assay
