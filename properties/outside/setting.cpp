#include "properties/outside/setting.h"

#include <toml++/toml.h>

#include <algorithm>

#include "core/base/files.h"
#include "core/base/op.h"
#include "core/base/text.h"

namespace assay {
namespace {

/// toml++ limits how deep brackets nest, but overflows the stack on a long enough dotted key.
void refuse_long_dotted_keys(std::string_view text, const std::filesystem::path& file) {
  constexpr int kMostDots = 128;
  for (Origin origin{file}; const std::string_view line : split(text, '\n')) {
    if (std::ranges::count(line, '.') > kMostDots)
      throw InputError("{}", origin.says(fmt::format("a line has at most {} dots", kMostDots)));
    ++origin.line;
  }
}

toml::table parse_toml(const std::filesystem::path& file) {
  constexpr int kLimitMib = 1;
  const std::string text = read_text(file, kLimitMib);
  refuse_long_dotted_keys(text, file);
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    throw InputError("{}", Origin{file, error.source().begin.line}.says(error.description()));
  }
}

Setting from_node(const toml::node& node, std::string name, const std::filesystem::path& file,
                  int depth) {
  constexpr int kDeepest = 16;
  Setting setting{std::move(name), {file, std::max<int64_t>(node.source().begin.line, 1)}};
  if (depth > kDeepest) setting.fail("{} is nested over {} deep", setting.name, kDeepest);
  const auto add = [&](const toml::node& child, std::string child_name) {
    if (setting.children.size() == Setting::kMostItems)
      setting.fail("{} is over the limit of {} items", setting.name, Setting::kMostItems);
    setting.children.push_back(from_node(child, std::move(child_name), file, depth + 1));
  };
  if (const auto* text = node.as_string()) setting.value = text->get();
  if (const auto* integer = node.as_integer()) setting.value = integer->get();
  if (const auto* number = node.as_floating_point()) setting.value = number->get();
  if (const auto* list = node.as_array()) {
    setting.value = Setting::List{};
    for (const toml::node& item : *list) add(item, setting.name);
  }
  if (const auto* table = node.as_table()) {
    setting.value = Setting::Table{};
    for (const auto& [key, member] : *table) add(member, std::string(key.str()));
    std::ranges::stable_sort(setting.children, {},
                             [](const Setting& child) { return child.origin.line; });
  }
  return setting;
}

}  // namespace

Setting Setting::read(const std::filesystem::path& file, const std::string& name,
                      int64_t newest_version) {
  Setting root = from_node(parse_toml(file), name, file, 0);
  if (const Setting* version = root.find("version");
      version && (version->integer() < 1 || version->integer() > newest_version)) {
    version->fail("it has version {}, and this assay reads up to version {}", version->integer(),
                  newest_version);
  }
  return root;
}

const std::string& Setting::text() const {
  if (!is<std::string>()) fail("{} must be a string", name);
  return std::get<std::string>(value);
}

int64_t Setting::integer() const {
  if (!is<int64_t>()) fail("{} must be an integer", name);
  return std::get<int64_t>(value);
}

double Setting::number() const {
  if (is<int64_t>()) return static_cast<double>(integer());
  if (!is<double>()) fail("{} must be a number", name);
  return std::get<double>(value);
}

std::string Setting::spelling() const {
  if (is<double>()) return fmt::format("{:#}", number());
  return is<int64_t>() ? fmt::to_string(integer()) : text();
}

std::vector<Setting> Setting::items() const { return is<List>() ? children : std::vector{*this}; }

const std::vector<Setting>& Setting::members() const {
  if (!is<Table>()) fail("{} must be a table", name);
  return children;
}

const Setting* Setting::find(std::string_view key) const { return find_named(members(), key); }

const Setting& Setting::at(std::string_view key) const {
  if (const Setting* member = find(key)) return *member;
  fail("{} lacks the key '{}'", name, key);
}

void Setting::allow_only(const std::vector<std::string>& keys) const {
  for (const Setting& member : members()) {
    if (std::ranges::count(keys, member.name) == 0)
      member.fail("{} has no key '{}'{}", name, member.name, suggestion(member.name, keys));
  }
}

size_t Setting::one_of(const std::vector<std::string>& words) const {
  const auto found = std::ranges::find(words, lower_case(text()));
  if (found == words.end()) fail("{} cannot be {:?}{}", name, text(), suggestion(text(), words));
  return found - words.begin();
}

}  // namespace assay
