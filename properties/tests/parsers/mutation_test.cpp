#include <gtest/gtest.h>

#include "properties/tests/parsers/harness.h"

namespace assay::fuzzing {
namespace {

void try_mutations(const Harness& harness, int count) {
  ASSERT_GE(harness.seeds.size(), 5);
  for (const std::string& seed : harness.seeds) ASSERT_NO_THROW(harness.read(seed)) << seed;
  int accepted = 0;
  for (int i = 0; i < count; ++i) {
    std::string input = mutated(harness.seeds[i % harness.seeds.size()], harness.seeds, i);
    if (i % 3 == 0) input = mutated(input, harness.seeds, count + i);
    ASSERT_NO_THROW(accepted += accepts(harness, input) ? 1 : 0) << input;
  }
  // Or else the mutations would test little.
  EXPECT_GT(accepted, count / 50);
  EXPECT_LT(accepted, count * 9 / 10);
}

TEST(MutatedInput, IsRefusedOrReadsBackAsAnArray) { try_mutations(npy_harness(), 10000); }
TEST(MutatedInput, IsRefusedOrReadsBackAsAProgram) { try_mutations(tensor_harness(), 3000); }
TEST(MutatedInput, IsRefusedOrDecodesAsPtx) { try_mutations(ptx_harness(), 10000); }
TEST(MutatedInput, IsRefusedOrEvaluatesAsAnExpression) {
  try_mutations(expression_harness(), 5000);
}
TEST(MutatedInput, IsRefusedOrReadsBackAsACase) { try_mutations(case_harness(), 3000); }

}  // namespace
}  // namespace assay::fuzzing
