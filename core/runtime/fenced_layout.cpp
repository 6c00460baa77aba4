#include "core/runtime/fenced_layout.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/integer.h"
#include "core/runtime/device.h"

namespace assay {
namespace {

/// What a block of 1,024 threads overruns by when it lacks a bounds check on scalars.
constexpr int64_t kBandBytes = 4096;

}  // namespace

FencedLayout::FencedLayout(const Plan& plan) : plan_(plan) {
  for (const PlanBuffer& buffer : plan.buffers) {
    const int64_t start = bytes_ + kBandBytes + buffer.offset * size_of(buffer.dtype);
    const int64_t end = start + buffer.bytes();
    places_.push_back({bytes_, start, end, round_up(end + kBandBytes, kDeviceAlignment)});
    bytes_ = places_.back().last_band;
  }
}

std::vector<uint64_t> FencedLayout::arguments(const Step& step, uint64_t base) const {
  std::vector<uint64_t> words;
  for (const auto& argument : step.arguments) {
    const auto* slot = std::get_if<BufferSlot>(&argument);
    words.push_back(slot ? base + start_of(slot->index) : std::get<Scalar>(argument).bits);
  }
  return words;
}

std::vector<std::byte> FencedLayout::initial_image(Contents contents) const {
  std::vector<std::byte> image(bytes_);
  const auto range = [&](int64_t begin, int64_t end) {
    return std::span(image).subspan(begin, end - begin);
  };
  for (size_t slot = 0; slot < places_.size(); ++slot) {
    const Place& place = places_[slot];
    fill_elements(range(place.first_band, place.start), poison(plan_.buffers[slot].dtype));
    fill_elements(range(place.end, place.last_band), poison(plan_.buffers[slot].dtype));
    initialize_buffer(plan_, slot, contents, range(place.start, place.end));
  }
  return image;
}

Execution FencedLayout::inspect(std::span<const std::byte> before,
                                std::span<const std::byte> after) const {
  Execution execution;
  for (size_t slot = 0; slot < places_.size(); ++slot) {
    if (auto damage = find_damage(slot, before.data(), after.data()))
      return {.finding = std::move(damage)};
    const PlanBuffer& buffer = plan_.buffers[slot];
    if (!is_result(buffer.role)) continue;
    HostTensor& result = execution.results.emplace_back(buffer.dtype, buffer.shape);
    std::ranges::copy(after.subspan(start_of(slot), buffer.bytes()), result.bytes().begin());
  }
  return execution;
}

std::optional<Finding> FencedLayout::find_damage(size_t slot, const std::byte* before,
                                                 const std::byte* after) const {
  const Place& place = places_[slot];
  const PlanBuffer& buffer = plan_.buffers[slot];
  const int64_t width = size_of(buffer.dtype);
  const auto first_change = [&](int64_t begin, int64_t end) -> std::optional<int64_t> {
    if (std::memcmp(before + begin, after + begin, end - begin) == 0) return std::nullopt;
    const int64_t changed =
        std::mismatch(before + begin, before + end, after + begin).first - before;
    return (changed / width * width - place.start) / width;
  };
  std::optional<int64_t> index = first_change(place.end, place.last_band);
  if (!index) index = first_change(place.first_band, place.start);
  if (index) {
    return Finding{FindingKind::out_of_bounds,
                   fmt::format("{}[{}] was written, but its length is {}", buffer.name, *index,
                               element_count(buffer.shape))};
  }
  if (buffer.role == BufferRole::input) index = first_change(place.start, place.end);
  if (!index) return std::nullopt;
  const auto value_in = [&](const std::byte* image) {
    return to_string(read_element(image + place.start, buffer.dtype, *index));
  };
  return Finding{
      FindingKind::input_modified,
      fmt::format("the input {}{} changed from {} to {}", buffer.name,
                  format_position(buffer.shape, *index), value_in(before), value_in(after))};
}

}  // namespace assay
