#include "core/device/toolkit/user_code.h"

#include <algorithm>
#include <regex>
#include <set>
#include <utility>

#include "core/base/util/files.h"
#include "core/base/util/text.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

std::string without_comments(std::string_view text) {
  std::string code;
  while (!text.empty()) {
    size_t length = length_of_literal(text);
    if (text.starts_with("//")) {
      length = text.find('\n');
    } else if (text.starts_with("/*")) {
      length = std::min(text.find("*/", 2), text.size()) + 2;
    }
    code += text.front() == '/' && length != 1 ? " " : text.substr(0, length);
    text.remove_prefix(std::min(length, text.size()));
  }
  return code;
}

/// A macro that stands for a file's name may be included too.
std::vector<std::string> names_included_by(std::string_view code) {
  static const std::regex include(R"(\s*#\s*(?:include|define\s+\w+)\s*["<]([^">]+))");
  std::vector<std::string> names;
  for (const std::string_view line : split(code, '\n')) {
    if (line.find('#') == std::string_view::npos) continue;
    constexpr size_t kLongestLine = 1024;
    const std::string start(line.substr(0, kLongestLine));
    if (std::smatch match;
        std::regex_search(start, match, include, std::regex_constants::match_continuous))
      names.push_back(match.str(1));
  }
  return names;
}

/// Of each option with one of these names, whether its value is attached or is the next word.
std::vector<std::string> values_of(const std::vector<std::string>& options,
                                   std::initializer_list<std::string_view> names) {
  std::vector<std::string> values;
  for (size_t i = 0; i < options.size(); ++i) {
    for (const std::string_view name : names) {
      if (!options[i].starts_with(name)) continue;
      std::string_view value = trimmed(std::string_view(options[i]).substr(name.size()));
      if (value.starts_with('=')) value.remove_prefix(1);
      values.emplace_back(value.empty() && i + 1 < options.size() ? options[i + 1] : value);
    }
  }
  return values;
}

bool is_of_toolkit(const fs::path& folder) {
  std::error_code ignored;
  return exists(folder / "cuda_fp16.h", ignored) || exists(folder / "cuda/std/version", ignored);
}

/// Empty if none of the folders has it.
fs::path find_header(const std::string& name, const std::vector<fs::path>& folders) {
  for (const fs::path& folder : folders) {
    std::error_code ignored;
    if (is_regular_file(folder / name, ignored)) return canonical(folder / name, ignored);
  }
  return {};
}

}  // namespace

size_t length_of_literal(std::string_view code) {
  if (code.front() != '"' && code.front() != '\'') return 1;
  for (size_t i = 1; i < code.size() && code[i] != '\n'; i += code[i] == '\\' ? 2 : 1) {
    if (code[i] == code.front()) return i + 1;
  }
  return 1;
}

std::vector<std::string> read_user_code(const fs::path& file, std::string_view text,
                                        const std::vector<std::string>& options) {
  // The first is that of the file that includes.
  std::vector<fs::path> folders(2, file.parent_path());
  for (const std::string& folder : values_of(options, {"-I", "--include-path", "-isystem"})) {
    if (!is_of_toolkit(folder)) folders.emplace_back(folder);
  }
  // A header that an option names may also be in the working folder.
  std::vector<std::string> names = values_of(options, {"-include", "--pre-include"});
  if (!names.empty()) folders.emplace_back(".");
  for (const std::string& define : values_of(options, {"-D", "--define-macro"})) {
    if (const size_t open = define.find_first_of("\"<"); open != std::string::npos)
      names.push_back(define.substr(open + 1, define.size() - open - 2));
  }
  std::vector<fs::path> files{file};
  std::set<fs::path> seen;
  std::vector<std::string> texts;
  for (size_t i = 0; i < files.size(); ++i) {
    const std::string saved = i == 0 ? std::string(text) : read_file(files[i]);
    texts.push_back(without_comments(with_line_feeds(without_byte_order_mark(saved))));
    folders.front() = files[i].parent_path();
    std::ranges::move(names_included_by(texts.back()), std::back_inserter(names));
    for (const std::string& name : std::exchange(names, {})) {
      const fs::path header = find_header(name, folders);
      if (!header.empty() && seen.insert(header).second) files.push_back(header);
    }
  }
  return texts;
}

}  // namespace assay
