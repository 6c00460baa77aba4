#include "assay/conforms.h"

#include <gtest/gtest-spi.h>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include <algorithm>
#include <numeric>
#include <set>
#include <thread>

#include "core/base/scalar.h"
#include "core/base/tests/support.h"

namespace assay {
namespace {

using testing::HasSubstr;

const ConformsOptions kQuickly{.cases = 200, .max_elements = 2048};

void plain_relu(float* dst, const float* src, int n) {
  for (int i = 0; i < n; ++i) dst[i] = src[i] > 0 ? src[i] : 0;
}

void relu_in_fours(float* dst, const float* src, int n) { plain_relu(dst, src, n / 4 * 4); }

TEST(Conforms, PassesARightFunctionAndSaysHowManyCasesRan) {
  const Conformance result = conforms("relu", plain_relu, kQuickly);
  EXPECT_TRUE(result);
  EXPECT_THAT(result.message, HasSubstr("200 cases passed"));
}

TEST(Conforms, HasGoogleTestPrintTheShrunkCase) {
  EXPECT_NONFATAL_FAILURE(EXPECT_TRUE(conforms("relu", relu_in_fours, kQuickly)),
                          "unwritten_output in relu");
  EXPECT_THAT(conforms("relu", relu_in_fours, kQuickly).message, HasSubstr("\n  n=1\n"));
}

TEST(Conforms, FindsEachKindOfFault) {
  const auto fault_of = [](const auto& extra) {
    return conforms(
               "relu",
               [&](float* dst, const float* src, int n) {
                 plain_relu(dst, src, n);
                 extra(dst, const_cast<float*>(src), n);
               },
               kQuickly)
        .message;
  };
  EXPECT_THAT(fault_of([](float* dst, float*, int) { dst[0] = std::min(dst[0], 6.0F); }),
              testing::StartsWith("mismatch"));
  EXPECT_THAT(fault_of([](float* dst, float*, int n) { dst[n] = 0; }),
              testing::StartsWith("out_of_bounds"));
  EXPECT_THAT(fault_of([](float*, float* src, int) { src[0] = 1; }),
              testing::StartsWith("input_modified"));
  EXPECT_THAT(fault_of([](float*, float*, int n) { static_cast<void>(std::string("ab").at(n)); }),
              testing::StartsWith("crash in relu\n  it threw: "));
}

TEST(Conforms, MatchesParametersByKindInAnyInterleaving) {
  const auto axpy = [](size_t n, double alpha, const float* x, const float* y, float* dst) {
    for (size_t i = 0; i < n; ++i) dst[i] = static_cast<float>(alpha) * x[i] + y[i];
  };
  EXPECT_TRUE(conforms("axpy", axpy, kQuickly));
  EXPECT_TRUE(conforms(
                  "axpy",
                  [&](float* dst, const float* x, const float* y, int n, float alpha) {
                    axpy(n, alpha, y, x, dst);
                  },
                  kQuickly)
                  .has_fault);
}

TEST(Conforms, LeavesOutASizeThatHasADefault) {
  const auto matmul = [](float* dst, const float* lhs, const float* rhs, int m, int n, int k) {
    for (int i = 0; i < m * n; ++i) {
      dst[i] = 0;
      for (int p = 0; p < k; ++p) dst[i] += lhs[i / n * k + p] * rhs[p * n + i % n];
    }
  };
  EXPECT_TRUE(conforms("matmul", matmul, {.cases = 60, .max_elements = 512}));
}

TEST(Conforms, KeepsToTheLimitsGivenAndToTheParametersTypes) {
  std::set<int> lengths;
  std::set<std::thread::id> threads;
  const auto watched = [&](float* dst, const float* src, uint8_t n) {
    lengths.insert(n);
    threads.insert(std::this_thread::get_id());
    EXPECT_EQ(std::bit_cast<uintptr_t>(dst) % 16 + std::bit_cast<uintptr_t>(src) % 16, 0);
    EXPECT_TRUE(std::all_of(src, src + n, [](float x) { return std::abs(x) <= 1e6; }));
    relu_in_fours(dst, src, n);
  };
  EXPECT_TRUE(conforms(
      "relu", watched,
      {.sizes = {{"n", {.min = 6, .multiple_of = 4}}}, .values = "finite", .alignment = 16}));
  EXPECT_EQ(*lengths.begin(), 8);
  EXPECT_EQ(*lengths.rbegin(), 252);
  EXPECT_THAT(threads, testing::ElementsAre(std::this_thread::get_id()));
}

TEST(Conforms, TakesHalvesAsAnyTypeOfTwoBytes) {
  const auto add = [](uint16_t* dst, const uint16_t* a, const uint16_t* b, int n) {
    for (int i = 0; i < n; ++i) {
      const double sum =
          Scalar{DType::bf16, a[i]}.to_double() + Scalar{DType::bf16, b[i]}.to_double();
      dst[i] = static_cast<uint16_t>(Scalar::from_double(DType::bf16, sum).bits);
    }
  };
  EXPECT_TRUE(conforms("add", add, {.cases = 200, .max_elements = 2048, .dtype = "bf16"}));
  EXPECT_TRUE(conforms("add", add, {.cases = 200, .max_elements = 2048, .dtype = "f16"}).has_fault);
}

TEST(Conforms, TakesAProgramAsItsSpecification) {
  const char* text =
      "program both\nsize n = 8\ninput x: f32[n], gain: f32\noutput x * gain, abs(x)";
  const auto both = [](const float* x, float gain, int n, float* scaled, float* magnitude) {
    for (int i = 0; i < n; ++i) scaled[i] = x[i] * gain;
    for (int i = 0; i < n; ++i) magnitude[i] = std::abs(x[i]);
  };
  EXPECT_TRUE(conforms(text, both, kQuickly));
  EXPECT_TRUE(
      conforms(
          text,
          [&](const float* x, float gain, int n, float* a, float* b) { both(x, gain, n, b, a); },
          kQuickly)
          .has_fault);
}

TEST(Conforms, DoesNotHoldIfNothingWasDecided) {
  const char* vacuous =
      "program lost\nsize n = 8\ninput x: f32[n]\noutput sin(exp(max(min(x, 2), 1)) * 1e30)";
  const Conformance result =
      conforms(vacuous, [](float* dst, const float*, int n) { std::fill_n(dst, n, 0); },
               {.cases = 20, .max_elements = 64, .values = "finite"});
  EXPECT_FALSE(result);
  EXPECT_FALSE(result.has_fault) << result;
}

TEST(Conforms, LeavesOutAScalarThatHasOneValue) {
  const auto twice = [](float* dst, const float* src, int n) {
    for (int i = 0; i < n; ++i) dst[i] = 2 * src[i];
  };
  EXPECT_TRUE(conforms("scale", twice, {.cases = 50, .scalars = {{"alpha", {2, 2}}}}));
  EXPECT_TRUE(conforms("scale", twice, {.cases = 50, .scalars = {{"alpha", {3, 3}}}}).has_fault);
}

TEST(Conforms, HoldsASumToTheDepthThatItClaims) {
  const auto serial = [](float* dst, const float* src, int rows, int cols) {
    for (int row = 0; row < rows; ++row, src += cols)
      dst[row] = std::accumulate(src, src + cols, 0.0F);
  };
  const auto claiming = [&](const std::function<int64_t(const Sizes&)>& depth) {
    return conforms("row_sum", serial, {.cases = 200, .max_elements = 8192, .sum_depth = depth});
  };
  EXPECT_TRUE(claiming([](const Sizes& sizes) { return sizes.at("cols"); }));
  EXPECT_TRUE(claiming([](const Sizes& sizes) {
                return std::bit_width<uint64_t>(sizes.at("cols"));
              }).has_fault);
}

#ifdef __x86_64__
TEST(Conforms, KeepsItsSubnormalsWhenTheCallerFlushesThem) {
  constexpr unsigned kFlushingBits = 0x8040;
  const auto add = [](float* dst, const float* lhs, const float* rhs, int n) {
    for (int i = 0; i < n; ++i) dst[i] = lhs[i] + rhs[i];
  };
  const unsigned before = _mm_getcsr();
  _mm_setcsr(before | kFlushingBits);
  EXPECT_TRUE(conforms("add", add, kQuickly).has_fault);
  EXPECT_TRUE(conforms("add", add, {.cases = 200, .max_elements = 2048, .accuracy = "fast"}));
  EXPECT_EQ(_mm_getcsr() & kFlushingBits, kFlushingBits);
  _mm_setcsr(before);
}
#endif

// A misuse must not read as a caught fault under EXPECT_FALSE.
TEST(Conforms, ThrowsForAFunctionOrAnOptionThatDoesNotFit) {
  const auto checking = [](const char* op, const ConformsOptions& options) {
    return [=] { return conforms(op, plain_relu, options); };
  };
  EXPECT_THAT(checking("rleu", {}), throws<InputError>("did you mean 'relu'?"));
  EXPECT_THAT(checking("add", {}),
              throws<InputError>("has 1 const pointer, but add needs 2: (lhs, rhs)"));
  EXPECT_THAT(checking("softmax", {}),
              throws<InputError>("has 1 integer, but softmax needs 2: (rows, cols)"));
  EXPECT_THAT(checking("relu", {.dtype = "f16"}), throws<InputError>("dst holds f16"));
  EXPECT_THAT(checking("relu", {.sizes = {{"cols", {}}}}), throws<InputError>("there are n"));
  EXPECT_THAT(checking("relu", {.sizes = {{"n", {5, 7, 4}}}}), throws<InputError>("no value of n"));
  EXPECT_THAT(checking("relu", {.values = "finit"}), throws<InputError>("did you mean 'finite'?"));
  EXPECT_THAT(checking("relu", {.alignment = 3}), throws<InputError>("power of two"));
  EXPECT_THAT(checking("relu", {.cases = 0}), throws<InputError>("at least 1"));
}

}  // namespace
}  // namespace assay
