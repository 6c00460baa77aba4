#include <assay/conforms.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

namespace {

template <bool IsShifted>
void softmax(float* dst, const float* src, int rows, int cols) {
  for (int row = 0; row < rows; ++row, src += cols, dst += cols) {
    const float shift = IsShifted ? *std::max_element(src, src + cols) : 0;
    float total = 0;
    for (int c = 0; c < cols; ++c) total += dst[c] = std::exp(src[c] - shift);
    for (int c = 0; c < cols; ++c) dst[c] /= total;
  }
}

TEST(Softmax, Conforms) { EXPECT_TRUE(assay::conforms("softmax", softmax<true>)); }

// Take away has_fault to see the shrunk case.
TEST(Softmax, NeedsItsShift) {
  EXPECT_TRUE(assay::conforms("softmax", softmax<false>, {.values = "finite"}).has_fault);
}

}  // namespace
