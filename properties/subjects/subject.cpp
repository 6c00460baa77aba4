#include "properties/subjects/subject.h"

#include <fmt/format.h>

namespace assay {

std::string Subject::name() const {
  if (!info_.name.empty()) return info_.name;
  return info_.manifest_file ? info_.manifest_file->filename().string() : target();
}

std::optional<SizeRanges> Subject::ranges(const Knobs& knobs, const Sizes& fixed) const {
  std::optional<SizeRanges> all = domain_->ranges(knobs);
  if (!all) return std::nullopt;
  for (const auto& [name, size] : fixed) {
    SizeRange& range = all->at(name);
    if (!range.contains(size)) return std::nullopt;
    range.min = range.max = size;
  }
  return all;
}

bool Subject::allows(const Knobs& knobs, const Sizes& sizes) const {
  return domain_->allows(knobs, sizes) && reference_->allows(sizes);
}

std::optional<Sizes> Subject::nearest_allowed(const Knobs& knobs, const Sizes& sizes,
                                              const SizeRanges& within) const {
  std::optional<Sizes> found = domain_->nearest_allowed(knobs, sizes, within);
  return found && reference_->allows(*found) ? found : std::nullopt;
}

bool Subject::allows_layout(const Case& test) const {
  if (test.paddings.empty() && !test.is_in_place) return true;
  const auto is_strided = [&](const auto& padding) {
    return usage_.strided.contains(padding.first);
  };
  if (!std::ranges::all_of(test.paddings, is_strided) || (test.is_in_place && !usage_.in_place))
    return false;
  const std::vector<BufferDesc> all = buffers(test);
  for (const BufferDesc& buffer : all) {
    if (!buffer.overwrites) continue;
    // One buffer has one stride, so both of its names must take it.
    const BufferDesc& input = all[*buffer.overwrites];
    if (buffer.shape != input.shape ||
        (test.is_in_place && test.paddings.contains(input.name) &&
         buffer.name == usage_.in_place->output && !usage_.strided.contains(buffer.name)))
      return false;
  }
  return domain_->allows_layout(test, all);
}

bool Subject::takes(const Knobs& knobs, const Sizes& sizes) const {
  return ranges(knobs, sizes) && (sizes.size() < op().sizes.size() || allows(knobs, sizes));
}

bool Subject::takes(const Case& test) const {
  const auto is_in_range = [&](const auto& range) {
    return range.second.contains(test.scalars.at(range.first));
  };
  const auto has_own_shape = [&](const auto& input) {
    const auto* literal = std::get_if<Literal>(&input.second);
    const BufferSpec* spec = find_named(op().buffers, input.first);
    return !literal || !spec || !spec->form || (*literal)->shape() == stored_shape(*spec, test);
  };
  return takes(test.knobs, test.sizes) && allows_layout(test) &&
         std::ranges::all_of(usage_.scalars, is_in_range) &&
         std::ranges::all_of(test.inputs, has_own_shape);
}

std::optional<std::string> Subject::find_broken_promise(const Case& test) const {
  const auto is_bounded = [&](const BufferSpec& spec) {
    return spec.range || usage_.values_of(spec) != ValueSet::any;
  };
  if (!usage_.has_indices_in_range && std::ranges::none_of(op().buffers, is_bounded))
    return std::nullopt;
  const OpCall call = make_call(op(), dtype(), test);
  for (const BufferSpec& spec : op().buffers) {
    if (spec.role != BufferRole::input) continue;
    const HostTensor& input = call.buffer(spec.name);
    const ValueSet values = is_float(input.dtype()) ? usage_.values_of(spec) : ValueSet::any;
    const bool must_be_in_range = usage_.has_indices_in_range && !spec.indexed_axis.empty();
    const Bins bins = Bins::of(spec, test.sizes, test.scalars);
    const auto count = static_cast<double>(bins.count);
    for (int64_t i = 0; i < input.size(); ++i) {
      const double value = input.value(i);
      if (!is_among(values, value, input.dtype()))
        return fmt::format("{} holds {:g}, which values = {:?} rules out", spec.name, value,
                           kValueSetNames[values]);
      if (bins.range && (input.at(i).to_integer() < bins.range->min ||
                         input.at(i).to_integer() > bins.range->max))
        return fmt::format("{} holds {}, which is outside its range", spec.name, value);
      if (must_be_in_range && (value < 0 || value >= count))
        return fmt::format("{} holds {}, which indices = \"in_range\" rules out", spec.name, value);
    }
  }
  return std::nullopt;
}

std::vector<BufferDesc> Subject::buffers(const Case& test) const {
  std::vector<BufferDesc> all = reference_->buffers(test.sizes);
  domain_->lay_out(test, all);
  for (BufferDesc& buffer : all) {
    if (test.offsets.contains(buffer.name)) buffer.offset = test.offsets.at(buffer.name);
    if (test.paddings.contains(buffer.name)) buffer.pad_rows(test.paddings.at(buffer.name));
  }
  if (test.is_in_place) {
    find_named(all, usage_.in_place->output)->overwrites =
        find_named(all, usage_.in_place->input) - all.data();
  }
  for (BufferDesc& buffer : all) {
    if (!buffer.overwrites) continue;
    buffer.offset = all[*buffer.overwrites].offset;
    buffer.strides = all[*buffer.overwrites].strides;
  }
  return all;
}

double Subject::work(const Knobs& knobs, const Sizes& sizes) const {
  const std::optional<double> own = domain_->work(knobs, sizes);
  return own ? *own : reference_->work(sizes);
}

bool Subject::fits(const Knobs& knobs, const Sizes& sizes, int64_t max_elements) const {
  constexpr double kFewTiles = 4;
  // This leaves out a program's results, which work() counts, as it is far cheaper.
  if (reference_->largest_in_signature(sizes) > max_elements) return false;
  const double steps = work(knobs, sizes);
  const auto budget = static_cast<double>(max_elements);
  if (steps <= 2 * budget) return true;

  // The work of one tile is the least that any case costs.
  const SizeRanges all = *ranges(knobs);
  Sizes least;
  for (const auto& [name, range] : all) least[name] = std::clamp<int64_t>(1, range.min, range.max);
  const double tile = domain_->work(knobs, least).value_or(0);
  return tile > budget && steps <= kFewTiles * tile;
}

Task task_for(const Subject& subject, const Case& test) {
  // A lone GPU thread takes about 200 ns over an element, and a CPU many seconds over the largest.
  const double longest =
      test.is_sampled && subject.usage().only_on == Processor::cpu ? 4 * kLongestRun : kLongestRun;
  const double by_work =
      std::min(2 + 2e-7 * subject.reference().formula_steps(test.sizes), longest);
  return {.buffers = subject.buffers(test),
          .run = [&](Device& device, DeviceTensors tensors) { subject.run(test, device, tensors); },
          .runs = test.runs,
          .time_limit = subject.usage().time_limit.value_or(by_work),
          .capability = subject.usage().capability};
}

}  // namespace assay
