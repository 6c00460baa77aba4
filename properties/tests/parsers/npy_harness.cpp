#include "core/base/error.h"
#include "core/base/npy.h"
#include "properties/tests/parsers/harness.h"

namespace assay::fuzzing {
namespace {

void read_array(std::string_view input) {
  const HostTensor tensor = decode_npy(input);
  require(tensor.bytes().size() < input.size(), "the array is larger than its file");
  require(strides_of(tensor.shape()).size() == tensor.shape().size(), "it has no strides");
  try {
    require(decode_npy(encode_npy(tensor)) == tensor, "it reads back as another array");
  } catch (const Error& error) {
    require(false, error.what());
  }
}

}  // namespace

Harness npy_harness() {
  using namespace std::string_literals;
  std::vector<std::string> seeds{encode_npy({DType::f32, {}, {1.5}}),
                                 encode_npy({DType::f64, {0, 40000, 50000}})};
  for (const DType dtype : all_dtypes()) seeds.push_back(encode_npy({dtype, {1, 3}, {0, 1, -7}}));
  const std::string header = R"({"shape":(2L,3L,2L),"fortran_order":True,"descr":">f2"})";
  seeds.push_back("\x93NUMPY\2\0"s + static_cast<char>(header.size()) + "\0\0\0"s + header +
                  "twelve halves, as text..");
  return {read_array, seeds};
}

}  // namespace assay::fuzzing
