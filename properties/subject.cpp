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
  return judge_first_results(call, contract(test), candidates);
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

bool Subject::takes(const Case& test) const {
  const auto is_in_range = [&](const auto& range) {
    return range.second.contains(test.scalars.at(range.first));
  };
  return takes(test.knobs, test.sizes) && allows_layout(test) &&
         std::ranges::all_of(usage_.scalars, is_in_range);
}

bool Subject::fits(const Knobs& knobs, const Sizes& sizes, int64_t max_elements) const {
  return largest_buffer(op(), sizes) <= max_elements &&
         work(knobs, sizes) <= 2 * static_cast<double>(max_elements);
}

std::vector<Outcome> judge_first_results(const OpCall& call, const Contract& contract,
                                         std::span<const std::vector<HostTensor>> candidates) {
  std::vector<const HostTensor*> results;
  for (const std::vector<HostTensor>& candidate : candidates) results.push_back(&candidate.front());
  return judge(call, contract, results);
}

Plan plan_case(const Subject& subject, const Case& test) {
  Plan plan = subject.plan(test);
  for (const auto& [name, offset] : test.offsets) {
    if (PlanBuffer* buffer = find_named(plan.buffers, name)) buffer->offset = offset;
  }
  plan.runs = test.runs;
  // A lone GPU thread takes about 200 ns over an element.
  const double by_work = std::min(2 + 2e-7 * formula_steps(subject.op(), test.sizes), kLongestRun);
  plan.time_limit = subject.usage().time_limit.value_or(by_work);
  return plan;
}

}  // namespace assay
