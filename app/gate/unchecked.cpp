#include "app/gate/unchecked.h"

#include <fmt/ranges.h>

#include "core/catalog/catalog.h"
#include "properties/outside/outside_subject.h"

namespace assay {
namespace {

void add_promises(const Manifest& manifest, std::vector<std::string>& all) {
  const Usage& usage = manifest.usage;
  std::vector<std::string> bounds;
  for (const auto& [name, range] : manifest.constraints.sizes) {
    if (const auto listed = manifest.constraints.choices.find(name);
        listed != manifest.constraints.choices.end()) {
      bounds.push_back(fmt::format("{} = {}", name, fmt::join(listed->second, " or ")));
    } else if (range.min < range.max) {
      bounds.push_back(fmt::format("{} <= {} <= {}", range.min, name, range.max));
    }
  }
  for (const Expression& requirement : manifest.constraints.required)
    bounds.push_back(requirement.text());
  if (!bounds.empty())
    all.push_back(fmt::format("any sizes but those with {}", fmt::join(bounds, ", ")));
  if (usage.has_tame_values)
    all.emplace_back("NaN, infinities, and very large or small values (values = \"finite\")");
  if (usage.has_indices_in_range) all.emplace_back("indices out of range (indices = \"in_range\")");
  if (usage.alignment > size_of(manifest.dtype))
    all.push_back(fmt::format("buffers that are not aligned to {} bytes", usage.alignment));
  const OpSignature& op = manifest.specification->signature();
  const bool could_be_in_place = op.is_program() || op.main_input().axes == op.result().axes;
  if (could_be_in_place && !usage.in_place) all.emplace_back("use in place");
  if (manifest.source.kind == OutsideSource::library)
    all.emplace_back("the function's signature, which a library does not record");
}

/// A sum's radius grows with its depth, and past this length hides whole faults.
void add_long_sums(const Manifest& manifest, std::vector<std::string>& all) {
  constexpr int64_t kLong = 2048;
  const OpSignature& op = manifest.specification->signature();
  if (op.is_program() || !family_of(op.name).sum_depth || manifest.sum_depth) return;
  const auto is_long_sum = [&](const auto& size) {
    return size.second.max > kLong && std::ranges::count(op.separable, size.first) == 0;
  };
  if (std::ranges::none_of(manifest.constraints.sizes, is_long_sum)) return;
  const bool has_variance = op.name.starts_with("layernorm");
  all.push_back(fmt::format(
      "in sums of over {} terms, errors that the worst order would explain{} (give sum_depth)",
      kLong, has_variance ? ", as of a variance over n - 1" : ""));
}

}  // namespace

std::vector<std::string> left_unchecked(const Subject& subject, const Pins& pins,
                                        const Backends& backends, const Reach& reach) {
  std::vector<std::string> all;
  if (const auto* outside = dynamic_cast<const OutsideSubject*>(&subject)) {
    add_promises(outside->manifest(), all);
    add_long_sums(outside->manifest(), all);
    const bool is_narrow = 10 * std::ssize(reach.sizes) < reach.cases;
    if (is_narrow && !outside->manifest().constraints.required.empty() &&
        pins.sizes_for(subject.op()).empty())
      all.emplace_back("perhaps most of its sizes: few were found that satisfy what it requires");
  }
  const size_t settings = reach.settings.size();
  std::vector<std::string> fixed;
  for (const Sizes& values :
       {pins.sizes_for(subject.op()), subject.knobs().empty() ? Knobs{} : pins.knobs}) {
    for (const auto& [name, value] : values) fixed.push_back(fmt::format("{}={}", name, value));
  }
  for (const auto& [name, value] : pins.scalars) fixed.push_back(fmt::format("{}={}", name, value));
  for (const auto& input : pins.inputs) fixed.push_back("the given " + input.first);
  if (!fixed.empty()) all.push_back(fmt::format("anything but {}", fmt::join(fixed, ", ")));

  double possible = 1;
  for (const Knob& knob : subject.knobs())
    possible *=
        pins.knobs.contains(knob.name)
            ? 1
            : static_cast<double>(std::set(knob.choices.begin(), knob.choices.end()).size());
  if (static_cast<double>(settings) < possible)
    all.push_back(fmt::format("{:.0f} of the {:.0f} settings of its knobs",
                              possible - static_cast<double>(settings), possible));

  const auto has = [&](std::string_view name) {
    return std::ranges::count(backends, name, &Backend::name) > 0;
  };
  if (subject.usage().has_ptx && !has("cuda"))
    all.emplace_back("what only a GPU shows: its limit on registers, ptxas's own work, and time");
  if (!reach.is_simulated) all.emplace_back("races and stray reads that left every result right");
  for (const char* name : {"cpu", "cuda"}) {
    if (!subject.is_outside() && !has(name)) all.push_back(fmt::format("its code for {}", name));
  }
  return all;
}

}  // namespace assay
