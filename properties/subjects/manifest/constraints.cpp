#include "properties/subjects/manifest/constraints.h"

#include <cmath>

#include "core/base/util/integer.h"
#include "properties/cases/random.h"

namespace assay {
namespace {

/// Where one size might go: the requirements' own numbers, their multiples, quotients and
/// differences, and a spread of others.
std::set<int64_t> destinations_of(const Constraints& constraints, const std::string& name,
                                  const Bindings& bindings) {
  constexpr int64_t kFurthest = int64_t{1} << 61;
  constexpr int64_t kNeighbours = 8;
  if (const auto listed = constraints.choices.find(name); listed != constraints.choices.end())
    return {listed->second.begin(), listed->second.end()};
  const int64_t size = std::min(bindings.at(name), kFurthest);
  std::set<int64_t> all;
  for (int64_t step = 1; step <= kNeighbours; ++step) all.insert({size - step, size + step});
  for (int64_t power = 1; power < kFurthest && power / 4 <= size; power *= 2)
    all.insert({power, size / power});
  for (const Expression& requirement : constraints.required) {
    std::set<int64_t> marks = requirement.landmarks(bindings);
    std::erase_if(marks, [](int64_t mark) { return mark < 0 || mark > kFurthest; });
    for (const int64_t mark : marks) {
      // From the remainder that it has to the one that it needs.
      for (const int64_t other : marks) all.insert(size - mark + other);
      if (mark == 0) continue;
      all.insert({mark - 1, mark, mark + 1, size / mark * mark, round_up(size, mark)});
      for (const auto& other : bindings) {
        if (other.second > 0) all.insert({mark / other.second, ceil_div(mark, other.second)});
      }
    }
  }
  return all;
}

}  // namespace

std::vector<std::string> Constraints::names() const {
  std::vector<std::string> all;
  for (const auto& size : sizes) all.push_back(size.first);
  for (const Knob& knob : knobs) all.push_back(knob.name);
  for (const auto& stride : row_axes) all.push_back(stride.first);
  return all;
}

Bindings Constraints::bind(const Knobs& knob_values, const Sizes& size_values) const {
  Bindings bindings = knob_values;
  bindings.insert(size_values.begin(), size_values.end());
  for (const auto& [stride, axis] : row_axes) bindings[stride] = extent_of(axis, size_values);
  return bindings;
}

int Constraints::count_broken(const Bindings& bindings) const {
  int broken = 0;
  for (const auto& [name, listed] : choices)
    broken += std::ranges::count(listed, bindings.at(name)) == 0 ? 1 : 0;
  for (const Expression& requirement : required)
    broken += requirement.try_evaluate(bindings).value_or(0) == 0 ? 1 : 0;
  return broken;
}

std::optional<Sizes> Constraints::nearest(const Knobs& knob_values, Sizes from,
                                          const SizeRanges& within) const {
  for (int broken = count_broken(bind(knob_values, from)); broken > 0;) {
    const Bindings bindings = bind(knob_values, from);
    std::pair<int, double> best{broken, 0};
    Sizes moved = from;
    for (const auto& [name, size] : from) {
      Sizes tried = from;
      for (const int64_t destination : destinations_of(*this, name, bindings)) {
        if (!within.at(name).contains(destination)) continue;
        tried[name] = destination;
        const double distance = std::abs(std::log1p(static_cast<double>(destination)) -
                                         std::log1p(static_cast<double>(size)));
        const std::pair score{count_broken(bind(knob_values, tried)), distance};
        if (score < best) std::tie(best, moved) = std::tie(score, tried);
      }
    }
    if (best.first == broken) return std::nullopt;
    std::tie(broken, from) = std::tie(best.first, moved);
  }
  return from;
}

std::optional<Sizes> Constraints::witness(const Knobs& knob_values) const {
  constexpr int kStarts = 12;
  Random random("witness", 0, Random::placed, 0);
  for (int start = 0; start < kStarts; ++start) {
    Sizes from;
    for (const auto& [name, range] : sizes) {
      from[name] = start == 0 ? std::clamp<int64_t>(1, range.min, range.max)
                              : random.draw(gen::size(
                                    {range.min, std::min(range.max, INT64_MAX / 4), {kWarpSize}}));
    }
    if (std::optional<Sizes> found = nearest(knob_values, from, sizes)) return found;
  }
  return std::nullopt;
}

}  // namespace assay
