#include "app/workload/given.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <set>

#include "core/base/error.h"
#include "core/base/npy.h"
#include "core/device/recording_device.h"
#include "properties/cases/case_source.h"
#include "properties/subjects/catalog/catalog_subject.h"
#include "properties/subjects/program/program_subject.h"

namespace assay {
namespace {

Named<std::string> split_assignments(std::string_view flag, const std::vector<std::string>& words) {
  Named<std::string> assignments;
  for (const std::string& word : words) {
    const size_t equals = word.find('=');
    if (equals == 0 || equals == std::string::npos || equals + 1 == word.size()) {
      throw InputError("{} takes NAME=VALUE, not {:?}", flag, word);
    }
    if (!assignments.emplace(word.substr(0, equals), word.substr(equals + 1)).second) {
      throw InputError("{} gives {} twice", flag, word.substr(0, equals));
    }
  }
  return assignments;
}

template <class Number>
Number parse_number(const std::string& name, std::string_view text) {
  Number number{};
  const std::string_view digits = text.substr(text.starts_with('+') ? 1 : 0);
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  if (error != std::errc() || end != digits.end()) {
    throw InputError("{} must be {}, not {:?}", name,
                     std::is_integral_v<Number> ? "a 64-bit integer" : "a number that fits f32",
                     text);
  }
  return number;
}

/// Whether assay chooses the schedule of any of them, so that --set may fix a schedule's knobs.
bool has_schedules(const Subjects& subjects) {
  const auto is_compiled_here = [](const auto& subject) { return !subject->usage().only_on; };
  return subjects.empty() || std::ranges::any_of(subjects, is_compiled_here);
}

const BufferSpec& find_input(const std::string& name, const Subjects& subjects) {
  std::set<std::string> known;
  for (const auto& subject : subjects) {
    for (const BufferSpec& spec : subject->op().buffers) {
      if (!has_contents(spec.role)) continue;
      if (spec.name == name) return spec;
      known.insert(spec.name);
    }
  }
  throw InputError("there is no input named {:?}; there are {}", name, fmt::join(known, ", "));
}

/// With "variant", which is set as they are.
std::set<std::string> knob_names(const Subjects& subjects, bool has_programs) {
  std::set<std::string> names{"variant"};
  for (const auto& knob : Schedule().knobs()) names.insert(knob.first);
  if (!has_schedules(subjects)) names.clear();
  for (const auto& subject : subjects) {
    for (const Knob& knob : subject->knobs()) names.insert(knob.name);
  }
  for (const Knob& knob : lowering_knobs()) {
    if (has_programs) names.insert(knob.name);
  }
  return names;
}

}  // namespace

Shape merged_axes(const BufferSpec& spec, Shape shape) {
  shape.resize(shape.size() - std::min(shape.size(), spec.axes.size() - 1));
  return shape;
}

Given::Given(const Options& options, const Subjects& subjects, bool has_random_programs)
    : has_programs_(has_random_programs || std::ranges::any_of(subjects, [](const auto& subject) {
                      return subject->info().program_text.has_value();
                    })) {
  for (const std::string& name : options.dtypes) {
    const std::optional<DType> dtype = parse_dtype(name);
    if (!dtype)
      throw InputError(
          "{:?} is not a dtype: the catalog has f32, f16 and bf16, and programs also f64, i1, i32 "
          "and i64",
          name);
    if (is_storage_only(*dtype))
      throw InputError("--dtype cannot be {}: give it to a buffer, in a manifest's [buffers]",
                       name);
    dtypes_.push_back(*dtype);
  }
  for (const auto& [name, value] : split_assignments("--set", options.settings))
    read_setting(name, value, subjects);
  Knobs scheduling = pins_.knobs;
  std::erase_if(scheduling,
                [](const auto& knob) { return !Schedule().knobs().contains(knob.first); });
  if (has_schedules(subjects)) Schedule().with(scheduling).check();
  if (!options.inputs.empty()) read_inputs(options.inputs, subjects);
  // The oracle also evaluates programs that do not lower to kernels.
  if (options.backends != std::vector<std::string>{"oracle"}) check_programs(subjects);
  for (const auto& subject : subjects) {
    if (subject->domain().is_stated()) check_stated_domain(*subject);
  }
}

// A stated domain is what its kernel was promised, so nothing outside it could count against
// it.
void Given::check_stated_domain(const Subject& subject) const {
  const auto is_in_range = [&](const auto& scalar) {
    return subject.usage().nearest(scalar.first, scalar.second) == scalar.second;
  };
  if (std::ranges::all_of(pins_.scalars, is_in_range) && generate_case(subject, {.pins = pins_}, 0))
    return;
  Named<std::string> fixed;
  for (const Sizes& values : {pins_.sizes_for(subject.op()), pins_.knobs}) {
    for (const auto& [name, value] : values) fixed[name] = fmt::format(" {}={}", name, value);
  }
  for (const auto& [name, value] : pins_.scalars) fixed[name] = fmt::format(" {}={}", name, value);
  std::string listed;
  for (const auto& setting : fixed) listed += setting.second;
  throw InputError("the domain of {} and what it requires leave no case{}{}", subject.target(),
                   listed.empty() ? "" : " with", listed);
}

// Left alone, a program that the sizes make ill typed or too large would only fail to run.
void Given::check_programs(const Subjects& subjects) const {
  for (const auto& subject : subjects) {
    if (!subject->info().program_text || !subject->knobs().empty()) continue;
    const Case test{.sizes = sizes_or_typical(*subject)};
    try {
      record(task_for(*subject, test));
    } catch (const InputError& error) {
      const std::string sizes = format_sizes(subject->op().sizes, test.sizes);
      throw InputError("{}{}{}: {}", subject->op().name, sizes.empty() ? "" : " with ", sizes,
                       error.what());
    }
  }
}

Sizes Given::sizes_or_typical(const Subject& subject) const {
  Sizes sizes = pins_.sizes_for(subject.op());
  sizes.merge(subject.reference().typical_sizes());
  return sizes;
}

bool Given::wants(const Subject& subject) const {
  const std::optional<Instance>& instance = subject.info().instance;
  return (dtypes_.empty() || std::ranges::count(dtypes_, subject.dtype()) > 0) &&
         (variant_.empty() || (instance && instance->schedule.variant == variant_));
}

std::optional<DType> Given::dtype() const {
  return dtypes_.size() == 1 ? std::optional(dtypes_.front()) : std::nullopt;
}

void Given::read_setting(const std::string& name, const std::string& value,
                         const Subjects& subjects) {
  std::set<std::string> names = knob_names(subjects, has_programs_);
  std::set<std::string> variants;
  const bool is_knob = names.contains(name);
  for (const auto& subject : subjects) {
    if (const SizeSpec* size = find_named(subject->op().sizes, name)) {
      size->check(pins_.sizes[name] = parse_number<int64_t>(name, value));
      return;
    }
    if (const ScalarSpec* scalar = find_named(subject->op().scalars, name)) {
      scalar->check(pins_.scalars[name] = parse_number<float>(name, value));
      return;
    }
    for (const SizeSpec& size : subject->op().sizes) names.insert(size.name);
    for (const ScalarSpec& scalar : subject->op().scalars) names.insert(scalar.name);
    if (const std::optional<Instance>& instance = subject->info().instance)
      variants.insert(instance->schedule.variant);
  }
  if (!is_knob)
    throw InputError("nothing chosen has a {:?} to set; there are {}", name,
                     fmt::join(names, ", "));
  if (name != "variant") {
    const int64_t number = pins_.knobs[name] = parse_number<int64_t>(name, value);
    const Knob* knob = find_named(lowering_knobs(), name);
    if (knob && knob->choices.size() == 2 && std::ranges::count(knob->choices, number) == 0)
      throw InputError("{} must be 0 or 1, not {}", name, number);
  } else if (variants.contains(value)) {
    variant_ = value;
  } else {
    throw InputError("nothing chosen has the variant {:?}; there are {}", value,
                     fmt::join(variants, ", "));
  }
}

void Given::read_inputs(const std::vector<std::string>& assignments, const Subjects& subjects) {
  const OpSignature& op = subjects.front()->op();
  const Named<std::string> files = split_assignments("--input", assignments);
  // An array is read one way only, and ops differ in what their buffers hold.
  for (const auto& file : files) {
    const BufferSpec& spec = find_input(file.first, subjects);
    for (const auto& subject : subjects) {
      const BufferSpec* other = find_named(subject->op().buffers, spec.name);
      if (!other || other->axes != spec.axes) {
        throw InputError("--input {} does not suit {}: name only the ops that it is for", spec.name,
                         subject->op().name);
      }
    }
  }
  // The main input comes first in the signature, and so decides the dtype.
  for (const BufferSpec& spec : op.buffers) {
    if (!files.contains(spec.name)) continue;
    HostTensor tensor = read_npy(files.at(spec.name));
    if (dtypes_.empty() && !spec.fixed_dtype) {
      const bool has_own = std::ranges::count(subjects, tensor.dtype(), &Subject::dtype) > 0;
      dtypes_.push_back(has_own ? tensor.dtype() : subjects.front()->dtype());
    }
    check_shape(op, spec, tensor.shape());
    add_input(op, spec, files.at(spec.name), std::move(tensor));
  }
  for (const BufferSpec& spec : op.buffers) {
    if (spec.binning) assume_bins(op, spec.name, *spec.binning);
  }
  pins_.sizes_for(op);
}

// Merging leading axes must not pair up elements, or index an axis, other than NumPy would.
void Given::check_shape(const OpSignature& op, const BufferSpec& spec, const Shape& shape) const {
  const bool is_table = !spec.axes.empty() && std::ranges::count(op.buffers, spec.axes.front(),
                                                                 &BufferSpec::indexed_axis) > 0;
  if ((!op.merges_leading_axes || is_table) && shape.size() != spec.axes.size())
    throw InputError("{} has {} axes, and its array has shape {}", spec.name, spec.axes.size(),
                     shape);
  if (!op.merges_leading_axes) return;
  const Shape own = merged_axes(spec, shape);
  if (element_count(own) == 1) return;
  for (const auto& [name, other_shape] : file_shapes_) {
    const BufferSpec& other = *find_named(op.buffers, name);
    if (other.axes.front() == spec.axes.front() && merged_axes(other, other_shape) != own)
      throw InputError("{} has shape {} but {} has {}", name, other_shape, spec.name, shape);
  }
}

void Given::add_input(const OpSignature& op, const BufferSpec& spec, const std::string& file,
                      HostTensor tensor) {
  if (dtypes_.size() > 1) throw InputError("--input takes one --dtype at a time");
  const DType wanted = spec.dtype(dtype().value_or(DType::f32));
  if (tensor.dtype() != wanted) {
    HostTensor converted = tensor.cast(wanted);
    if (!is_float(wanted) && converted.values() != tensor.values()) {
      throw InputError("{}: {} holds {}, and these values do not all fit", file, spec.name,
                       name_of(wanted));
    }
    notes_.push_back(fmt::format("{} was converted from {} to {}", file, name_of(tensor.dtype()),
                                 name_of(wanted)));
    int64_t overflowed = 0;
    for (int64_t i = 0; i < tensor.size(); ++i) {
      if (std::isinf(converted.value(i)) && !std::isinf(tensor.value(i))) ++overflowed;
    }
    if (overflowed > 0)
      notes_.back() += fmt::format(", and {} of its values overflowed to infinity", overflowed);
    tensor = std::move(converted);
  }
  file_shapes_[spec.name] = tensor.shape();
  const Shape folded =
      op.merges_leading_axes ? fold_shape(tensor.shape(), spec.axes.size()) : tensor.shape();
  if (folded != tensor.shape())
    notes_.push_back(
        fmt::format("{} has shape {} and is read as {}", file, tensor.shape(), folded));
  tensor.reshape(folded);
  pins_.inputs[spec.name] = make_literal(std::move(tensor));
}

// Generated bins would mostly miss real data, and an empty histogram checks nothing.
void Given::assume_bins(const OpSignature& op, const std::string& input, const Binning& binning) {
  constexpr int64_t kDefaultBins = 256;
  const auto data = pins_.inputs.find(input);
  if (data == pins_.inputs.end()) return;
  double lowest = HUGE_VAL;
  double highest = -HUGE_VAL;
  for (const double value : data->second->values()) {
    if (std::isfinite(value))
      std::tie(lowest, highest) = std::pair(std::min(lowest, value), std::max(highest, value));
  }
  if (lowest > highest) lowest = highest = 0;

  std::vector<std::string> assumed;
  const std::string& axis = binning.axis;
  if (find_named(op.sizes, axis) != nullptr && !pins_.sizes_for(op).contains(axis)) {
    pins_.sizes[axis] = kDefaultBins;
    assumed.push_back(fmt::format("{}={}", axis, kDefaultBins));
  }
  const auto assume = [&](const Binning::Number& number, float value) {
    if (const float* constant = std::get_if<float>(&number)) return *constant;
    const auto& name = std::get<std::string>(number);
    if (pins_.scalars.emplace(name, value).second)
      assumed.push_back(fmt::format("{}={}", name, value));
    return pins_.scalars.at(name);
  };
  const float lo = assume(binning.origin, static_cast<float>(lowest));
  // A little over, since the upper edge is open.
  const double span = highest > lo ? (highest - lo) * (1 + 0x1p-10) : std::max(1.0F, std::abs(lo));
  const double width =
      span / static_cast<double>(std::max<int64_t>(1, extent_of(axis, pins_.sizes_for(op))));
  assume(binning.width, static_cast<float>(std::clamp<double>(width, 0x1p-149,
                                                              std::numeric_limits<float>::max())));
  if (!assumed.empty())
    notes_.push_back(fmt::format("assuming {}, to span the data", fmt::join(assumed, " ")));
}

}  // namespace assay
