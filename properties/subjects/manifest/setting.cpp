#include "properties/subjects/manifest/setting.h"

#include <toml++/toml.h>

#include <algorithm>

#include "core/base/op.h"
#include "core/base/util/files.h"
#include "core/base/util/text.h"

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

const toml::node& node_in(const std::shared_ptr<const void>& node) {
  return *static_cast<const toml::node*>(node.get());
}

}  // namespace

Setting Setting::empty_table(std::string name, Origin origin) {
  const std::shared_ptr<const toml::node> table = std::make_shared<const toml::table>();
  return {std::move(name), std::move(origin), table};
}

Setting Setting::read(const std::filesystem::path& file, const std::string& name,
                      int64_t newest_version) {
  const std::shared_ptr<const toml::node> table = std::make_shared<toml::table>(parse_toml(file));
  Setting root(name, {file}, table);
  if (const std::optional<Setting> version = root.find("version");
      version && (version->integer() < 1 || version->integer() > newest_version)) {
    version->fail("it has version {}, and this assay reads up to version {}", version->integer(),
                  newest_version);
  }
  return root;
}

std::vector<Setting> Setting::children() const {
  std::vector<Setting> all;
  const auto add = [&](const toml::node& child, std::string child_name) {
    if (all.size() == kMostItems) fail("{} is over the limit of {} items", name, kMostItems);
    all.push_back({std::move(child_name),
                   {origin.file, std::max<int64_t>(child.source().begin.line, 1)},
                   Node(node_, &child)});
  };
  if (const toml::array* list = node_in(node_).as_array()) {
    for (const toml::node& item : *list) add(item, name);
  } else if (const toml::table* table = node_in(node_).as_table()) {
    for (const auto& [key, member] : *table) add(member, std::string(key.str()));
    std::ranges::stable_sort(all, {}, [](const Setting& child) { return child.origin.line; });
  }
  return all;
}

bool Setting::is_text() const { return node_in(node_).is_string(); }
bool Setting::is_integer() const { return node_in(node_).is_integer(); }
bool Setting::is_table() const { return node_in(node_).is_table(); }

const std::string& Setting::text() const {
  if (!is_text()) fail("{} must be a string", name);
  return node_in(node_).as_string()->get();
}

int64_t Setting::integer() const {
  if (!is_integer()) fail("{} must be an integer", name);
  return node_in(node_).as_integer()->get();
}

double Setting::number() const {
  if (!node_in(node_).is_number()) fail("{} must be a number", name);
  return is_integer() ? static_cast<double>(integer()) : node_in(node_).as_floating_point()->get();
}

std::string Setting::spelling() const {
  if (node_in(node_).is_floating_point()) return fmt::format("{:#}", number());
  return is_integer() ? fmt::to_string(integer()) : text();
}

std::string Setting::spelled_out() const {
  std::string all = name + "=" + (is_text() || node_in(node_).is_number() ? spelling() : "");
  for (const Setting& child : children()) all += child.spelled_out();
  return all + ";";
}

std::vector<Setting> Setting::items() const {
  return node_in(node_).is_array() ? children() : std::vector{*this};
}

std::vector<Setting> Setting::members() const {
  if (!is_table()) fail("{} must be a table", name);
  return children();
}

std::optional<Setting> Setting::find(std::string_view key) const {
  const std::vector<Setting> all = members();
  const Setting* member = find_named(all, key);
  return member ? std::optional(*member) : std::nullopt;
}

Setting Setting::at(std::string_view key) const {
  if (std::optional<Setting> member = find(key)) return std::move(*member);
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
