#include "core/kernel/backend.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/base/error.h"

namespace assay {

void initialize_buffer(const Plan& plan, size_t slot, Contents contents,
                       std::span<std::byte> bytes) {
  const PlanBuffer& buffer = plan.buffers.at(slot);
  if (!has_contents(buffer.role)) {
    fill_elements(bytes, poison(buffer.dtype));
    return;
  }
  if (buffer.constant) {
    std::ranges::copy(buffer.constant->bytes(), bytes.begin());
    return;
  }
  if (slot >= contents.size() || contents[slot].dtype() != buffer.dtype ||
      contents[slot].shape() != buffer.shape) {
    throw InputError("'{}' needs contents of {}{}", buffer.name, name_of(buffer.dtype),
                     buffer.shape);
  }
  std::ranges::copy(contents[slot].bytes(), bytes.begin());
}

}  // namespace assay
