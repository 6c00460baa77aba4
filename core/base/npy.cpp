#include "core/base/npy.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "core/base/error.h"
#include "core/base/files.h"
#include "core/base/integer.h"
#include "core/base/npy_header.h"

namespace assay {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

struct TypeCode {
  std::string_view code;
  DType dtype;
};
constexpr std::array<TypeCode, 6> kTypeCodes{{{"b1", DType::i1},
                                              {"i4", DType::i32},
                                              {"i8", DType::i64},
                                              {"f2", DType::f16},
                                              {"f4", DType::f32},
                                              {"f8", DType::f64}}};

DType dtype_of(std::string_view descr) {
  const std::string_view code =
      descr.substr(std::min(descr.find_first_not_of("<>|="), descr.size()));
  const auto* known = std::ranges::find(kTypeCodes, code, &TypeCode::code);
  if (known != kTypeCodes.end()) return known->dtype;
  if (code == "O") throw InputError("it holds pickled Python objects, not numbers");
  throw InputError(
      "its dtype {:?} is not one of float16, float32, float64, int32, int64 and bool; "
      "convert it with astype('float32')",
      descr);
}

std::string_view take(std::string_view& rest, size_t count, std::string_view what) {
  if (rest.size() < count) {
    throw InputError("it is cut short: {} needs {} bytes and {} remain", what, count, rest.size());
  }
  const std::string_view taken = rest.substr(0, count);
  rest.remove_prefix(count);
  return taken;
}

NpyHeader take_header(std::string_view& rest) {
  if (rest.empty()) throw InputError("it is empty");
  if (rest.starts_with("PK")) throw InputError("it is a zip archive (.npz); save one array of it");
  if (!rest.starts_with(kMagic)) throw InputError("it does not start like a .npy file");
  rest.remove_prefix(kMagic.size());
  const std::string_view version = take(rest, 2, "the version");
  const int major = static_cast<unsigned char>(version[0]);
  const int minor = static_cast<unsigned char>(version[1]);
  if (major < 1 || major > 3 || minor != 0) {
    throw InputError("its format version is {}.{}; 1.0, 2.0 and 3.0 are known", major, minor);
  }
  const std::string_view field = take(rest, major == 1 ? 2 : 4, "the header's length");
  uint32_t length = 0;
  std::memcpy(&length, field.data(), field.size());
  return parse_npy_header(take(rest, length, "the header"));
}

void swap_bytes(HostTensor& tensor) {
  const int64_t width = size_of(tensor.dtype());
  for (auto element = tensor.bytes().begin(); element != tensor.bytes().end(); element += width) {
    std::reverse(element, element + width);
  }
}

HostTensor to_row_major(const HostTensor& stored) {
  const Shape& shape = stored.shape();
  HostTensor result(stored.dtype(), shape);
  for (int64_t index = 0, count = result.size(); index < count; ++index) {
    // Peeling row-major coordinates from the last axis yields them most significant first.
    int64_t source = 0;
    int64_t rest = index;
    for (size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) {
      source = source * shape[axis] + rest % shape[axis];
    }
    result.put(index, stored.at(source));
  }
  return result;
}

}  // namespace

HostTensor decode_npy(std::string_view contents) {
  const NpyHeader header = take_header(contents);
  const DType dtype = dtype_of(header.descr);
  const std::string_view data = take(contents, element_count(header.shape) * size_of(dtype),
                                     fmt::format("the data of shape {}", header.shape));
  if (!contents.empty()) {
    throw InputError("{} bytes follow the array; save one array a file", contents.size());
  }
  HostTensor tensor(dtype, header.shape);
  std::ranges::copy(std::as_bytes(std::span(data)), tensor.bytes().begin());
  if (header.descr.starts_with('>')) swap_bytes(tensor);
  if (header.fortran_order) return to_row_major(tensor);
  return tensor;
}

HostTensor read_npy(const std::filesystem::path& path) {
  const std::string contents = read_file(path);
  try {
    return decode_npy(contents);
  } catch (const InputError& error) {
    throw InputError("cannot use {}: {}", path.string(), error.what());
  }
}

std::string encode_npy(const HostTensor& tensor) {
  if (tensor.dtype() == DType::bf16) return encode_npy(tensor.cast(DType::f32));
  std::string header =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                  tensor.dtype() == DType::i1 ? '|' : '<',
                  std::ranges::find(kTypeCodes, tensor.dtype(), &TypeCode::dtype)->code,
                  fmt::join(tensor.shape(), ", "), tensor.shape().size() == 1 ? "," : "");
  // The data starts on a 64-byte boundary, after a newline.
  constexpr int64_t kPrefix = kMagic.size() + 4;
  header.resize(round_up(kPrefix + std::ssize(header) + 1, 64) - kPrefix - 1, ' ');
  header += '\n';

  std::string contents(kMagic);
  contents +=
      {1, 0, static_cast<char>(header.size() & 0xff), static_cast<char>(header.size() >> 8)};
  contents += header;
  contents.append(reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size());
  return contents;
}

}  // namespace assay
