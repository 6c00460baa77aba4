#include <atomic>

#include "core/base/op.h"
#include "core/base/tests/support.h"
#include "core/base/util/files.h"
#include "core/base/util/memo.h"
#include "core/base/util/parallel.h"
#include "core/base/util/text.h"

namespace assay {
namespace {

TEST(Scalar, EveryHalfSurvivesDoubleAndMidpointsGoToEven) {
  for (const DType dtype : {DType::f16, DType::bf16}) {
    const uint64_t infinity = Scalar::from_double(dtype, kInf).bits;
    for (uint64_t bits = 0; bits + 1 < infinity; ++bits) {
      const double low = Scalar{dtype, bits}.to_double();
      const double middle = (low + Scalar{dtype, bits + 1}.to_double()) / 2;
      ASSERT_EQ(Scalar::from_double(dtype, -low).bits, bits | 0x8000);
      ASSERT_EQ(Scalar::from_double(dtype, middle).bits, bits + bits % 2);
      ASSERT_EQ(Scalar::from_double(dtype, std::nextafter(middle, 0)).bits, bits);
      ASSERT_EQ(Scalar::from_double(dtype, std::nextafter(middle, kInf)).bits, bits + 1);
    }
  }
}

TEST(Scalar, HalvesHaveTheirIeeeValues) {
  EXPECT_EQ(Scalar::from_double(DType::f16, 1).bits, 0x3c00);
  EXPECT_EQ(Scalar::from_double(DType::bf16, -2).bits, 0xc000);
  EXPECT_EQ(round_to(DType::f16, 65519.9), 65504);
  EXPECT_EQ(round_to(DType::f16, 65520), kInf);
  EXPECT_TRUE(std::isnan(round_to(DType::bf16, kNaN)));
}

TEST(Scalar, FloatToIntegerTruncatesAndSaturates) {
  EXPECT_EQ(Scalar::from_double(DType::i32, -2.9).to_integer(), -2);
  EXPECT_EQ(Scalar::from_double(DType::i32, 3e9).to_integer(), INT32_MAX);
  EXPECT_EQ(Scalar::from_double(DType::i64, -kInf).to_integer(), INT64_MIN);
  EXPECT_EQ(Scalar::from_double(DType::i64, kNaN).to_integer(), 0);
}

TEST(Scalar, WideIntegersRoundOnce) {
  const int64_t just_over_a_midpoint = (int64_t{1} << 60) + (int64_t{1} << 36) + 1;
  EXPECT_EQ(Scalar::from_integer(DType::f32, just_over_a_midpoint).to_double(), 0x1.000002p60);
}

TEST(Op, RefusesBadSizesAndScalars) {
  const OpSignature& op = op_named("histogram");
  EXPECT_THAT([&] { op.check(Sizes{{"bins", 0}, {"count", 1}}); },
              throws<InputError>("bins must be at least 1"));
  EXPECT_THAT([&] { op.check(Sizes{{"bins", 1}, {"count", 1L << 31}}); },
              throws<InputError>("at most 2147483647"));
  EXPECT_THAT([&] { op.check(Sizes{{"bins", 1}}); }, throws<InputError>("needs a value for count"));
  EXPECT_THAT([&] { op.check(Scalars{{"lo", 0}, {"width", 0}}); }, throws<InputError>("above 0"));
  EXPECT_THAT([&] { op.check(Scalars{{"lo", NAN}, {"width", 1}}); }, throws<InputError>("finite"));
  EXPECT_THAT([] { element_count({1L << 40, 1L << 40}); }, throws<InputError>("too many elements"));
}

TEST(Files, WritingCreatesFoldersAndErrorsNameTheFile) {
  const ScratchFolder folder;
  write_file(folder / "a/b/c", "first");
  write_file(folder / "a/b/c", "second");
  EXPECT_EQ(read_file(folder / "a/b/c"), "second");
  EXPECT_THAT([&] { read_file(folder / "absent"); }, throws<InputError>("absent: No such file"));
  EXPECT_THAT([&] { read_file(folder / "a"); }, throws<InputError>("directory"));
  EXPECT_THAT([&] { write_file(folder / "a/b/c/d", ""); }, throws<InputError>("cannot write"));
  EXPECT_EQ(read_file(folder / "a/b/c"), "second");
}

TEST(Files, TextLosesItsMarkAndEndsEachLineInOneWay) {
  const ScratchFolder folder;
  const std::string file = folder / "é à.txt";
  write_file(file, "\xef\xbb\xbfone\r\ntwo\rthree\n\r\r\n\xef\xbb\xbf\r");
  EXPECT_EQ(read_text(file, 1), "one\ntwo\nthree\n\n\n\xef\xbb\xbf\n");
  for (const char* utf16 : {"\xff\xfeo\0k\0", "\xfe\xff\0o\0k"}) {
    write_file(file, std::string_view(utf16, 6));
    EXPECT_THAT([&] { read_text(file, 1); },
                throws<InputError>("é à.txt: it has NUL bytes, as UTF-16 does"));
  }
}

TEST(Files, AreReadUpToTheirLimitEvenWithNoEnd) {
  const ScratchFolder folder;
  const std::string file = folder / "large";
  write_file(file, std::string(1 << 20, 'x'));
  EXPECT_EQ(read_text(file, 1).size(), 1 << 20);
  std::filesystem::resize_file(file, (1 << 20) + 1);
  EXPECT_THAT([&] { read_text(file, 1); }, throws<InputError>("over the limit of 1 MiB"));
  EXPECT_THAT([] { read_file("/dev/zero", 2); }, throws<InputError>("over the limit of 2 MiB"));
}

TEST(Text, ANameIsDemangled) {
  EXPECT_EQ(demangled("_Z1kPKfS0_S0_"), "k(float const*, float const*, float const*)");
}

TEST(Memo, MakesEachValueOnceAndForgetsTheOldest) {
  Memo<int, int> memo(2);
  std::atomic<int> made = 0;
  const auto get = [&](int key) { return memo.get(key, [&] { return ++made; }); };
  with_threads(4, [&] { parallel_ranges(64, 1, [&](int64_t, int64_t) { EXPECT_EQ(get(7), 1); }); });
  EXPECT_EQ(get(8), 2);
  EXPECT_EQ(get(9), 3);
  EXPECT_EQ(get(8), 2);
  EXPECT_EQ(get(7), 4);
}

}  // namespace
}  // namespace assay
