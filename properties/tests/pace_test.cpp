#include "properties/check/pace.h"

#include <gtest/gtest.h>

#include "properties/cases/case_source.h"
#include "properties/subjects/catalog/catalog_subject.h"

namespace assay {
namespace {

std::vector<int64_t> paced_batches(double compile_seconds) {
  Pace pace;
  std::vector<int64_t> batches;
  for (int turn = 0; turn < 1000; ++turn) {
    batches.push_back(pace.next_batch());
    const double compiling = batches.back() < kBatchesInCycle ? compile_seconds : 0;
    pace.record(batches.back(), compiling + 0.05, compiling + 1);
  }
  return batches;
}

TEST(Pace, GivesCompilingAQuarterOfTheTimeAndRepeatsNoBatch) {
  const std::vector<int64_t> batches = paced_batches(10);
  const auto compiles = static_cast<double>(
      std::ranges::count_if(batches, [](int64_t batch) { return batch < kBatchesInCycle; }));
  EXPECT_NEAR(10 * compiles / (10 * compiles + 1000), 0.25, 0.01);
  EXPECT_EQ(std::set(batches.begin(), batches.end()).size(), batches.size());
}

TEST(Pace, KeepsTheOrderWhereCompilingIsCheap) { EXPECT_EQ(paced_batches(0.1).back(), 999); }

TEST(Pace, ABatchACycleOnHasTheSameKnobsAndOtherData) {
  const auto sweep = find_catalog_subject("normalization.softmax_family_stream_any_f32");
  const Case first = generate_case(*sweep, {}, 45).value();
  const Case again = generate_case(*sweep, {}, 45 + kBatchesInCycle * kCasesPerBatch).value();
  EXPECT_EQ(again.knobs, first.knobs);
  EXPECT_NE(again.inputs, first.inputs);
}

}  // namespace
}  // namespace assay
