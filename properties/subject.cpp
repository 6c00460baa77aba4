#include "properties/subject.h"

#include <fmt/format.h>

namespace assay {

Domain up_to(Domain domain, const Sizes& sizes) {
  for (auto& [name, range] : domain) range.max = sizes.at(name);
  return domain;
}

void rule_out_empty_tables(const OpSignature& op, Domain& domain) {
  for (const BufferSpec& buffer : op.buffers) {
    if (const auto table = domain.find(buffer.indexed_axis); table != domain.end())
      table->second.min = std::clamp<int64_t>(1, table->second.min, table->second.max);
  }
}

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

std::optional<std::string> Subject::find_broken_promise(const Case& test) const {
  if (!usage_.has_tame_values && !usage_.has_indices_in_range) return std::nullopt;
  const OpCall call = make_call(op_, dtype(), test);
  for (const BufferSpec& spec : op_.buffers) {
    if (spec.role != BufferRole::input) continue;
    const HostTensor& input = call.buffer(spec.name);
    const bool must_be_tame = usage_.has_tame_values && is_float(input.dtype());
    const bool must_be_in_range = usage_.has_indices_in_range && !spec.indexed_axis.empty();
    const auto count = static_cast<double>(Bins::of(op_, spec, test.sizes, test.scalars).count);
    for (int64_t i = 0; i < input.size(); ++i) {
      const double value = input.value(i);
      if (must_be_tame && tamed(value, input.dtype()) != value)
        return fmt::format("{} holds {:g}, which values = \"finite\" rules out", spec.name, value);
      if (must_be_in_range && (value < 0 || value >= count))
        return fmt::format("{} holds {}, which indices = \"in_range\" rules out", spec.name, value);
    }
  }
  return std::nullopt;
}

bool Subject::fits(const Knobs& knobs, const Sizes& sizes, int64_t max_elements) const {
  constexpr double kFewTiles = 4;
  if (largest_buffer(op(), sizes) > max_elements) return false;
  const double steps = work(knobs, sizes);
  const auto budget = static_cast<double>(max_elements);
  if (steps <= 2 * budget) return true;
  const double least = least_work(knobs);
  return least > budget && steps <= kFewTiles * least;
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
