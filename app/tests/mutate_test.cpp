#include "app/tests/fixture.h"

namespace assay {
namespace {

using testing::HasSubstr;

class Mutate : public CommandLine {};

// All the mutants, since which of them a seed picks depends on the order in which the C++ compiler
// evaluates a kernel's operands.
TEST_F(Mutate, KillsEveryKindOfFaultAndMoreThanTheUsualTest) {
  const std::string row_sum =
      "mutate reduction.row_sum_family_stream_7x3_f32 --cases 100 --max-elements 4096 --json "
      "@r.json ";
  EXPECT_EQ(run(row_sum), ExitCode::held) << out << err;
  run(row_sum + "binning.histogram_family_shared_bins_7i3c33_f32 --mutants 1000");
  const Json score = json();
  EXPECT_EQ(score["mutants"], 172);
  EXPECT_EQ(score["killed"].get<int>() + score["equivalent"].get<int>(), 170);
  EXPECT_THAT(out, testing::ContainsRegex(
                       "survived:\n  binning[^\n]*fold's end \\+1\n  binning[^\n]*lt made le\n\n"));
  EXPECT_GT(score["killed_by_usual_test"], 0);
  EXPECT_LT(score["killed_by_usual_test"], score["killed"]);
  for (const char* kind :
       {"comparison changed", "constant changed", "guard dropped", "barrier dropped",
        "index off by one", "operator swapped", "atomic made plain", "accumulator narrowed",
        "division made a reciprocal"})
    EXPECT_THAT(out, HasSubstr(kind));
}

TEST_F(Mutate, WeakChecksLeaveSurvivorsThatAreNotExcused) {
  EXPECT_EQ(run("mutate elementwise.add_family_tiled_96v4_f32 --set n=384 --cases 1 --mutants 100 "
                "--json @r.json"),
            ExitCode::finding);
  EXPECT_GT(json()["survived"], 5);
  EXPECT_EQ(json()["survivors"].size(), json()["survived"]);
  EXPECT_THAT(out.substr(out.find("survived:")), HasSubstr("mask on dst made true"));
}

TEST_F(Mutate, RefusesWhatIsNotInTheCatalog) {
  write_file(folder / "p.tensor", "program p\ninput x: f32[n=4]\noutput x + x\n");
  EXPECT_EQ(run("mutate @p.tensor"), ExitCode::bad_input);
  EXPECT_THAT(err, HasSubstr("cannot be mutated"));
}

}  // namespace
}  // namespace assay
