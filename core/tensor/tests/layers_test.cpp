#include "core/tensor/rewrite.h"
#include "core/tensor/tests/support.h"

namespace assay::tensor {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

std::vector<std::string_view> after(const std::vector<LayerFactory>& layers,
                                    const std::string& statements) {
  return mnemonics_of(rewrite(program_of("input x: f32[a=2], n: i32[a=2];" + statements), layers));
}

TEST(MergeRepeats, MergesOnlyWhatIsTheSame) {
  EXPECT_THAT(after({merge_repeats}, "output exp(x + 1) * exp(x + 1)"),
              ElementsAre("constant", "add", "exp", "mul"));
  EXPECT_THAT(after({merge_repeats}, "output x / 0.0, x / -0.0"),
              ElementsAre("constant", "div", "constant", "div"));
  EXPECT_THAT(after({merge_repeats},
                    "s = scan(x) for 2 {; output sin(x) + sin(x); };"
                    "t = scan(x) for 2 {; output sin(x) + cos(x); }; output s, t"),
              ElementsAre("scan", "sin", "add", "scan", "sin", "cos", "add"));
}

TEST(SimplifyZeros, DropsWhatChangesNoBit) {
  for (const char* same : {"x + -0.0", "-0.0 + x", "x - 0", "n + 0", "n - 0",
                           "select(false, -x, x)", "x + broadcast(constant(f32, -0.0), to=[a=2])",
                           "scatter_add(n, n, constant(i32[a=2], 0), axis=a)"}) {
    EXPECT_THAT(after({simplify_zeros}, std::string("output ") + same), IsEmpty()) << same;
  }
  for (const char* known : {"n * 0", "pow(x, 0)", "gather(constant(f32[b=9], 0), n, axis=b)",
                            "dot_general(n, constant(i32[a=2], 0), contract=[a])"}) {
    EXPECT_THAT(after({simplify_zeros}, std::string("output ") + known), ElementsAre("constant"))
        << known;
  }
  EXPECT_THAT(after({simplify_zeros}, "output -0.0 - x, 0 - n"), ElementsAre("neg", "neg"));
}

TEST(SimplifyZeros, KeepsWhatIeeeTellsApart) {
  for (const char* kept : {"x + 0", "x - -0.0", "0 - x", "x * 0", "0 / x", "0 / n",
                           "dot_general(x, constant(f32[a=2], 0), contract=[a])"}) {
    EXPECT_EQ(after({simplify_zeros}, std::string("output ") + kept).size(), 2) << kept;
  }
}

TEST(UnrollScans, ReplacesShortScansAndTheirProjections) {
  const auto scan = [](int length) {
    return fmt::format("a, b = scan(p=x, q=-x) for {} {{; output q, sin(p); }}; output b, a",
                       length);
  };
  EXPECT_THAT(after({unroll_scans}, scan(0)), ElementsAre("neg"));
  EXPECT_TRUE(rewrite(program_of("input x: f32;" + scan(3)), {unroll_scans}) ==
              program_of("input x: f32; q = -x; a = sin(x); b = sin(q); output sin(a), b"));
  EXPECT_THAT(after({unroll_scans}, scan(1000)), ElementsAre("neg", "scan", "sin", "projection"));
}

TEST(Layers, StackSoThatEachSeesWhatThoseAboveMade) {
  const std::string twice = "s = scan(x) for 1 {; output sin(x); }; output s, sin(x)";
  EXPECT_THAT(after({unroll_scans, merge_repeats}, twice), ElementsAre("sin"));
  EXPECT_THAT(after({merge_repeats, unroll_scans}, twice), ElementsAre("sin", "sin"));
}

}  // namespace
}  // namespace assay::tensor
