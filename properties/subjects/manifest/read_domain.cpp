#include <algorithm>
#include <utility>

#include "core/base/util/files.h"
#include "core/base/util/text.h"
#include "core/tensor/parse.h"
#include "properties/cases/random.h"
#include "properties/subjects/manifest/manifest.h"

namespace assay {
namespace {

std::vector<Setting> listed_values(const Setting& entry) {
  std::vector<Setting> items = entry.items();
  if (items.empty()) entry.fail("{} lists no value", entry.name);
  return items;
}

/// A range's ends, or else every value.
std::vector<Setting> given_values(const Setting& entry) {
  if (!entry.is_table()) return listed_values(entry);
  entry.allow_only({"min", "max"});
  std::vector ends{entry.at("min"), entry.at("max")};
  if (ends[0].number() > ends[1].number()) entry.fail("{} has its min above its max", entry.name);
  return ends;
}

template <class Spec, class Value>
Value checked(const Spec& spec, Value value, const Setting& item) {
  try {
    spec.check(value);
    return value;
  } catch (const InputError& error) {
    item.fail("{}", error.what());
  }
}

void read_size(const Setting& entry, const SizeSpec& spec, Constraints& constraints) {
  constexpr int64_t kLargestSize = int64_t{1} << 60;
  std::vector<int64_t> values;
  for (const Setting& item : given_values(entry))
    values.push_back(std::min(checked(spec, item.integer(), item), kLargestSize));
  constraints.sizes[spec.name] = {std::ranges::min(values), std::ranges::max(values)};
  if (!entry.is_table()) constraints.choices[spec.name] = values;
}

ScalarRange read_scalar(const Setting& entry, const ScalarSpec& spec) {
  std::vector<float> values;
  for (const Setting& item : given_values(entry))
    values.push_back(checked(spec, static_cast<float>(item.number()), item));
  return {std::ranges::min(values), std::ranges::max(values),
          entry.is_table() ? std::vector<float>{} : values};
}

Knob read_knob(const Setting& entry) {
  // One that holds numbers may be a knob of that name, if something uses it.
  if (std::ranges::count(manifest_keys(), entry.name) > 0 &&
      (entry.items().empty() || !entry.items().front().is_integer() || entry.name == "alignment"))
    entry.fail("{} belongs above [domain]", entry.name);
  Knob knob{entry.name};
  const std::vector<Setting> values = given_values(entry);
  for (const Setting& item : values) {
    knob.choices.push_back(item.integer());
    if (knob.choices.back() < 0) item.fail("{} cannot be negative", entry.name);
  }
  if (!entry.is_table()) return knob;
  const int64_t last = knob.choices.back();
  knob.choices.pop_back();
  if (std::cmp_greater_equal(last - knob.choices.front(), Setting::kMostItems))
    entry.fail("a knob has at most {} values", Setting::kMostItems);
  while (knob.choices.back() < last) knob.choices.push_back(knob.choices.back() + 1);
  return knob;
}

/// The program is first read at the domain's least sizes, or if it cannot take those its greatest.
std::shared_ptr<const Reference> read_program(const Setting& program, const Setting& domain,
                                              const Storage& storage) {
  const std::filesystem::path file = path_in(program);
  const std::string text = read_text(file, tensor::kMaxTextBytes >> 20);
  std::optional<std::string> problem;
  for (const bool is_least : {true, false}) {
    Sizes ambient;
    for (const Setting& entry : domain.members()) {
      const std::vector<Setting> values = given_values(entry);
      const Setting& value = is_least ? values.front() : values.back();
      if (value.is_integer()) ambient[entry.name] = value.integer();
    }
    try {
      return Reference::of_program(text, storage, ambient);
    } catch (const tensor::ParseError& error) {
      if (!problem) problem = fmt::format("{}:{}", file.string(), error.what());
    }
  }
  throw InputError("{}", *problem);
}

std::shared_ptr<const Reference> read_reference(const Setting& root, const Setting& domain,
                                                const Storage& storage) {
  const std::optional<Setting> program = root.find("program");
  if (program && root.find("op")) program->fail("give either op or program, not both");
  try {
    if (program) return read_program(*program, domain, storage);
    return Reference::of_op(all_ops()[root.at("op").one_of(op_names())], storage);
  } catch (const StorageError& error) {
    root.at("buffers").at(error.buffer).fail("{}", error.what());
  }
}

/// Such an entry would pass for a knob, and leave its size or scalar untried.
void refuse_other_case(const Setting& domain, const std::string& name) {
  if (domain.find(name)) return;
  for (const Setting& entry : domain.members()) {
    if (lower_case(entry.name) == lower_case(name))
      entry.fail("{} must be spelled {}", entry.name, name);
  }
}

void read_requirements(const Setting& required, Constraints& constraints) {
  constexpr size_t kMostRequirements = 32;
  const std::vector<Setting> items = required.items();
  if (items.size() > kMostRequirements)
    required.fail("require has at most {} expressions", kMostRequirements);
  for (const Setting& item : items)
    constraints.required.emplace_back(item.spelling(), item.origin, constraints.names());
}

/// Under the first knobs that have any, and then under random ones.
std::optional<Case> find_witness(const Constraints& constraints, const Reference& reference) {
  constexpr int kAttempts = 300;
  Random random("witness", 0, Random::knobs, 0);
  std::set<Knobs> tried;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    Knobs knobs;
    for (const Knob& knob : constraints.knobs)
      knobs[knob.name] = attempt == 0 ? knob.choices.front() : random.among(knob.choices);
    if (!tried.insert(knobs).second) continue;
    Sizes greatest;
    for (const auto& [name, range] : constraints.sizes) greatest[name] = range.max;
    for (const auto& sizes :
         {constraints.witness(knobs), constraints.nearest(knobs, greatest, constraints.sizes)}) {
      if (sizes && reference.allows(*sizes)) return Case{knobs, *sizes};
    }
  }
  return std::nullopt;
}

/// Blames the first requirement that cannot be met along with those before it.
Case require_witness(const Manifest& manifest, const Setting& domain) {
  if (auto witness = find_witness(manifest.constraints, *manifest.reference)) return *witness;
  Constraints fewer = manifest.constraints;
  fewer.required.clear();
  if (!find_witness(fewer, *manifest.reference))
    domain.fail("the program takes none of the sizes tried from this domain");
  for (const Expression& requirement : manifest.constraints.required) {
    fewer.required.push_back(requirement);
    if (!find_witness(fewer, *manifest.reference)) break;
  }
  const Expression& culprit = fewer.required.back();
  throw InputError("{}",
                   culprit.origin().says(fmt::format(
                       "found no sizes and knobs in [domain] that satisfy {:?}{}", culprit.text(),
                       fewer.required.size() > 1 ? " and what is required before it" : "")));
}

}  // namespace

