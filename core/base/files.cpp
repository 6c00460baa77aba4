#include "core/base/files.h"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "core/base/error.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

struct Closer {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, Closer>;

std::error_code last_error() { return {errno, std::generic_category()}; }

std::error_code write_in_place(const fs::path& path, std::string_view contents) {
  const File file(std::fopen(path.c_str(), "wb"));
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

std::string read_file(const fs::path& path) {
  const File file(std::fopen(path.c_str(), "rb"));
  std::string contents;
  if (file) {
    std::array<char, 65536> chunk{};
    while (const size_t count = std::fread(chunk.data(), 1, chunk.size(), file.get())) {
      contents.append(chunk.data(), count);
    }
  }
  if (!file || std::ferror(file.get()) != 0) {
    throw InputError("cannot read {}: {}", path.string(), last_error().message());
  }
  return contents;
}

void write_file(const fs::path& path, std::string_view contents) {
  std::error_code error;
  const fs::file_status status = fs::symlink_status(path, error);
  // Renaming over a link, a pipe or a device would destroy it.
  const bool is_special = fs::exists(status) && !fs::is_regular_file(status);
  error = is_special ? write_in_place(path, contents) : replace(path, contents);
  if (error) throw InputError("cannot write {}: {}", path.string(), error.message());
}

}  // namespace assay
