#pragma once

#include <limits>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

namespace assay {

/// A JSON value that knows its path. Whatever is asked of it wrongly throws InputError, naming
/// that.
class JsonField {
 public:
  explicit JsonField(const nlohmann::json& json, std::string path = "")
      : json_(json), path_(std::move(path)) {}

  bool has(const std::string& key) const;
  JsonField operator[](const std::string& key) const;
  std::vector<std::string> keys() const;

  const std::string& text() const;
  /// False if it has no such key.
  bool flag(const std::string& key) const;
  double number() const;
  int64_t integer(int64_t min = 0, int64_t max = std::numeric_limits<int64_t>::max()) const;

  [[noreturn]] void fail(std::string_view expected) const;

 private:
  const nlohmann::json& json_;
  std::string path_;
};

}  // namespace assay
