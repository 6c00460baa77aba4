#include "core/device/toolkit/host_macros.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "core/base/util/text.h"
#include "core/device/toolkit/user_code.h"

namespace assay {
namespace {

constexpr auto kHostMacros = std::to_array<std::string_view>(
    {"__GNUC__", "__GNUG__", "__GLIBC__", "__GLIBCXX__", "_GNU_SOURCE", "__x86_64__", "__amd64__",
     "__aarch64__", "__SSE2__", "__ARM_NEON", "__has_include", "__CUDACC_RTC__"});

/// With these, code that the kernel does not need can still change it: by a macro's absence, an
/// overload or a specialisation. They are spelled without blanks.
constexpr auto kMarksOfDeviceCode = std::to_array<std::string_view>(
    {"#undef", "#pragma", "#include\"", "__device__", "__global__", "constexpr", "template<>"});

std::string without_blanks(std::string_view line) {
  std::string text(line);
  std::erase_if(text, [](unsigned char c) { return std::isspace(c) != 0; });
  return text;
}

bool has_text(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

/// Follows code line by line, to tell when it is between two declarations of a namespace.
class Nesting {
 public:
  bool is_at_top() const { return depth_ == 0 && declaration_.empty(); }

  /// The line has no blanks.
  void pass(std::string_view line) {
    const bool is_directive = continues_directive_ || line.starts_with('#');
    continues_directive_ = is_directive && line.ends_with('\\');
    for (; !is_directive && !line.empty(); line.remove_prefix(length_of_literal(line))) {
      const char c = line.front();
      const bool opens_namespace =
          declaration_.starts_with("namespace") || declaration_ == "extern\"";
      if (c == '{' && (depth_ > 0 || !opens_namespace)) ++depth_;
      if (c == '}' && depth_ > 0) --depth_;
      declaration_ += c;
      if (has_text("{};", {&c, 1})) declaration_.clear();
    }
  }

 private:
  int depth_ = 0;
  std::string declaration_;
  bool continues_directive_ = false;
};

/// The user's code, less the host code that it hides from NVRTC with #ifndef __CUDACC_RTC__.
class DeviceCode {
 public:
  void add(std::string_view code) {
    const std::vector<std::string_view> lines = split(code, '\n');
    Nesting nesting;
    for (size_t i = 0; i < lines.size(); ++i) {
      const std::string line = without_blanks(lines[i]);
      const bool is_guard =
          line == "#ifndef__CUDACC_RTC__" || line == "#if!defined(__CUDACC_RTC__)";
      if (is_guard && nesting.is_at_top()) {
        if (const std::optional<size_t> end = skip_host_code(lines, i)) {
          i = *end;
          continue;
        }
      }
      if (line.starts_with("#if") || line.starts_with("#elif")) conditions_.push_back(line);
      nesting.pass(line);
      text_.append(lines[i]).push_back('\n');
    }
  }

  bool names(std::string_view macro) const { return has_text(text_, macro); }
  bool names_a_hidden_macro() const {
    return std::ranges::any_of(hidden_macros_, [&](const auto& macro) { return names(macro); });
  }
  /// Whether a header that only nvcc reads could define a macro that a condition tests.
  bool may_test_a_hidden_header(const std::vector<std::string>& options) const {
    const auto is_settled = [&](const std::string& condition) {
      const std::string macro = condition.starts_with("#ifndef") ? condition.substr(7) : condition;
      return has_text(condition, "__CUDA_ARCH__") ||
             std::ranges::any_of(options, [&](const std::string& option) {
               return option.starts_with("-D" + macro + "=");
             });
    };
    return hides_a_header_ && !std::ranges::all_of(conditions_, is_settled);
  }

 private:
  /// Gives the line of the guard's #endif, or nothing if what it holds may not be host code alone.
  std::optional<size_t> skip_host_code(const std::vector<std::string_view>& lines, size_t guard) {
    int depth = 0;
    for (size_t i = guard; i < lines.size(); ++i) {
      const std::string line = without_blanks(lines[i]);
      if (line.starts_with("#if")) ++depth;
      if (line.starts_with("#endif") && --depth == 0) return i;
      if ((line.starts_with("#el") && depth == 1) || specialises_a_class(line) ||
          std::ranges::any_of(kMarksOfDeviceCode, [&](auto mark) { return has_text(line, mark); }))
        break;
      hides_a_header_ = hides_a_header_ || line.starts_with("#include");
      if (line.starts_with("#define")) {
        const std::string_view rest = trimmed(lines[i].substr(lines[i].find('#') + 1));
        const std::string_view macro = trimmed(rest.substr(std::string_view("define").size()));
        hidden_macros_.emplace_back(macro.substr(0, macro.find_first_of(" \t(")));
      }
    }
    return std::nullopt;
  }

  /// As in "struct Tile<T*> {".
  static bool specialises_a_class(std::string_view line) {
    const size_t keyword = std::min(line.find("struct"), line.find(">class"));
    return line.find('<', keyword) < line.find_first_of("{:;(", keyword);
  }

  std::string text_;
  /// The lines of its #if and #elif, without blanks.
  std::vector<std::string> conditions_;
  std::vector<std::string> hidden_macros_;
  bool hides_a_header_ = false;
};

}  // namespace

std::string_view find_host_macro(const CudaSource& source) {
  DeviceCode code;
  for (const std::string& text : read_user_code(source.file, source.text, source.options))
    code.add(text);
  for (const std::string_view macro : kHostMacros) {
    if (code.names(macro)) return macro;
  }
  return code.names_a_hidden_macro() || code.may_test_a_hidden_header(source.options)
             ? kHostMacros.back()
             : "";
}

}  // namespace assay
