#include "core/base/buffer.h"
#include "core/base/tests/support.h"

namespace assay {
namespace {

TEST(DTypes, EachRowIsFoundByItsName) {
  for (const DType dtype : all_dtypes()) EXPECT_EQ(parse_dtype(name_of(dtype)), dtype);
  EXPECT_EQ(name_of(DType::e5m2), "e5m2");
  EXPECT_THROW(format_of(DType::u8), std::logic_error);
}

// The figures are from table 1 of Micikevicius et al., "FP8 Formats for Deep Learning" (2022).
TEST(DTypes, Fp8HasItsPublishedValues) {
  const auto value = [](DType dtype, uint64_t bits) { return Scalar{dtype, bits}.to_double(); };
  EXPECT_EQ(value(DType::e4m3, 0x7e), 448);
  EXPECT_EQ(value(DType::e4m3, 0x08), 0x1p-6);
  EXPECT_EQ(value(DType::e4m3, 0x81), -0x1p-9);
  EXPECT_TRUE(std::isnan(value(DType::e4m3, 0x7f)));
  EXPECT_EQ(value(DType::e5m2, 0x7b), 57344);
  EXPECT_EQ(value(DType::e5m2, 0x04), 0x1p-14);
  EXPECT_EQ(value(DType::e5m2, 0x01), 0x1p-16);
  EXPECT_EQ(value(DType::e5m2, 0xfc), -kInf);
  EXPECT_EQ(round_to(DType::e4m3, 1e6), 448);
  EXPECT_EQ(round_to(DType::e5m2, 1e6), kInf);
}

TEST(DTypes, EveryFp8SurvivesDoubleAndMidpointsGoToEven) {
  for (const DType dtype : {DType::e4m3, DType::e5m2}) {
    const uint64_t largest = Scalar::from_double(dtype, format_of(dtype).largest()).bits;
    for (uint64_t bits = 0; bits < largest; ++bits) {
      const double low = Scalar{dtype, bits}.to_double();
      const double middle = (low + Scalar{dtype, bits + 1}.to_double()) / 2;
      ASSERT_EQ(Scalar::from_double(dtype, -low).bits, bits | 0x80);
      ASSERT_EQ(Scalar::from_double(dtype, middle).bits, bits + bits % 2);
      ASSERT_EQ(Scalar::from_double(dtype, std::nextafter(middle, kInf)).bits, bits + 1);
    }
  }
}

TEST(DTypes, NarrowIntegersSaturateFromFloatsAndWrapFromIntegers) {
  EXPECT_EQ(round_to(DType::i8, -1000), -128);
  EXPECT_EQ(round_to(DType::u8, -1), 0);
  EXPECT_EQ(round_to(DType::i16, 1e9), 32767);
  EXPECT_EQ(round_to(DType::u32, 1e12), UINT32_MAX);
  EXPECT_EQ(Scalar::from_integer(DType::i8, 200).to_integer(), -56);
  EXPECT_EQ(Scalar::from_integer(DType::u32, -1).to_integer(), UINT32_MAX);
}

TEST(DTypes, OneHoldsAnotherOnlyIfItHasAllItsValues) {
  EXPECT_TRUE(is_subset(DType::i8, DType::bf16));
  EXPECT_TRUE(is_subset(DType::e5m2, DType::f16));
  EXPECT_TRUE(is_subset(DType::u32, DType::i64));
  EXPECT_FALSE(is_subset(DType::u32, DType::i32));
  EXPECT_FALSE(is_subset(DType::i8, DType::u8));
  EXPECT_FALSE(is_subset(DType::i16, DType::f16));
  EXPECT_FALSE(is_subset(DType::e4m3, DType::e5m2));
}

TEST(BufferDesc, StridesPlaceEachElement) {
  const BufferDesc by_columns{"a", DType::i16, {2, 3}, BufferRole::input, 0, {1, 4}};
  EXPECT_EQ(by_columns.storage_bytes() / 2, 12);
  EXPECT_EQ(by_columns.position_of(9), (Shape{1, 2}));
  EXPECT_FALSE(by_columns.is_padding(5));
  EXPECT_TRUE(by_columns.is_padding(6));
  EXPECT_FALSE(by_columns.overlaps_itself());

  Shape places(6);
  by_columns.for_each_run(Window::whole({2, 3}),
                          [&](int64_t stored, int64_t dense, int64_t length) {
                            for (int64_t i = 0; i < length; ++i) places[dense + i] = stored + i;
                          });
  EXPECT_EQ(places, (Shape{0, 4, 8, 1, 5, 9}));
  EXPECT_TRUE(
      (BufferDesc{"a", DType::i16, {2, 3}, BufferRole::input, 0, {2, 1}}.overlaps_itself()));
}

}  // namespace
}  // namespace assay
