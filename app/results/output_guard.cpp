#include "app/results/output_guard.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <fstream>
#include <nlohmann/json.hpp>
#include <regex>

#include "app/results/known_findings.h"
#include "core/base/util/files.h"
#include "core/base/util/text.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

/// By kind, how assay's own output begins once its blanks are left out. For text, how it ends.
constexpr std::array kSignatures{R"((pass|fail|undecided):[0-9]+(finding|new,).*[0-9]s$)",
                                 R"(^\{"schema":[0-9]+,"command":"[a-z]*","verdict":)",
                                 R"(^<\?xml[^>]*><testsuitesname="assay[a-z]*")",
                                 R"(^##assay)",
                                 R"(^<!DOCTYPEhtml>.*<title>assay:)",
                                 R"(^\{"context":\{[^}]*"executable":"assay",)"};

/// Other programs may add to an output, as the steps of a CI job do to its summary.
bool has_nothing_appended(std::string_view text, OutputKind kind) {
  const auto ends_at_first = [text = trimmed(text)](std::string_view end) {
    return text.ends_with(end) && text.find(end) == text.rfind(end);
  };
  switch (kind) {
    case OutputKind::text: return true;
    case OutputKind::junit: return ends_at_first("</testsuites>");
    case OutputKind::markdown: return is_markdown_report(text);
    case OutputKind::page: return ends_at_first("</html>");
    default: return nlohmann::json::accept(text);
  }
}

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
  return std::regex_search(end_of(path, size, kind == OutputKind::text),
                           std::regex(kSignatures.at(static_cast<size_t>(kind)))) &&
         has_nothing_appended(read_file(path), kind);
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
