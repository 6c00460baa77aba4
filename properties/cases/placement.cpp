#include "properties/cases/placement.h"

#include <algorithm>
#include <cmath>

#include "core/base/util/integer.h"
#include "properties/cases/random.h"
#include "properties/cases/sample.h"
#include "properties/cases/special_cases.h"

namespace assay {
namespace {

/// Two lines of these along the longest axis share at most 2^level places, and over a quarter of
/// that if they are long enough.
Recipe signs_sharing(int level, const Shape& shape, uint64_t seed) {
  int excess = 0;
  for (const int64_t extent : shape)
    excess = std::max(excess, ceil_log2(std::max<int64_t>(extent, 1)) - level);
  return {Pattern::signs, -(excess + 1) / 2, 1, seed};
}

Recipe recipe_for(const BufferSpec& spec, Placement::Data data, const Case& test, uint64_t seed) {
  // An offset overflows at the far end of a table, where few random indices fall.
  if (!spec.indexed_axis.empty() || spec.range)
    return {Pattern::indices, data == Placement::probe || test.is_sampled ? -1 : 1, 1, seed};
  if (spec.binning)
    return {data == Placement::probe ? Pattern::one_bin : Pattern::in_bins, 0, 1, seed};
  if (spec.role == BufferRole::input && !is_float(spec.dtype(DType::f32)))
    return {Pattern::signed_integers, data == Placement::probe ? 1 : 6, 1, seed};
  if (data == Placement::last_spike) return {Pattern::last_spike, 8, 1, seed};
  if (data == Placement::positive) return {Pattern::positive, -1, 1, seed};
  if (data == Placement::small) return {Pattern::positive, -4, 1, seed};
  if (data == Placement::signs) return signs_sharing(11, spec.shape(test.sizes), seed);
  if (data == Placement::few_signs) return signs_sharing(6, spec.shape(test.sizes), seed);
  if (data == Placement::probe) return {Pattern::small_integers, 1, 1, seed};
  return data == Placement::negative ? Recipe{Pattern::negative, 8, 1, seed} : Recipe{.seed = seed};
}

/// For each result that the signature lacks: the sizes that its axes grow with, outermost first.
std::vector<Placement::Axes> further_result_axes(const Reference& reference) {
  const Sizes usual = reference.typical_sizes();
  if (!reference.allows(usual)) return {};
  const size_t first = reference.signature().buffers.size();
  const std::vector<BufferDesc> before = reference.buffers(usual);
  std::vector<std::vector<std::pair<int64_t, std::string>>> places(before.size() - first);
  for (const SizeSpec& size : reference.signature().sizes) {
    Sizes doubled = usual;
    doubled[size.name] *= 2;
    if (places.empty() || !reference.allows(doubled)) continue;
    const std::vector<BufferDesc> after = reference.buffers(doubled);
    for (size_t i = 0; i < places.size() && after.size() == before.size(); ++i) {
      const Shape& shape = before[first + i].shape;
      const auto changed = std::ranges::mismatch(shape, after[first + i].shape).in1;
      if (changed != shape.end()) places[i].emplace_back(changed - shape.begin(), size.name);
    }
  }
  std::vector<Placement::Axes> all;
  for (auto& own : places) {
    std::ranges::stable_sort(own, {}, [](const auto& place) { return place.first; });
    Placement::Axes& axes = all.emplace_back();
    for (const auto& place : own) axes.push_back(place.second);
  }
  return all;
}

}  // namespace

std::vector<Knobs> Placement::settings(size_t most) const {
  constexpr int kDraws = 2000;
  Random random(subject_.name(), sampling_.seed, Random::knobs, -1);
  std::set<Knobs> seen;
  std::set<std::pair<std::string, int64_t>> covered;
  std::vector<Knobs> widening;
  std::vector<Knobs> others;
  for (int draw = 0; draw < kDraws && widening.size() < most; ++draw) {
    Knobs knobs = sampling_.pins.knobs;
    bool is_widening = draw == 0;
    for (const auto& [name, choices] : subject_.knobs()) {
      // Both extremes come first.
      const int64_t extreme = draw == 0 ? std::ranges::max(choices) : std::ranges::min(choices);
      const int64_t value =
          knobs.emplace(name, draw < 2 ? extreme : random.among(choices)).first->second;
      is_widening = is_widening || !covered.contains({name, value});
    }
    if (!seen.insert(knobs).second || (!is_widening && others.size() >= most)) continue;
    if (!subject_.ranges(knobs, sampling_.pins.sizes_for(subject_.op()))) continue;
    covered.insert(knobs.begin(), knobs.end());
    (is_widening ? widening : others).push_back(std::move(knobs));
  }
  std::ranges::move(others, std::back_inserter(widening));
  widening.resize(std::min(widening.size(), most));
  return widening;
}

std::vector<Placement::Axes> Placement::buffer_axes() const {
  if (buffer_axes_) return *buffer_axes_;
  std::vector<Axes>& all = buffer_axes_.emplace();
  const auto add = [&](Axes axes) {
    if (!axes.empty() && std::ranges::count(all, axes) == 0) all.push_back(std::move(axes));
  };
  for (const BufferSpec& spec : subject_.op().buffers) {
    Axes axes;
    for (const std::string& axis : spec.axes) {
      const SizeSpec* size = find_named(subject_.op().sizes, axis);
      // A batch is not what makes a kernel's work large.
      if (size && !size->is_batch) axes.push_back(axis);
    }
    add(std::move(axes));
  }
  std::ranges::for_each(further_result_axes(subject_.reference()), add);
  return all;
}

std::vector<const BufferSpec*> Placement::free_floats() const {
  std::vector<const BufferSpec*> floats;
  for (const BufferSpec& spec : subject_.op().buffers) {
    if (spec.role == BufferRole::input && is_float(spec.dtype(subject_.dtype())) &&
        !sampling_.pins.inputs.contains(spec.name))
      floats.push_back(&spec);
  }
  return floats;
}

SizeRanges Placement::ranges(const Knobs& knobs) const {
  return *subject_.ranges(knobs, sampling_.pins.sizes_for(subject_.op()));
}

Sizes Placement::modest(const Knobs& knobs, int64_t length) const {
  const auto is_along_rows = [axes = buffer_axes()](const std::string& size) {
    return std::ranges::any_of(axes, [&](const Axes& own) { return own.back() == size; });
  };
  Sizes sizes;
  for (const auto& [name, range] : ranges(knobs))
    sizes[name] = std::clamp(is_along_rows(name) ? length : 3, range.min, range.max);
  return sizes;
}

std::optional<Sizes> Placement::quick(const Knobs& knobs, const std::string& kept,
                                      Sizes wanted) const {
  constexpr int64_t kMostElements = int64_t{1} << 18;
  constexpr double kMostSteps = 0x1p21;
  SizeRanges within = ranges(knobs);
  within.at(kept).max = wanted.at(kept);
  for (bool has_shrunk = true; has_shrunk;) {
    Sizes next;
    for (const auto& [name, range] : within)
      next[name] = std::clamp(std::max<int64_t>(wanted[name], 1), range.min, range.max);
    const std::optional<Sizes> sizes = subject_.nearest_allowed(knobs, next, within);
    if (sizes && subject_.largest_buffer(*sizes) <= kMostElements &&
        subject_.reference().formula_steps(*sizes) <= kMostSteps)
      return sizes;
    has_shrunk = false;
    for (auto& [name, size] : wanted) {
      if (name == kept || size <= 1) continue;
      size = size * 3 / 4;
      has_shrunk = true;
    }
  }
  return std::nullopt;
}

std::optional<Sizes> Placement::grown(const Knobs& knobs, Sizes sizes, const Axes& axes,
                                      double elements) const {
  const SizeRanges within = ranges(knobs);
  for (const std::string& axis : axes) {
    double others = 1;
    for (const std::string& other : axes)
      others *= other == axis ? 1 : static_cast<double>(std::max<int64_t>(sizes[other], 1));
    sizes[axis] = std::clamp(static_cast<int64_t>(std::ceil(elements / others)), sizes[axis],
                             within.at(axis).max);
  }
  return subject_.nearest_allowed(knobs, sizes, within);
}

Case Placement::place_anyway(const Knobs& knobs, const Sizes& sizes, Data data,
                             int64_t index) const {
  Case test = generate_case_at(subject_, sampling_, knobs, sizes, index);
  test.most_blocks = 0;
  sample_if_large(subject_, test);
  if (data != drawn || test.is_sampled) set_data(test, data);
  return test;
}

bool Placement::is_summed(const std::string& name, const Sizes& sizes) const {
  return std::ranges::none_of(subject_.reference().buffers(sizes), [&](const BufferDesc& buffer) {
    return is_result(buffer.role) && std::ranges::count(buffer.shape, sizes.at(name)) > 0;
  });
}

void Placement::set_data(Case& test, Data data) const {
  const OpSignature& op = subject_.op();
  const auto is_long_sum = [&](const auto& size) {
    return size.second > kLongSum && subject_.reference().has_fp8() &&
           is_summed(size.first, test.sizes);
  };
  if (data == probe && std::ranges::any_of(test.sizes, is_long_sum)) data = few_signs;
  for (auto& [name, input] : test.inputs) {
    const BufferSpec& spec = *find_named(op.buffers, name);
    if (auto* recipe = std::get_if<Recipe>(&input))
      *recipe = subject_.usage().adapt(spec, recipe_for(spec, data, test, recipe->seed));
  }
  // Plain scalars leave as few results as can be to overflow, and no bin too narrow to aim at.
  for (const ScalarSpec& spec : op.scalars) {
    if (!sampling_.pins.scalars.contains(spec.name))
      test.scalars[spec.name] = subject_.usage().nearest(spec.name, spec.typical_value());
  }
}

std::optional<Case> Placement::place(const Knobs& knobs, const Sizes& sizes, Data data,
                                     int64_t index) const {
  if (subject_.largest_buffer(sizes) > int64_t{1} << 40) return std::nullopt;
  Case test = place_anyway(knobs, sizes, data, index);
  const bool is_judgeable = test.is_sampled ? Sample::is_possible(subject_.reference(), sizes)
                                            : is_judgeable_whole(subject_, sizes);
  return is_judgeable ? std::optional(std::move(test)) : std::nullopt;
}

bool is_judgeable_whole(const Subject& subject, const Sizes& sizes) {
  return subject.largest_buffer(sizes) <= int64_t{1} << 25 &&
         subject.reference().oracle_steps(sizes) <= 1.2e7;
}

void sample_if_large(const Subject& subject, Case& test) {
  const auto is_given = [](const auto& input) {
    return std::holds_alternative<Literal>(input.second);
  };
  const bool is_large = subject.reference().oracle_steps(test.sizes) > 1.4e6;
  test.is_sampled = std::ranges::none_of(test.inputs, is_given) &&
                    (!is_judgeable_whole(subject, test.sizes) ||
                     (is_large && Sample::is_possible(subject.reference(), test.sizes)));
  if (!test.is_sampled) return;
  test.paddings.clear();
  test.is_in_place = false;
  test.runs = 1;
}

}  // namespace assay
