#include "python/engine/request.h"

#include "core/base/target_prefix.h"
#include "properties/subjects/promises.h"
#include "python/engine/python_subject.h"
#include "python/engine/traced_reference.h"

namespace assay::python {
namespace {

std::shared_ptr<const ListedDomain> domain_from(nb::handle request) {
  SizeRanges ranges;
  for (const nb::handle size : request.attr("sizes")) {
    ranges[field<std::string>(size, "name")] = {
        .min = field<int64_t>(size, "low"),
        .max = field<int64_t>(size, "high"),
        .spacing = Spacing{field<int64_t>(size, "step"), field<Shape>(size, "choices")}};
  }
  return std::make_shared<ListedDomain>(ranges, field<std::set<int64_t>>(request, "numbers"),
                                        field<std::set<int64_t>>(request, "edges"));
}

OpSignature signature_from(nb::handle request, Usage& usage) {
  OpSignature op{.name = field<std::string>(request, "name"), .merges_leading_axes = false};
  for (const nb::handle size : request.attr("sizes"))
    op.sizes.push_back({field<std::string>(size, "name")});
  for (const nb::handle slot : request.attr("slots")) {
    op.buffers.push_back(
        {.name = field<std::string>(slot, "name"),
         .role = BufferRole::input,
         .axes = field<std::vector<std::string>>(slot, "axes"),
         .fixed_dtype = dtype_named(field<std::string>(slot, "dtype")),
         .values = field<bool>(slot, "is_fraction") ? ValueRange::fractions : ValueRange::both});
    if (const auto ends = field<Ends>(slot, "ends"))
      op.buffers.back().range = {std::to_string(ends->first), std::to_string(ends->second + 1)};
  }
  for (const auto& [name, count] : field<Named<int>>(request, "variants")) {
    op.scalars.push_back({name, ScalarRole::factor});
    ScalarRange& range = usage.scalars[name];
    for (int i = 0; i < count; ++i) range.choices.push_back(static_cast<float>(i));
  }
  return op;
}

}  // namespace

std::shared_ptr<const Subject> subject_from(nb::handle request, const Device& device,
                                            Harness& harness) {
  Usage usage = PythonSubject::usage_on(device);
  Contract contract;
  const auto words = field<Named<std::string>>(request, "promises");
  read_promises(
      [&](const char* key, const std::vector<std::string>& choices) -> size_t {
        return words.contains(key) ? std::ranges::find(choices, words.at(key)) - choices.begin()
                                   : 0;
      },
      usage, contract);
  usage.values = kValueSetNames.parse(field<std::string>(request, "values")).value();
  usage.favoured_multiple = field<int64_t>(request, "favoured_multiple");
  usage.time_limit = field<std::optional<double>>(request, "timeout");
  const std::shared_ptr<const ListedDomain> domain = domain_from(request);
  const auto reference = std::make_shared<TracedReference>(
      signature_from(request, usage), dtype_named(field<std::string>(request, "dtype")), harness,
      domain, field<Sizes>(request, "typical"), field<Sizes>(request, "others"));
  const SubjectInfo info{
      .target = std::string(kPythonPrefix) + field<std::string>(request, "target"),
      .name = field<std::string>(request, "name"),
      .kind = "python",
      .source_digest = field<std::string>(request, "source_digest"),
      .unchecked = field<std::vector<std::string>>(request, "unchecked")};
  return std::make_shared<PythonSubject>(info, reference, domain, usage, contract);
}

CheckOptions options_from(nb::handle request, const Subject& subject) {
  CheckOptions options{
      .sampling = {.seed = field<uint64_t>(request, "seed")},
      .cases = field<int64_t>(request, "cases"),
      .default_steps = field<std::optional<double>>(request, "steps"),
      .most_elements = field<std::optional<int64_t>>(request, "max_elements"),
      .most_stress_steps = field<double>(request, "most_stress_steps"),
      .most_large_steps = field<double>(request, "most_large_steps"),
      .validates = true,
      .shrink_limit = std::chrono::duration<double>(field<double>(request, "shrink_seconds"))};
  // Even the smallest case may be a large one, and then those that are drawn need room to differ.
  Sizes least;
  const SizeRanges ranges = *subject.ranges({});
  for (const auto& [name, range] : ranges) least[name] = range.min;
  const double room = std::min(2 * subject.work({}, least), 0x1p24);
  options.sampling.max_elements = options.most_elements.value_or(
      std::max(options.sampling.max_elements, static_cast<int64_t>(room)));
  return options;
}

}  // namespace assay::python
