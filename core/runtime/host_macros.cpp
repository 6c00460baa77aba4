#include "core/runtime/host_macros.h"

#include <array>
#include <regex>
#include <set>

#include "core/base/files.h"
#include "core/base/text.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

constexpr auto kHostMacros = std::to_array<std::string_view>(
    {"__GNUC__", "__GNUG__", "__GLIBC__", "__GLIBCXX__", "_GNU_SOURCE", "__x86_64__", "__amd64__",
     "__aarch64__", "__SSE2__", "__ARM_NEON", "__has_include"});

class MacroSearch {
 public:
  explicit MacroSearch(const CudaSource& source) : folders_{source.file.parent_path()} {
    for (const std::string& option : source.options) {
      if (option.starts_with("-I")) folders_.emplace_back(option.substr(2));
    }
  }

  std::string_view in_text(std::string_view text, const fs::path& folder) {
    for (const std::string_view macro : kHostMacros) {
      if (text.find(macro) != std::string_view::npos) return macro;
    }
    static const std::regex include(R"(\s*#\s*include\s*["<]([^">]+))");
    for (const std::string_view line : split(text, '\n')) {
      constexpr size_t kLongestLine = 1024;
      const std::string start(line.substr(0, kLongestLine));
      std::smatch match;
      if (!std::regex_search(start, match, include, std::regex_constants::match_continuous))
        continue;
      if (const std::string_view macro = in_header(match.str(1), folder); !macro.empty())
        return macro;
    }
    return "";
  }

 private:
  std::string_view in_header(const std::string& name, const fs::path& own_folder) {
    std::vector<fs::path> folders{own_folder};
    folders.insert(folders.end(), folders_.begin(), folders_.end());
    for (const fs::path& folder : folders) {
      std::error_code ignored;
      const fs::path file = canonical(folder / name, ignored);
      if (is_regular_file(file, ignored))
        return seen_.insert(file).second ? in_text(read_file(file), file.parent_path()) : "";
    }
    return "";
  }

  std::vector<fs::path> folders_;
  std::set<fs::path> seen_;
};

}  // namespace

std::string_view find_host_macro(const CudaSource& source) {
  return MacroSearch(source).in_text(source.text, source.file.parent_path());
}

}  // namespace assay
