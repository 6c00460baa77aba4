#include "core/base/npy.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <sstream>

#include "core/base/error.h"
#include "core/base/npy_header.h"
#include "core/base/util/integer.h"

namespace assay {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr uint32_t kLongestHeader = 65535;

DType dtype_of(std::string_view descr) {
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  for (const DType dtype : all_dtypes()) {
    if (!code.empty() && info_of(dtype).npy_code == code) return dtype;
  }
  if (code == "O") throw InputError("it holds pickled Python objects, not numbers");
  throw InputError(
      "its dtype {:?} is not one that assay has; "
      "convert it with astype('float32')",
      descr.substr(0, 40));
}

/// Reads no more than the header asks for, and allocates no more than the file can fill.
class NpyStream {
 public:
  /// A pipe or a device has no size.
  NpyStream(std::istream& in, std::optional<uintmax_t> size) : in_(in), left_(size) {}

  std::string take_up_to(size_t count) {
    constexpr size_t kChunk = size_t{1} << 20;
    std::string bytes;
    if (left_) bytes.reserve(std::min<uintmax_t>(count, *left_));
    while (bytes.size() < count && in_) {
      const size_t had = bytes.size();
      bytes.resize(std::min(count, had + kChunk));
      in_.read(&bytes[had], static_cast<std::streamsize>(bytes.size() - had));
      bytes.resize(had + in_.gcount());
    }
    if (in_.bad()) throw InputError("{}", std::generic_category().message(errno));
    if (left_) *left_ -= std::min<uintmax_t>(bytes.size(), *left_);
    return bytes;
  }

  std::string take(size_t count, std::string_view what) {
    const auto require = [&](uintmax_t left) {
      if (left < count)
        throw InputError("it is cut short: {} needs {} bytes and {} remain", what, count, left);
    };
    if (left_) require(*left_);
    std::string bytes = take_up_to(count);
    require(bytes.size());
    return bytes;
  }

 private:
  std::istream& in_;
  std::optional<uintmax_t> left_;
};

NpyHeader take_header(NpyStream& in) {
  const std::string magic = in.take_up_to(kMagic.size());
  if (magic.empty()) throw InputError("it is empty");
  if (magic.starts_with("PK")) throw InputError("it is a zip archive (.npz); save one array of it");
  if (magic != kMagic) throw InputError("it does not start like a .npy file");
  const std::string version = in.take(2, "the version");
  const int major = static_cast<unsigned char>(version[0]);
  const int minor = static_cast<unsigned char>(version[1]);
  if (major < 1 || major > 3 || minor != 0) {
    throw InputError("its format version is {}.{}; 1.0, 2.0 and 3.0 are known", major, minor);
  }
  const std::string field = in.take(major == 1 ? 2 : 4, "the header's length");
  uint32_t length = 0;
  std::memcpy(&length, field.data(), field.size());
  if (length > kLongestHeader)
    throw InputError("its header of {} bytes is over the limit of {}", length, kLongestHeader);
  return parse_npy_header(in.take(length, "the header"));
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

HostTensor take_array(NpyStream in) {
  const NpyHeader header = take_header(in);
  const DType dtype = dtype_of(header.descr);
  const int64_t bytes = element_count(header.shape) * size_of(dtype);
  const std::string what = fmt::format("the data of shape {}", header.shape);
  try {
    const std::string data = in.take(bytes, what);
    if (!in.take_up_to(1).empty())
      throw InputError("other bytes follow the array; save one array a file");
    HostTensor tensor(dtype, header.shape);
    std::ranges::copy(std::as_bytes(std::span(data)), tensor.bytes().begin());
    if (header.descr.starts_with('>')) swap_bytes(tensor);
    if (header.fortran_order) return to_row_major(tensor);
    return tensor;
  } catch (const std::bad_alloc&) {
    throw InputError("{}, {} bytes, does not fit in memory", what, bytes);
  }
}

}  // namespace

HostTensor decode_npy(std::string_view contents) {
  std::istringstream in{std::string(contents)};
  return take_array({in, contents.size()});
}

HostTensor read_npy(const std::filesystem::path& path) {
  std::ifstream in(path, std::ios::binary);
  if (!in)
    throw InputError("cannot read {}: {}", path.string(), std::generic_category().message(errno));
  std::error_code no_size;
  const uintmax_t size = file_size(path, no_size);
  try {
    return take_array({in, no_size ? std::nullopt : std::optional(size)});
  } catch (const InputError& error) {
    throw InputError("cannot use {}: {}", path.string(), error.what());
  }
}

std::string encode_npy(const HostTensor& tensor) {
  if (info_of(tensor.dtype()).npy_code.empty()) return encode_npy(tensor.cast(DType::f32));
  std::string header =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                  size_of(tensor.dtype()) == 1 ? '|' : '<', info_of(tensor.dtype()).npy_code,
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
