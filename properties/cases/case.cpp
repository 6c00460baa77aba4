#include "properties/cases/case.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/base/error.h"

namespace assay {
namespace {

constexpr size_t kMostValuesShown = 16;

/// Where the values are that `stands_out` holds for, and what they are: "[3] = 1, [977] = nan".
template <class Test>
std::string list_values(const HostTensor& tensor, Test stands_out) {
  std::vector<std::string> shown;
  size_t count = 0;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (stands_out(i) && ++count <= kMostValuesShown)
      shown.push_back(
          fmt::format("{} = {}", format_position(tensor.shape(), i), to_string(tensor.at(i))));
  }
  if (count > kMostValuesShown)
    shown.push_back(fmt::format("and {} more", count - kMostValuesShown));
  return fmt::to_string(fmt::join(shown, ", "));
}

/// Shrinking sets to 0 what a failure does not need. Where it could not, the values most likely to
/// matter are the extremes and those that are not finite.
std::string describe_long(const HostTensor& tensor) {
  int64_t zeros = 0;
  std::optional<int64_t> least;
  std::optional<int64_t> greatest;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const double value = tensor.value(i);
    zeros += tensor.at(i).bits == 0 ? 1 : 0;
    if (!std::isfinite(value)) continue;
    if (!least || value < tensor.value(*least)) least = i;
    if (!greatest || value > tensor.value(*greatest)) greatest = i;
  }
  if (zeros == tensor.size()) return "zeros";
  if (2 * zeros > tensor.size())
    return "zeros, but " + list_values(tensor, [&](int64_t i) { return tensor.at(i).bits != 0; });
  return fmt::format("{} values, whose extremes are {}", tensor.size(),
                     list_values(tensor, [&](int64_t i) {
                       return i == least || i == greatest || !std::isfinite(tensor.value(i));
                     }));
}

std::string describe(const Input& input) {
  if (const auto* recipe = std::get_if<Recipe>(&input)) {
    if (recipe->pattern == Pattern::zeros) return "zeros";
    return fmt::format("{} at level {}{}", name_of(recipe->pattern), recipe->level,
                       recipe->period == 1 ? "" : fmt::format(" in one row of {}", recipe->period));
  }
  const HostTensor& tensor = *std::get<Literal>(input);
  if (std::cmp_greater(tensor.size(), kMostValuesShown)) return describe_long(tensor);
  std::vector<std::string> shown;
  for (int64_t i = 0; i < tensor.size(); ++i) shown.push_back(to_string(tensor.at(i)));
  return fmt::format("[{}]", fmt::join(shown, ", "));
}

}  // namespace

Sizes Pins::sizes_for(const OpSignature& op) const {
  Sizes result;
  Named<std::string> sources;
  const auto fix = [&](const std::string& name, int64_t value, const std::string& source) {
    const auto [known, is_new] = result.emplace(name, value);
    sources.emplace(name, source);
    if (known->second != value) {
      throw InputError("{} is {} in {} but {} in {}", name, known->second, sources.at(name), value,
                       source);
    }
  };
  for (const auto& [name, value] : sizes) {
    if (find_named(op.sizes, name)) fix(name, value, "--set");
  }
  for (const auto& [name, tensor] : inputs) {
    const BufferSpec* spec = find_named(op.buffers, name);
    for (size_t axis = 0; spec && axis < spec->axes.size(); ++axis) {
      const std::string& size = spec->axes[axis];
      const int64_t extent = tensor->shape().at(axis);
      if (find_named(op.sizes, size)) {
        fix(size, extent, name);
      } else if (extent != extent_of(size, {})) {
        throw InputError("axis {} of {} must have extent {}, not {}", axis, name, size, extent);
      }
    }
  }
  return result;
}

Shape stored_shape(const BufferSpec& spec, const Case& test) {
  // It is prime, so an index that wraps at a power of two reads other values.
  constexpr int64_t kTileElements = 1048573;
  const Shape shape = spec.shape(test.sizes);
  return test.is_sampled ? Shape{std::min(element_count(shape), kTileElements)} : shape;
}

OpCall make_call(const OpSignature& op, DType dtype, const Case& test) {
  // A sampled case repeats its values.
  OpCall call{&op, dtype, test.sizes, test.scalars, {}, !test.is_sampled};

  for (const BufferSpec& spec : op.buffers) {
    HostTensor& tensor = call.buffers.emplace_back();
    if (!has_contents(spec.role)) continue;
    const auto input = test.inputs.find(spec.name);
    if (input == test.inputs.end())
      throw InputError("{} needs contents for {}", op.name, spec.name);
    const auto* recipe = std::get_if<Recipe>(&input->second);
    if (is_float(spec.dtype(dtype)))
      call.has_random_values &= recipe != nullptr && recipe->is_random();
    tensor = recipe ? materialize(*recipe, spec.dtype(dtype), stored_shape(spec, test),
                                  Bins::of(spec, test.sizes, test.scalars))
                    : *std::get<Literal>(input->second);
  }
  return call;
}

int64_t largest_buffer(const OpSignature& op, const Sizes& sizes) {
  int64_t largest = 0;
  for (const BufferSpec& spec : op.buffers) {
    double elements = 1;
    for (const std::string& axis : spec.axes)
      elements *= static_cast<double>(extent_of(axis, sizes));
    largest = std::max(largest, static_cast<int64_t>(std::min(elements, 0x1p62)));
  }
  return largest;
}

double formula_steps(const OpSignature& op, const Sizes& sizes) {
  const auto largest = static_cast<double>(largest_buffer(op, sizes));
  const bool is_indexed = std::ranges::any_of(
      op.buffers, [](const BufferSpec& spec) { return !spec.indexed_axis.empty(); });
  if (is_indexed || op.is_binning()) return largest;
  double product = 1;
  for (const auto& size : sizes) product *= static_cast<double>(size.second);
  return std::max(product, largest);
}

void cut(const OpSignature& op, Case& test, const std::string& size, int64_t first,
         int64_t length) {
  test.sizes[size] = length;
  for (auto& [name, input] : test.inputs) {
    auto* literal = std::get_if<Literal>(&input);
    if (literal == nullptr) continue;
    const Shape shape = find_named(op.buffers, name)->shape(test.sizes);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (const int64_t spare = (*literal)->shape()[axis] - shape[axis]; spare > 0)
        *literal = make_literal((*literal)->crop(axis, std::min(first, spare), shape[axis]));
    }
  }
}

std::vector<std::string> describe(const OpSignature& op, const Case& test) {
  std::vector<std::string> lines{format_sizes(op.sizes, test.sizes)};
  for (const auto& [name, value] : test.scalars) lines[0] += fmt::format(" {}={}", name, value);
  for (const auto& [name, value] : test.knobs) lines[0] += fmt::format(" {}={}", name, value);
  for (const auto& [name, offset] : test.offsets)
    lines[0] += fmt::format(", {} at offset {}", name, offset);
  for (const auto& [name, padding] : test.paddings)
    lines[0] += fmt::format(", rows of {} padded by {}", name, padding);
  if (test.most_blocks > 0) lines[0] += fmt::format(", grid cut to {}", test.most_blocks);
  if (test.is_in_place) lines[0] += ", in place";
  lines[0].erase(0, lines[0].find_first_not_of(", "));
  for (const auto& [name, input] : test.inputs)
    lines.push_back(fmt::format("{} = {}", name, describe(input)));
  return lines;
}

}  // namespace assay
