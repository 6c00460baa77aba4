#include "app/tests/fixture.h"

namespace assay {
namespace {

using testing::HasSubstr;

class Mutate : public CommandLine {};

TEST_F(Mutate, KillsEveryKindOfFaultAndMoreThanTheUsualTest) {
  EXPECT_EQ(
      run("mutate binning.histogram_family_shared_bins_7i3c33_f32 "
          "reduction.row_sum_family_stream_7x3_f32 --cases 100 --max-elements 4096 --json @r.json"),
      ExitCode::held)
      << out << err;
  const Json score = json();
  EXPECT_EQ(score["mutants"], 60);
  EXPECT_EQ(score["survived"], 0);
  EXPECT_EQ(score["killed"].get<int>() + score["equivalent"].get<int>(), 60);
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
