#include "properties/cases/json_field.h"

#include <nlohmann/json.hpp>

#include "core/base/error.h"

namespace assay {

bool JsonField::has(const std::string& key) const { return json_.contains(key); }

JsonField JsonField::operator[](const std::string& key) const {
  const std::string path = path_.empty() ? key : path_ + "." + key;
  if (!has(key)) throw InputError("'{}' is missing", path);
  return JsonField(json_[key], path);
}

std::vector<std::string> JsonField::keys() const {
  if (!json_.is_object()) fail("an object");
  std::vector<std::string> all;
  for (const auto& item : json_.items()) all.push_back(item.key());
  return all;
}

const std::string& JsonField::text() const {
  if (!json_.is_string()) fail("a string");
  return json_.get_ref<const std::string&>();
}

bool JsonField::flag(const std::string& key) const {
  if (has(key) && !json_[key].is_boolean()) (*this)[key].fail("true or false");
  return has(key) && json_[key].get<bool>();
}

double JsonField::number() const {
  if (!json_.is_number()) fail("a number");
  return json_;
}

int64_t JsonField::integer(int64_t min, int64_t max) const {
  const bool fits =
      json_.is_number_unsigned() ? json_.get<uint64_t>() <= INT64_MAX : json_.is_number_integer();
  if (!fits || json_.get<int64_t>() < min || json_.get<int64_t>() > max)
    fail(fmt::format("an integer from {} to {}", min, max));
  return json_;
}

void JsonField::fail(std::string_view expected) const {
  throw InputError("'{}' must be {}", path_, expected);
}

}  // namespace assay
