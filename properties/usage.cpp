#include "properties/usage.h"

#include <cmath>

namespace assay {

Recipe Usage::adapt(const BufferSpec& buffer, Recipe recipe) const {
  constexpr int kLastLevelInRange = 2;
  if (outside_on && buffer.role == BufferRole::accumulator) return {.pattern = Pattern::zeros};
  if (has_indices_in_range && recipe.pattern == Pattern::indices &&
      recipe.level > kLastLevelInRange)
    recipe.level = 1;
  recipe.is_tame = has_tame_values;
  return recipe;
}

float Usage::nearest(const std::string& scalar, float value) const {
  const auto found = scalars.find(scalar);
  if (found == scalars.end()) return value;
  const auto& [min, max, choices] = found->second;
  if (choices.empty()) return std::clamp(value, min, max);
  return std::ranges::min(choices, {}, [&](float choice) { return std::abs(choice - value); });
}

}  // namespace assay
