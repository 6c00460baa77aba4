#include "properties/subject.h"

#include <algorithm>

namespace assay {

bool Subject::takes(const Knobs& knobs, const Sizes& sizes) const {
  const std::optional<Domain> ranges = domain(knobs);
  return ranges && std::ranges::all_of(sizes, [&](const auto& size) {
           return ranges->at(size.first).contains(size.second);
         });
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
