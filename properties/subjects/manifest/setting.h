#pragma once

#include <filesystem>
#include <memory>
#include <optional>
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

/// A value in a TOML file, which it keeps in memory. Whatever is asked of it wrongly throws
/// InputError, naming its line.
class Setting {
 public:
  /// The most items in a list or a table.
  static constexpr size_t kMostItems = 4096;

  /// An item of a list has the list's name.
  std::string name;
  Origin origin;

  /// A table with nothing in it, to stand for one that the file lacks.
  static Setting empty_table(std::string name, Origin origin);

  /// Errors call the whole by `name`. A file with no key `version` has version 1, and one above
  /// `newest_version` is refused.
  static Setting read(const std::filesystem::path& file, const std::string& name,
                      int64_t newest_version);

  bool is_text() const;
  bool is_integer() const;
  bool is_table() const;

  /// All that it says, without the comments and the layout of its file.
  std::string spelled_out() const;

  const std::string& text() const;
  int64_t integer() const;
  double number() const;
  /// A string, or a number as it would be written.
  std::string spelling() const;
  /// A lone value counts as a list of one.
  std::vector<Setting> items() const;
  /// A table's members, in the file's order.
  std::vector<Setting> members() const;
  std::optional<Setting> find(std::string_view key) const;
  Setting at(std::string_view key) const;
  void allow_only(const std::vector<std::string>& keys) const;
  /// The position of its text among these, in any letter case.
  size_t one_of(const std::vector<std::string>& words) const;

  template <class... Args>
  [[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) const {
    throw InputError("{}", origin.says(fmt::format(format, std::forward<Args>(args)...)));
  }

 private:
  /// A toml::node. Its header is heavy, so only one file sees it.
  using Node = std::shared_ptr<const void>;

  Setting(std::string own_name, Origin own_origin, Node node)
      : name(std::move(own_name)), origin(std::move(own_origin)), node_(std::move(node)) {}

  /// The items of a list, or the members of a table.
  std::vector<Setting> children() const;

  Node node_;
};

}  // namespace assay
