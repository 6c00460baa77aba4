#include "core/base/util/files.h"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <memory>
#include <system_error>

#include "core/base/error.h"
#include "core/base/util/text.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

struct Closer {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, Closer>;

std::error_code last_error() { return {errno, std::generic_category()}; }

std::optional<int> descriptor_named(const fs::path& path) {
  if (path == "/dev/stdout") return STDOUT_FILENO;
  if (path == "/dev/stderr") return STDERR_FILENO;
  if (path.parent_path() != "/dev/fd" && path.parent_path() != "/proc/self/fd") return std::nullopt;
  const std::string name = path.filename();
  int descriptor = -1;
  std::from_chars(name.data(), name.data() + name.size(), descriptor);
  return descriptor;
}

std::error_code write_in_place(const fs::path& path, std::string_view contents) {
  // To open a descriptor by its name would empty the log that it leads to.
  const std::optional<int> descriptor = descriptor_named(path);
  if (descriptor) std::fflush(stdout);
  const File file(descriptor ? fdopen(dup(*descriptor), "wb") : std::fopen(path.c_str(), "wb"));
  const bool written =
      file && std::fwrite(contents.data(), 1, contents.size(), file.get()) == contents.size() &&
      std::fflush(file.get()) == 0;
  return written ? std::error_code() : last_error();
}

std::error_code replace(const fs::path& path, std::string_view contents) {
  std::error_code error;
  if (path.has_parent_path()) fs::create_directories(path.parent_path(), error);
  if (error) return error;
  const fs::path partial = fmt::format("{}.{}.partial", path.string(), getpid());
  error = write_in_place(partial, contents);
  if (!error) fs::rename(partial, path, error);
  std::error_code ignored;
  fs::remove(partial, ignored);
  return error;
}

}  // namespace

std::string read_file(const fs::path& path, std::optional<int> limit_mib) {
  const auto require_within_limit = [&](uintmax_t bytes) {
    if (limit_mib && bytes > (static_cast<uintmax_t>(*limit_mib) << 20)) {
      throw InputError("cannot read {}: it is over the limit of {} MiB for such a file",
                       path.string(), *limit_mib);
    }
  };
  // A pipe or a device has no size, so the bytes are counted as they come too.
  std::error_code no_size;
  std::string contents;
  if (const uintmax_t size = fs::file_size(path, no_size); !no_size) {
    require_within_limit(size);
    contents.reserve(size);
  }

  const File file(std::fopen(path.c_str(), "rb"));
  if (file) {
    std::array<char, 65536> chunk{};
    while (const size_t count = std::fread(chunk.data(), 1, chunk.size(), file.get())) {
      require_within_limit(contents.size() + count);
      contents.append(chunk.data(), count);
    }
  }
  if (!file || std::ferror(file.get()) != 0) {
    throw InputError("cannot read {}: {}", path.string(), last_error().message());
  }
  return contents;
}

std::string read_text(const fs::path& path, int limit_mib) {
  const std::string contents = read_file(path, limit_mib);
  // Some tools end their text with a NUL byte, as a C string does.
  if (contents.find_first_not_of('\0', contents.find('\0')) != std::string::npos) {
    throw InputError("cannot read {}: it has NUL bytes, as UTF-16 does; save it as UTF-8",
                     path.string());
  }
  return with_line_feeds(without_byte_order_mark(contents));
}

bool is_stream(const fs::path& path) {
  std::error_code ignored;
  return descriptor_named(path) || is_other(status(path, ignored));
}

void write_file(const fs::path& path, std::string_view contents) {
  std::error_code error;
  const fs::file_status status = fs::symlink_status(path, error);
  // Renaming over a link, a pipe or a device would destroy it.
  const bool is_special = fs::exists(status) && !fs::is_regular_file(status);
  error = is_special ? write_in_place(path, contents) : replace(path, contents);
  if (error) throw InputError("cannot write {}: {}", path.string(), error.message());
}

TemporaryFolder::TemporaryFolder() {
  std::error_code ignored;
  std::string pattern = fs::temp_directory_path(ignored) / "assay-XXXXXX";
  if (!mkdtemp(pattern.data()))
    throw Unavailable("cannot create {}: {}", pattern, last_error().message());
  path_ = pattern;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace assay
