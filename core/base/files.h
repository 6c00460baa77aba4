#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace assay {

/// Throws InputError naming the file and the cause.
std::string read_file(const std::filesystem::path& path);

/// Creates missing folders. A file that exists is replaced whole, or left as it was.
void write_file(const std::filesystem::path& path, std::string_view contents);

}  // namespace assay
