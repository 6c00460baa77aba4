#include "app/output_guard.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <fstream>
#include <regex>

#include "app/known_findings.h"
#include "core/base/files.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

/// How an output of assay's begins and ends, once its blanks are left out.
struct Signature {
  const char* head;
  const char* tail;
};

/// By kind.
constexpr auto kSignatures =
    std::to_array<Signature>({{"", R"((pass|fail|undecided):[0-9]+(finding|new,).*[0-9]s$)"},
                              {R"(^\{"schema":[0-9]+,"command":"[a-z]*","verdict":)", R"(\}$)"},
                              {R"(^<\?xml[^>]*><testsuitesname="assay[a-z]*")", "</testsuites>$"},
                              {"^##assay", ""},
                              {"^<!DOCTYPEhtml>.*<title>assay:", "</html>$"},
                              {R"(^\{"context":\{[^}]*"executable":"assay",)", R"(\}$)"}});

std::string end_of(const fs::path& path, uintmax_t size, bool is_tail) {
  constexpr uintmax_t kBytes = 1024;
  std::string bytes(std::min(size, kBytes), '\0');
  std::ifstream file(path, std::ios::binary);
  file.seekg(static_cast<std::streamoff>(is_tail ? size - bytes.size() : 0));
  file.read(bytes.data(), std::ssize(bytes));
  std::erase_if(bytes, [](unsigned char c) { return std::isspace(c) != 0; });
  return bytes;
}

}  // namespace

bool may_replace(const fs::path& path, OutputKind kind) {
  std::error_code no_size;
  const uintmax_t size = file_size(path, no_size);
  if (no_size || size == 0) return true;
  const auto& [head, tail] = kSignatures.at(static_cast<size_t>(kind));
  // Other programs append to Markdown, as the steps of a CI job do to its summary.
  return std::regex_search(end_of(path, size, false), std::regex(head)) &&
         std::regex_search(end_of(path, size, true), std::regex(tail)) &&
         (kind != OutputKind::markdown || is_markdown_report(read_file(path)));
}

bool is_same_file(const fs::path& a, const fs::path& b) {
  std::error_code ignored;
  if (a.empty() || b.empty()) return false;
  if (exists(a, ignored)) return is_regular_file(a, ignored) && equivalent(a, b, ignored);
  const fs::path whole = weakly_canonical(absolute(a, ignored), ignored);
  return !whole.empty() && whole == weakly_canonical(absolute(b, ignored), ignored);
}

bool is_read(const fs::path& path, const Options& options) {
  std::vector<fs::path> inputs{options.history_file(), options.tuning_file(), options.shapes,
                               options.known.empty() ? KnownFindings::kUsualFile : options.known};
  // A word that names no file is an op or a commit.
  std::ranges::copy_if(options.what, std::back_inserter(inputs), [](const fs::path& word) {
    std::error_code ignored;
    return exists(word, ignored);
  });
  for (const std::string& input : options.inputs)
    inputs.emplace_back(input.substr(input.find('=') + 1));
  return std::ranges::any_of(inputs,
                             [&](const fs::path& input) { return is_same_file(path, input); });
}

}  // namespace assay
