#include "core/catalog/target.h"

#include <fmt/ranges.h>

#include <charconv>

namespace assay {
namespace {

std::string family_target(const Family& family, const Variant& variant, std::string_view schedule,
                          DType dtype) {
  return fmt::format("{}{}.{}_family_{}_{}_{}", kTargetPrefix, family.category, family.op,
                     variant.name, schedule, name_of(dtype));
}

/// Removes what follows the last `separator`, and gives it.
std::string_view take_last(std::string_view& text, char separator) {
  const size_t position = text.rfind(separator);
  const std::string_view last = text.substr(position + 1);
  text = text.substr(0, position == std::string_view::npos ? 0 : position);
  return last;
}

/// Reads the op's sizes, each followed by one separator, from the front of `text`.
std::optional<Sizes> take_sizes(std::string_view& text, const OpSignature& op) {
  Sizes sizes;
  for (const SizeSpec& spec : op.sizes) {
    const auto [end, error] = std::from_chars(text.begin(), text.end(), sizes[spec.name]);
    if (error != std::errc() || end == text.end()) return std::nullopt;
    text.remove_prefix(end + 1 - text.begin());
  }
  return sizes;
}

}  // namespace

std::string target_of(const Instance& instance) {
  const Family& family = *instance.family;
  const Variant& variant = instance.variant();
  const std::string schedule = to_string(instance.schedule);
  if (!instance.sizes) return family_target(family, variant, schedule, instance.dtype);

  std::vector<int64_t> extents;
  for (const SizeSpec& spec : family.signature().sizes)
    extents.push_back(instance.sizes->at(spec.name));
  const bool is_plainest = &variant == &family.variants.front();
  return fmt::format("{}{}{}.{}{}{}{}{}_{}", kTargetPrefix,
                     instance.layer == Layer::authored ? "authored." : "",
                     family.operation == "activation" ? family.operation : family.category,
                     family.op, fmt::join(extents, "x"), extents.size() == 1 ? "x" : "_",
                     is_plainest ? "" : variant.name + "_", schedule, name_of(instance.dtype));
}

std::string sweep_target(const Family& family, const Variant& variant, DType dtype) {
  return family_target(family, variant, "any", dtype);
}

// Reads loosely, and accepts a reading only if it prints as the same target.
std::optional<Instance> parse_target(std::string_view target) {
  target = short_target(target);
  std::string_view scope = target;
  std::string_view name = take_last(scope, '.');
  const std::optional<DType> dtype = parse_dtype(take_last(name, '_'));
  if (!dtype) return std::nullopt;

  for (const Family& family : all_families()) {
    if (!name.starts_with(family.op)) continue;
    std::string_view rest = name.substr(family.op.size());
    const std::optional<Sizes> sizes = take_sizes(rest, family.signature());
    const std::optional<Schedule> schedule = parse_schedule(take_last(rest, '_'));
    if (!schedule) continue;
    const Layer layer = scope.starts_with("authored.") ? Layer::authored : Layer::logical;
    for (const Variant& variant : family.variants) {
      Instance instance{&family, *dtype, *schedule, sizes, layer};
      instance.schedule.variant = variant.name;
      if (short_target(target_of(instance)) == target) return instance;
    }
  }
  return std::nullopt;
}

}  // namespace assay
