#pragma once

#include <filesystem>
#include <variant>
#include <vector>

#include "core/base/error.h"

namespace assay {

/// A line of a TOML file.
struct Origin {
  std::filesystem::path file;
  int64_t line = 1;

  /// "softmax.toml:7: what"
  std::string says(std::string_view what) const {
    return fmt::format("{}:{}: {}", file.string(), line, what);
  }
};

/// A value in a TOML file. Whatever is asked of it wrongly throws InputError, naming its line.
struct Setting {
  /// In a list or a table.
  static constexpr size_t kMostItems = 4096;

  struct List {};
  struct Table {};

  /// An item of a list has the list's.
  std::string name;
  Origin origin;
  std::variant<std::monostate, std::string, int64_t, double, List, Table> value;
  /// In the file's order.
  std::vector<Setting> children;

  /// Errors call the whole by `name`. A file with no key `version` has version 1, and one above
  /// `newest_version` is refused.
  static Setting read(const std::filesystem::path& file, const std::string& name,
                      int64_t newest_version);

  template <class Type>
  bool is() const {
    return std::holds_alternative<Type>(value);
  }
  const std::string& text() const;
  int64_t integer() const;
  double number() const;
  /// A string, or a number as it would be written.
  std::string spelling() const;
  /// A lone value counts as a list of one.
  std::vector<Setting> items() const;
  const std::vector<Setting>& members() const;
  /// Null if the table has none.
  const Setting* find(std::string_view key) const;
  const Setting& at(std::string_view key) const;
  void allow_only(const std::vector<std::string>& keys) const;
  /// The position of its text among these, in any letter case.
  size_t one_of(const std::vector<std::string>& words) const;

  template <class... Args>
  [[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) const {
    throw InputError("{}", origin.says(fmt::format(format, std::forward<Args>(args)...)));
  }
};

}  // namespace assay
