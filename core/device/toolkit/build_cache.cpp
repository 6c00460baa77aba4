#include "core/device/toolkit/build_cache.h"

#include <unistd.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/base/util/hash.h"
#include "core/base/util/text.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

constexpr uintmax_t kMostCachedBytes = uintmax_t{2} << 30;

fs::path cache_folder() {
  fs::path folder;
  for (const auto& [variable, below] :
       {std::pair{"HOME", ".cache/assay"}, {"XDG_CACHE_HOME", "assay"}, {"ASSAY_CACHE", ""}}) {
    if (const char* root = std::getenv(variable); root != nullptr && *root != '\0')
      folder = absolute(fs::path(root) / below / "builds");
  }
  std::error_code ignored;
  create_directories(folder, ignored);
  if (access(folder.c_str(), W_OK) == 0) return folder;
  static const TemporaryFolder for_this_run;
  return for_this_run / "";
}

/// Empty if it cannot be read.
std::string digest_of_file(const fs::path& file) {
  try {
    return digest(read_file(file));
  } catch (const InputError&) {
    return "";
  }
}

// An index has the name of its output on its first line, and then a digest and a path for each
// input.
std::optional<fs::path> find_current(const fs::path& index) {
  std::error_code error;
  if (!exists(index, error)) return std::nullopt;
  const std::string text = read_file(index);
  const std::vector<std::string_view> lines = split(text, '\n');
  for (const std::string_view line : std::span(lines).subspan(1)) {
    const size_t blank = line.find(' ');
    if (line.substr(0, blank) != digest_of_file(line.substr(blank + 1))) return std::nullopt;
  }
  fs::path output = index.parent_path() / lines.front();
  for (const fs::path& file : {index, output})
    last_write_time(file, fs::file_time_type::clock::now(), error);
  return !error && is_regular_file(output, error) ? std::optional(output) : std::nullopt;
}

void remove_least_used(const fs::path& folder) {
  std::error_code ignored;
  std::vector<std::tuple<fs::file_time_type, uintmax_t, fs::path>> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    const uintmax_t bytes = entry.file_size(ignored);
    if (!ignored) files.emplace_back(entry.last_write_time(ignored), bytes, entry.path());
  }
  std::ranges::sort(files, std::greater());
  for (uintmax_t total = 0; const auto& [time, bytes, file] : files) {
    total += bytes;
    if (total > kMostCachedBytes) fs::remove(file, ignored);
  }
}

}  // namespace

fs::path cached_build(const std::string& key, const BuildStep& step) {
  const fs::path folder = cache_folder();
  const fs::path index = folder / (digest(key) + ".inputs");
  if (const std::optional<fs::path> output = find_current(index)) return *output;

  const auto start = fs::file_time_type::clock::now();
  const TemporaryFolder work;
  const std::vector<fs::path> inputs = step(work);
  const std::string contents = read_file(work / kBuildOutput);
  remove_least_used(folder);
  const fs::path output = folder / digest(contents);
  std::error_code ignored;
  // One that is there may be running.
  if (!exists(output, ignored)) write_file(output, contents);
  permissions(output, fs::perms::owner_exec, fs::perm_options::add, ignored);

  std::string text = output.filename();
  for (const fs::path& input : inputs) {
    const std::string own = digest_of_file(input);
    // The output may be of an earlier text than this.
    if (own.empty() || last_write_time(input, ignored) > start) return output;
    text += fmt::format("\n{} {}", own, input.string());
  }
  write_file(index, text);
  return output;
}

}  // namespace assay
