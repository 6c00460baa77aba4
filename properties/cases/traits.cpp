#include "properties/cases/traits.h"
#include "properties/subjects/program/program_subject.h"

#include <fmt/format.h>

#include <algorithm>

namespace assay {
namespace {

void mark(Traits& traits, Trait trait, bool holds) { traits[std::move(trait)] |= holds ? 1 : 0; }

void mark_size(Traits& traits, const std::string& name, int64_t size, const SizeRange& range) {
  constexpr std::array<int64_t, 7> kStarts{0, 1, 2, 33, 1025, 32769, INT64_MAX};
  for (size_t i = 0; i + 1 < kStarts.size(); ++i) {
    const int64_t first = kStarts[i];
    const int64_t last = kStarts[i + 1] - 1;
    if (last < range.min || first > range.max) continue;
    std::string label = fmt::to_string(first);
    if (last > first) label += i + 2 == kStarts.size() ? " or more" : fmt::format(" to {}", last);
    mark(traits, {"shapes", name, label}, size >= first && size <= last);
  }
  for (const int64_t stride : range.strides) {
    // Any size is on or beside a multiple of a short one.
    if (stride < 8 || range.min == range.max || stride >= range.max) continue;
    mark(traits, {"shapes", name, "whole tiles"}, size > 0 && size % stride == 0);
    mark(traits, {"shapes", name, "one over"}, size > 1 && size % stride == 1);
    mark(traits, {"shapes", name, "one under"}, (size + 1) % stride == 0);
  }
}

void mark_values(Traits& traits, const Subject& subject, const BufferSpec& spec,
                 const Recipe& recipe) {
  const auto edge = [&](const char* label, Pattern pattern, bool is_at_level = true) {
    mark(traits, {"edges", spec.name, label}, recipe.pattern == pattern && is_at_level);
  };
  if (!spec.indexed_axis.empty()) {
    edge("repeats", Pattern::indices, recipe.level == 2 || recipe.level == -1);
    if (!subject.usage().has_indices_in_range)
      edge("out of range", Pattern::indices, recipe.level >= 3);
    return;
  }
  if (!is_float(spec.dtype(subject.dtype()))) return;
  if (subject.op().is_binning()) {
    edge("bin edges", Pattern::bin_edges);
    edge("one bin", Pattern::one_bin);
  } else {
    edge("exact sums", Pattern::small_integers);
    edge("far from 0", Pattern::offset);
    if (recipe.values == ValueSet::any) edge("masked", Pattern::masked);
  }
  if (recipe.values != ValueSet::any) return;
  edge("NaN or infinity", Pattern::special);
  edge("subnormal", Pattern::subnormal);
  edge("near overflow", Pattern::huge);
}

void mark_layout(Traits& traits, const Subject& subject, const Case& test) {
  mark(traits, {"edges", "layout", "offset"}, !test.offsets.empty());
  if (!subject.usage().strided.empty())
    mark(traits, {"edges", "layout", "padded"}, !test.paddings.empty());
  if (subject.usage().in_place) mark(traits, {"edges", "layout", "in place"}, test.is_in_place);
  if (subject.domain().strides_over_grid(test.knobs))
    mark(traits, {"edges", "layout", "grid stride"}, test.most_blocks > 0);
}

}  // namespace

Traits traits_of(const Subject& subject, const Case& test) {
  Traits traits;
  for (const auto& [name, range] : subject.ranges(test.knobs).value_or(SizeRanges{}))
    mark_size(traits, name, test.sizes.at(name), range);
  for (const auto& [name, choices] : subject.knobs()) {
    for (const int64_t choice : choices)
      mark(traits, {"schedules", name, fmt::to_string(choice)}, test.knobs.at(name) == choice);
  }
  for (const auto& [name, input] : test.inputs) {
    if (const auto* recipe = std::get_if<Recipe>(&input))
      mark_values(traits, subject, *find_named(subject.op().buffers, name), *recipe);
  }
  mark_layout(traits, subject, test);
  for (const Cell& cell : lowered_cells(subject, test))
    mark(traits, {"operations", cell.op, std::string(name_of(cell.dtype))}, true);
  return traits;
}

}  // namespace assay
