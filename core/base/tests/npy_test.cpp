#include "core/base/npy.h"

#include <fmt/ranges.h>

#include <unistd.h>

#include "core/base/tests/support.h"
#include "core/base/util/files.h"

namespace assay {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;

std::string npy(const std::string& header, const std::string& data, char version = 1) {
  std::string length(version == 1 ? 2 : 4, '\0');
  length[0] = static_cast<char>(header.size() + 1);
  return "\x93NUMPY"s + version + '\0' + length + header + "\n" + data;
}

std::string header(const std::string& descr, const std::string& shape, bool fortran = false) {
  return fmt::format("{{'descr': {}, 'fortran_order': {}, 'shape': {}, }}", descr,
                     fortran ? "True" : "False", shape);
}

TEST(Npy, ReadsEveryVersionInEitherByteOrder) {
  for (const char version : {'\1', '\2', '\3'}) {
    EXPECT_THAT(decode_npy(npy(header("'<f4'", "(1,)"), "\0\0\xc0\x3f"s, version)).values(),
                ElementsAre(1.5));
    EXPECT_THAT(decode_npy(npy(header("'>f8'", "(1,)"), "\xc0\x04\0\0\0\0\0\0"s, version)).values(),
                ElementsAre(-2.5));
    EXPECT_THAT(decode_npy(npy(header("'>f2'", "()"), "\x3c\0"s, version)).values(),
                ElementsAre(1));
  }
}

TEST(Npy, ReordersFortranArrays) {
  std::string data;
  for (char i = 0; i < 12; ++i) data += i + "\0\0\0"s;
  const HostTensor tensor = decode_npy(npy(header("'<i4'", "(2, 3, 2)", true), data));
  EXPECT_THAT(tensor.shape(), ElementsAre(2, 3, 2));
  EXPECT_THAT(tensor.values(), ElementsAre(0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11));
}

TEST(Npy, RoundTripsAndWidensBf16) {
  for (const DType dtype :
       {DType::i1, DType::i32, DType::i64, DType::f16, DType::f32, DType::f64}) {
    const HostTensor tensor(dtype, {1, 3}, {0, 1, -7});
    EXPECT_EQ(decode_npy(encode_npy(tensor)), tensor);
  }
  EXPECT_EQ(decode_npy(encode_npy({DType::f32, {0, 4}})), HostTensor(DType::f32, {0, 4}));
  EXPECT_EQ(decode_npy(encode_npy({DType::bf16, {1}, {1.5}})), HostTensor(DType::f32, {1}, {1.5}));
}

TEST(Npy, NamesWhatIsWrong) {
  const std::vector<std::pair<std::string, std::string>> files{
      {"", "empty"},
      {"PK\3\4", ".npz"},
      {"1,2,3\n", "does not start like"},
      {npy(header("'<f4'", "(1,)"), "1234", 4), "version is 4.0"},
      {npy(header("'<f4'", "(2,)"), "1234"), "cut short"},
      {npy(header("'<f4'", "(1,)"), "12345"), "other bytes follow"},
      {npy(header("'<f4'", "(1000000000000,)"), ""), "cut short"},
      {npy(header("'<f4'", "(4611686018427387904, 4)"), ""), "too many elements"},
      {npy(header("'<f4'", "(0, 4611686018427387904, 4)"), ""), "too many elements"},
      {npy(header("'<f4'", fmt::format("({})", fmt::join(Shape(65, 1), ","))), "1234"),
       "65 axes are over the limit of 64"},
      {"\x93NUMPY\2\0\0\0\1\0"s, "65536 bytes is over the limit of 65535"},
      {npy(header("'<>f4'", "(1,)"), "1234"), "<>f4"},
      {npy(header("'<f4'", "(-1,)"), ""), "negative"},
      {npy(header("'<c8'", "(1,)"), "12345678"), "<c8"},
      {npy(header("'|O'", "(1,)"), ""), "pickled"},
      {npy(header("[('a', '<f4')]", "(1,)"), "1234"), "structured"},
      {npy("{'descr': '<f4', 'shape': (1,)}", "1234"), "no 'fortran_order'"},
      {npy("{'descr' '<f4'}", ""), "expected ':'"}};
  for (const auto& file : files) {
    EXPECT_THAT([&] { decode_npy(file.first); }, throws<InputError>(file.second));
  }
}

TEST(Npy, ReadsNoMoreThanTheHeaderAsksFor) {
  EXPECT_THAT([] { read_npy("/dev/zero"); }, throws<InputError>("does not start like"));
  const ScratchFolder folder;
  write_file(folder / "X.NPY", npy(header("'<f4'", "(1000000000000,)"), ""));
  EXPECT_THAT([&] { read_npy(folder / "X.NPY"); },
              throws<InputError>("needs 4000000000000 bytes and 0 remain"));
  EXPECT_THAT([&] { read_npy(folder / "."); }, throws<InputError>("directory"));
  EXPECT_THAT([&] { read_npy(folder / "absent"); }, throws<InputError>("No such file"));
}

TEST(Npy, ReadsAPipe) {
  const auto through_pipe = [](const std::string& contents) {
    std::array<int, 2> ends{};
    EXPECT_EQ(pipe(ends.data()), 0);
    EXPECT_EQ(write(ends[1], contents.data(), contents.size()), contents.size());
    close(ends[1]);
    const std::shared_ptr<void> closer(nullptr, [&](void*) { close(ends[0]); });
    return read_npy(fmt::format("/proc/self/fd/{}", ends[0]));
  };
  EXPECT_THAT(through_pipe(encode_npy({DType::f32, {2}, {1, 2}})).values(), ElementsAre(1, 2));
  EXPECT_THAT([&] { through_pipe(npy(header("'<f4'", "(1000000000000,)"), "12")); },
              throws<InputError>("and 2 remain"));
}

}  // namespace
}  // namespace assay
