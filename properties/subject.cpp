#include "properties/subject.h"

namespace assay {

Sizes Subject::typical_sizes() const {
  Sizes sizes;
  for (const SizeSpec& spec : op_.sizes) sizes[spec.name] = spec.default_value.value_or(1);
  return sizes;
}

std::vector<HostTensor> Subject::true_results(const OpCall& call) const {
  return {true_result(call)};
}

std::vector<Outcome> Subject::judge(const Case& test, const OpCall& call,
                                    std::span<const std::vector<HostTensor>> candidates) const {
  std::vector<const HostTensor*> results;
  for (const std::vector<HostTensor>& candidate : candidates) results.push_back(&candidate.front());
  return assay::judge(call, contract(test), results);
}

std::optional<Domain> Subject::domain_at(const Knobs& knobs, const Sizes& sizes) const {
  std::optional<Domain> ranges = domain(knobs);
  if (!ranges) return std::nullopt;
  for (const auto& [name, size] : sizes) {
    SizeRange& range = ranges->at(name);
    if (!range.contains(size)) return std::nullopt;
    range.min = range.max = size;
  }
  return ranges;
}

bool Subject::fits(const Knobs& knobs, const Sizes& sizes, int64_t max_elements) const {
  return largest_buffer(op(), sizes) <= max_elements &&
         work(knobs, sizes) <= 2 * static_cast<double>(max_elements);
}

Plan plan_case(const Subject& subject, const Case& test) {
  Plan plan = subject.plan(test);
  for (const auto& [name, offset] : test.offsets) {
    if (PlanBuffer* buffer = find_named(plan.buffers, name)) buffer->offset = offset;
  }
  return plan;
}

}  // namespace assay
