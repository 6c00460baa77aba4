#include "properties/subjects/usage.h"
#include "core/device/task.h"

#include <cmath>

namespace assay {

Usage Usage::of_compiled_code(Processor processor) {
  return {.only_on = processor,
          .timed_on = processor,
          .can_be_simulated = false,
          .runs = kRunsWithEachGarbage,
          .priority = 16,
          .has_zeroed_accumulators = true,
          .has_positive_epsilon = true};
}

Recipe Usage::adapt(const BufferSpec& buffer, Recipe recipe) const {
  constexpr int kLastLevelInRange = 2;
  if (has_zeroed_accumulators && buffer.role == BufferRole::accumulator)
    return {.pattern = Pattern::zeros};
  if (has_indices_in_range && recipe.pattern == Pattern::indices &&
      recipe.level > kLastLevelInRange)
    recipe.level = 1;
  recipe.values = values_of(buffer);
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
