#include "core/base/op.h"

#include <algorithm>
#include <cmath>

#include <fmt/ranges.h>
#include "core/base/error.h"
#include "core/base/util/text.h"

namespace assay {
namespace {

template <class Spec, class Value>
void check_all(const std::string& op, const std::vector<Spec>& specs, const Named<Value>& values) {
  for (const auto& [name, value] : values) {
    if (!find_named(specs, name)) throw InputError("{} takes no '{}'", op, name);
  }
  for (const Spec& spec : specs) {
    const auto value = values.find(spec.name);
    if (value == values.end()) throw InputError("{} needs a value for {}", op, spec.name);
    spec.check(value->second);
  }
}

}  // namespace

int64_t extent_of(const std::string& axis, const Sizes& sizes) {
  const auto size = sizes.find(axis);
  return size == sizes.end() ? std::stoll(axis) : size->second;
}

Shape BufferSpec::shape(const Sizes& sizes) const {
  if (form) return form(sizes).shape;
  Shape result;
  for (const std::string& axis : axes) result.push_back(extent_of(axis, sizes));
  return result;
}

void ScalarSpec::check(float value) const {
  if (!std::isfinite(value)) throw InputError("{} must be a finite f32, not {}", name, value);
  if (role == ScalarRole::bin_width && value <= 0) {
    throw InputError("{} must be above 0, not {}", name, value);
  }
  if (role == ScalarRole::epsilon && value < 0) {
    throw InputError("{} must be at least 0, not {}", name, value);
  }
}

void SizeSpec::check(int64_t value) const {
  if (value < min) throw InputError("{} must be at least {}, not {}", name, min, value);
  if (value > max()) throw InputError("{} must be at most {}, not {}", name, max(), value);
}

void OpSignature::define(std::string_view formula) {
  definition = fmt::format("program {}\n", name);
  for (const BufferSpec& buffer : buffers) {
    if (!has_contents(buffer.role)) continue;
    definition += fmt::format("input {}: {}[{}]\n", buffer.name, name_of(buffer.dtype(DType::f32)),
                              fmt::join(buffer.axes, ", "));
  }
  for (const ScalarSpec& scalar : scalars)
    definition += fmt::format("input {}: f32\n", scalar.name);
  definition += fmt::format("output {}\n", formula);
}

bool OpSignature::empties_result(const std::string& size) const {
  return std::ranges::count(result().axes, size) > 0;
}

bool OpSignature::is_binning() const {
  return std::ranges::any_of(buffers,
                             [](const BufferSpec& spec) { return spec.binning.has_value(); });
}

void OpSignature::check(const Sizes& values) const {
  check_all(name, sizes, values);
  for (const BufferSpec& buffer : buffers) element_count(buffer.shape(values));
}

void OpSignature::check(const Scalars& values) const { check_all(name, scalars, values); }

std::vector<std::string> op_names() {
  std::vector<std::string> names;
  for (const OpSignature& op : all_ops()) names.push_back(op.name);
  return names;
}

const OpSignature* find_op(std::string_view name) { return find_named(all_ops(), name); }

const OpSignature& op_named(std::string_view name) {
  if (const OpSignature* op = find_op(name)) return *op;
  throw InputError("there is no op named {:?}{}", name, suggestion(name, op_names()));
}

const HostTensor& OpCall::buffer(std::string_view name) const {
  const BufferSpec* spec = find_named(op->buffers, name);
  if (!spec) throw InputError("{} has no buffer named '{}'", op->name, name);
  return buffers.at(spec - op->buffers.data());
}

std::string format_sizes(const std::vector<SizeSpec>& specs, const Sizes& sizes) {
  std::string text;
  for (const SizeSpec& spec : specs) {
    text += fmt::format("{}{}={}", text.empty() ? "" : " ", spec.name, sizes.at(spec.name));
  }
  return text;
}

}  // namespace assay
