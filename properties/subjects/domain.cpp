#include "properties/subjects/domain.h"

#include <algorithm>

namespace assay {

SizeRanges up_to(SizeRanges ranges, const Sizes& sizes) {
  for (auto& [name, range] : ranges) range.max = sizes.at(name);
  return ranges;
}

void rule_out_empty_tables(const OpSignature& op, SizeRanges& ranges) {
  for (const BufferSpec& buffer : op.buffers) {
    if (const auto table = ranges.find(buffer.indexed_axis); table != ranges.end())
      table->second.min = std::clamp<int64_t>(1, table->second.min, table->second.max);
  }
}

bool BoxDomain::allows(const Knobs& /*knobs*/, const Sizes& sizes) const {
  return std::ranges::all_of(multiples_, [&](const auto& multiple) {
    return sizes.at(multiple.first) % multiple.second == 0;
  });
}

std::optional<Sizes> BoxDomain::nearest_allowed(const Knobs& /*knobs*/, const Sizes& sizes,
                                                const SizeRanges& within) const {
  Sizes rounded = sizes;
  for (const auto& [name, multiple] : multiples_) {
    int64_t& size = rounded.at(name);
    size -= size % multiple;
    if (size < within.at(name).min) size += multiple;
    if (!within.at(name).contains(size)) return std::nullopt;
  }
  return rounded;
}

}  // namespace assay
