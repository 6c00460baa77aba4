#include "core/kernel/backend.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/base/error.h"

namespace assay {

void Window::for_each_stretch(const Shape& whole,
                              const std::function<void(int64_t, int64_t, int64_t)>& visit) const {
  // Trailing axes that the window spans lie together, with the one before them.
  size_t outer = shape.size();
  int64_t length = 1;
  while (outer > 0) {
    length *= shape[--outer];
    if (shape[outer] != whole[outer]) break;
  }
  const Shape strides = strides_of(whole);
  const Shape own_strides = strides_of(shape);
  for (int64_t to = 0, size = element_count(shape); to < size; to += length) {
    int64_t from = 0;
    for (size_t axis = 0; axis < shape.size(); ++axis)
      from += (first[axis] + to / own_strides[axis] % shape[axis]) * strides[axis];
    visit(from, to, length);
  }
}

void Execution::take_in(Execution later, const std::string& circumstance) {
  if (finding) return;
  if (later.finding) {
    later.finding->message += ", " + circumstance;
    *this = std::move(later);
    return;
  }
  if (later.write_race && (!write_race || later.write_race->is_gross))
    write_race = std::move(later.write_race);
  if (later.results != results) deviations.push_back({std::move(later.results), circumstance});
  for (Deviation& deviation : later.deviations)
    deviations.push_back(
        {std::move(deviation.results), circumstance + ", " + deviation.circumstance});
}

Execution Backend::sample(const Plan& /*plan*/, Contents /*tiles*/,
                          const std::vector<Window>& /*windows*/) {
  throw Unavailable("a case of this size is too large for {}", name());
}

const HostTensor& contents_of(const Plan& plan, size_t slot, Contents contents) {
  const PlanBuffer& buffer = plan.buffers.at(slot);
  if (buffer.constant) return *buffer.constant;
  if (slot >= contents.size() || contents[slot].dtype() != buffer.dtype ||
      contents[slot].shape() != buffer.shape) {
    throw InputError("'{}' needs contents of {}{}", buffer.name, name_of(buffer.dtype),
                     buffer.shape);
  }
  return contents[slot];
}

}  // namespace assay