void read_domain(const Setting& root, const Storage& storage, Manifest& manifest) {
  constexpr size_t kMostKnobs = 32;
  const std::optional<Setting> given = root.find("domain");
  const Setting domain = given ? *given : Setting::empty_table("[domain]", root.origin);
  manifest.reference = read_reference(root, domain, storage);
  const OpSignature& op = manifest.reference->signature();
  Constraints& constraints = manifest.constraints;
  for (const ScalarSpec& spec : op.scalars) refuse_other_case(domain, spec.name);
  for (const SizeSpec& spec : op.sizes) {
    refuse_other_case(domain, spec.name);
    if (const std::optional<Setting> entry = domain.find(spec.name)) {
      read_size(*entry, spec, constraints);
    } else if (spec.default_value) {
      constraints.sizes[spec.name] = {*spec.default_value, *spec.default_value};
    } else {
      domain.fail("[domain] lacks the size {0}, as in: {0} = {{ min = 1, max = 4096 }}", spec.name);
    }
  }
  for (const Setting& entry : domain.members()) {
    if (const ScalarSpec* spec = find_named(op.scalars, entry.name)) {
      manifest.usage.scalars[entry.name] = read_scalar(entry, *spec);
    } else if (find_named(op.buffers, entry.name)) {
      entry.fail("{} is a buffer, so it cannot be a knob", entry.name);
    } else if (!find_named(op.sizes, entry.name)) {
      constraints.knobs.push_back(read_knob(entry));
    }
    if (constraints.knobs.size() > kMostKnobs) entry.fail("there are at most {} knobs", kMostKnobs);
  }
  for (const BufferSpec& spec : op.buffers) {
    if (spec.axes.size() > 1) constraints.row_axes[stride_name(spec.name)] = spec.axes.back();
  }
  if (const std::optional<Setting> required = root.find("require"))
    read_requirements(*required, constraints);
  manifest.witness = require_witness(manifest, domain);
}

}  // namespace assay
