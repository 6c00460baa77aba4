#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace assay {

/// Throws InputError naming the file and the cause. A file of over `limit_mib` MiB is refused
/// before more than that is read.
std::string read_file(const std::filesystem::path& path, std::optional<int> limit_mib = {});

/// As that, for a file that a person may have saved: with no byte-order mark, and with each line
/// ended by a line feed alone. A file with NUL bytes is refused.
std::string read_text(const std::filesystem::path& path, int limit_mib);

/// Whether it is a pipe, a device, or one of this process's descriptors, such as /dev/stdout.
bool is_stream(const std::filesystem::path& path);

/// Creates missing folders. A file that exists is replaced whole, or left as it was. A stream is
/// added to.
void write_file(const std::filesystem::path& path, std::string_view contents);

/// An empty folder that is removed again, with all that it then holds.
class TemporaryFolder {
 public:
  /// Throws Unavailable.
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  std::string operator/(std::string_view name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

}  // namespace assay
