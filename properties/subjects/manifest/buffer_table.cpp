#include "properties/subjects/manifest/buffer_table.h"

#include <fmt/ranges.h>

#include <algorithm>

#include <cmath>
#include "core/base/util/text.h"

namespace assay {
namespace {

DType read_dtype(const Setting& setting) {
  std::vector<std::string> names;
  for (const DType dtype : all_dtypes()) names.emplace_back(name_of(dtype));
  return all_dtypes()[setting.one_of(names)];
}

std::vector<Expression> read_expressions(const Setting& list,
                                         const std::vector<std::string>& names) {
  std::vector<Expression> all;
  for (const Setting& item : list.items()) all.emplace_back(item.spelling(), item.origin, names);
  if (all.empty()) list.fail("{} lists no value", list.name);
  return all;
}

Scalar read_preset(const Setting& setting, DType dtype) {
  if (is_float(dtype)) {
    if (std::isfinite(setting.number()) && std::abs(setting.number()) > format_of(dtype).largest())
      setting.fail("{} does not fit {}", setting.number(), name_of(dtype));
    return Scalar::from_double(dtype, setting.number());
  }
  const Scalar value = Scalar::from_integer(dtype, setting.integer());
  if (value.to_integer() != setting.integer())
    setting.fail("{} does not fit {}", setting.integer(), name_of(dtype));
  return value;
}

Shape evaluate_all(const std::vector<Expression>& expressions, const Bindings& bindings) {
  Shape values;
  for (const Expression& expression : expressions) {
    values.push_back(expression.evaluate(bindings));
    if (values.back() < 0)
      throw LaunchError("{}", expression.origin().says(
                                  fmt::format("{} is {}", expression.text(), values.back())));
  }
  return values;
}

}  // namespace

Named<DType> BufferTable::read_dtypes(const std::optional<Setting>& table) {
  Named<DType> dtypes;
  for (const Setting& entry : table ? table->members() : std::vector<Setting>{}) {
    if (const auto dtype = entry.find("dtype"); dtype && !entry.find("scratch"))
      dtypes[entry.name] = read_dtype(*dtype);
  }
  return dtypes;
}

BufferTable::BufferTable(const Setting& table, const std::vector<BufferDesc>& buffers, DType dtype,
                         const std::vector<std::string>& names) {
  for (const Setting& setting : table.members())
    entries_.push_back(read_entry(setting, buffers, dtype, names));
  for (Entry& entry : entries_) {
    if (const auto updates = table.at(entry.name).find("updates"))
      read_update(*updates, buffers, entry);
  }
  // The program itself may say that an output updates an input.
  for (const BufferDesc& buffer : buffers) {
    if (!buffer.overwrites) continue;
    const std::string& input = buffers[*buffer.overwrites].name;
    if (!find_named(entries_, buffer.name))
      entries_.push_back({buffer.name, table.origin, buffer.dtype});
    Entry& entry = *find_named(entries_, buffer.name);
    if (entry.updates == input) continue;
    if (!entry.updates.empty() || entry.preset || !entry.strides.empty() ||
        partner_of(input) != input)
      table.fail("the program says that {} updates {}, so [buffers] cannot say otherwise",
                 buffer.name, input);
    entry.updates = input;
  }
}

BufferTable::Entry BufferTable::read_entry(const Setting& setting,
                                           const std::vector<BufferDesc>& buffers, DType dtype,
                                           const std::vector<std::string>& names) {
  const BufferDesc* buffer = find_named(buffers, setting.name);
  Entry entry{setting.name, setting.origin, buffer ? buffer->dtype : dtype};
  if (const auto shape = setting.find("scratch")) {
    if (buffer != nullptr || std::ranges::count(names, setting.name) > 0)
      setting.fail("the name {} is taken, so a scratch buffer cannot have it", setting.name);
    setting.allow_only({"scratch", "dtype", "preset"});
    entry.shape = read_expressions(*shape, names);
    if (const auto own = setting.find("dtype")) entry.dtype = read_dtype(*own);
  } else if (buffer == nullptr) {
    std::vector<std::string> known;
    for (const BufferDesc& other : buffers) known.push_back(other.name);
    setting.fail("{} is no buffer of the reference's, and has no scratch = [SHAPE]{}", setting.name,
                 suggestion(setting.name, known));
  } else if (buffer->role == BufferRole::output) {
    setting.allow_only({"dtype", "strides", "preset", "updates"});
  } else {
    setting.allow_only({"dtype", "strides"});
  }
  if (const auto strides = setting.find("strides"); strides && buffer != nullptr) {
    entry.strides = read_expressions(*strides, names);
    if (entry.strides.size() != buffer->shape.size())
      strides->fail("{} has {} axes, and each needs a stride", entry.name, buffer->shape.size());
  }
  if (const auto preset = setting.find("preset")) entry.preset = read_preset(*preset, entry.dtype);
  return entry;
}

void BufferTable::read_update(const Setting& updates, const std::vector<BufferDesc>& buffers,
                              Entry& entry) const {
  const BufferDesc* input = find_named(buffers, updates.text());
  if (input == nullptr || input->role != BufferRole::input)
    updates.fail("there is no input named '{}' to update", updates.text());
  if (partner_of(input->name) != input->name) updates.fail("{} is updated twice", input->name);
  if (entry.preset || !entry.strides.empty())
    updates.fail("{} is the memory of {}, so it has no preset or strides of its own", entry.name,
                 input->name);
  if (input->dtype != entry.dtype)
    updates.fail("{} is {} and {} is {}, so they cannot be one buffer", entry.name,
                 name_of(entry.dtype), input->name, name_of(input->dtype));
  entry.updates = input->name;
}

void BufferTable::lay_out(const Bindings& bindings, std::vector<BufferDesc>& buffers) const {
  for (const Entry& entry : entries_) {
    BufferDesc* buffer = find_named(buffers, entry.name);
    if (buffer == nullptr) continue;
    const auto fail = [&](const std::string& what) {
      throw InputError("{}", entry.origin.says(what));
    };
    buffer->preset = entry.preset;
    try {
      buffer->strides = evaluate_all(entry.strides, bindings);
    } catch (const LaunchError& error) {
      throw InputError("{}", error.what());
    }
    for (size_t axis = 0; axis < buffer->strides.size(); ++axis) {
      if (static_cast<double>(buffer->strides[axis]) * static_cast<double>(buffer->shape[axis]) >
          0x1p56)
        fail(fmt::format("the strides {} of {} are too large", buffer->strides, entry.name));
    }
    if (buffer->overlaps_itself())
      fail(fmt::format("with shape {}, the strides {} make elements of {} overlap", buffer->shape,
                       buffer->strides, entry.name));
    if (entry.updates.empty()) continue;
    const BufferDesc* input = find_named(buffers, entry.updates);
    if (input->shape != buffer->shape)
      fail(fmt::format("{} has shape {} and {} has {}, so they cannot be one buffer", entry.name,
                       buffer->shape, input->name, input->shape));
    buffer->overwrites = input - buffers.data();
  }
}

std::vector<BufferDesc> BufferTable::scratch(const Bindings& bindings) const {
  std::vector<BufferDesc> all;
  for (const Entry& entry : entries_) {
    if (entry.shape.empty()) continue;
    all.push_back({.name = entry.name,
                   .dtype = entry.dtype,
                   .shape = evaluate_all(entry.shape, bindings),
                   .role = BufferRole::scratch,
                   .preset = entry.preset});
    const Shape& shape = all.back().shape;
    double elements = 1;
    for (const int64_t extent : shape) elements *= static_cast<double>(extent);
    if (elements > 0x1p56)
      throw InputError("{}", entry.origin.says(fmt::format("the shape {} of {} is too large", shape,
                                                           entry.name)));
  }
  return all;
}

bool BufferTable::has_updates() const {
  return std::ranges::any_of(entries_, [](const Entry& entry) { return !entry.updates.empty(); });
}

bool BufferTable::has_strides(std::string_view buffer) const {
  const Entry* entry = find_named(entries_, buffer);
  return entry != nullptr && !entry->strides.empty();
}

std::string BufferTable::partner_of(const std::string& buffer) const {
  for (const Entry& entry : entries_) {
    if (entry.updates == buffer) return entry.name;
    if (entry.name == buffer && !entry.updates.empty()) return entry.updates;
  }
  return buffer;
}

std::vector<Expression> BufferTable::expressions() const {
  std::vector<Expression> all;
  for (const Entry& entry : entries_) {
    all.insert(all.end(), entry.strides.begin(), entry.strides.end());
    all.insert(all.end(), entry.shape.begin(), entry.shape.end());
  }
  return all;
}

}  // namespace assay
