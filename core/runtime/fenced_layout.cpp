#include "core/runtime/fenced_layout.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/integer.h"
#include "core/runtime/device.h"

namespace assay {
namespace {

/// What a block of 1,024 threads overruns by when it lacks a bounds check on scalars.
constexpr int64_t kBandBytes = 4096;

/// A buffer as equal stretches of data, in bytes. A dense one is a single stretch.
struct Stretches {
  int64_t count = 1;
  int64_t length;
  int64_t pitch;

  explicit Stretches(const PlanBuffer& buffer) : length(buffer.bytes()), pitch(length) {
    if (buffer.padding == 0 || length == 0) return;
    length = buffer.row_length() * size_of(buffer.dtype);
    count = buffer.bytes() / length;
    pitch = length + buffer.padding * size_of(buffer.dtype);
  }
};

}  // namespace

Scalar poison_around(const PlanBuffer& buffer) {
  return {buffer.dtype, poison(buffer.dtype).bits ^ (buffer.role == BufferRole::input ? 2 : 0)};
}

std::byte byte_of(Garbage garbage) {
  return std::byte{std::array<uint8_t, 3>{0xff, 0x7b, 0xfb}.at(static_cast<size_t>(garbage))};
}

FencedLayout::FencedLayout(const Plan& plan) : plan_(plan), places_(plan.buffers.size()) {
  for (size_t slot = 0; slot < places_.size(); ++slot) {
    const PlanBuffer& buffer = plan.buffers[slot];
    if (buffer.overwrites) continue;
    const Stretches rows(buffer);
    const int64_t start = bytes_ + kBandBytes + buffer.offset * size_of(buffer.dtype);
    const int64_t end = start + rows.count * rows.pitch;
    places_[slot] = {bytes_, start, end, round_up(end + kBandBytes, kDeviceAlignment)};
    bytes_ = places_[slot].last_band;
  }
  for (size_t slot = 0; slot < places_.size(); ++slot) {
    if (const auto input = plan.buffers[slot].overwrites) places_[slot] = places_[*input];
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

std::vector<std::byte> FencedLayout::initial_image(Contents contents, Garbage garbage) const {
  std::vector<std::byte> image(bytes_, byte_of(garbage));
  for (size_t slot = 0; slot < places_.size(); ++slot) {
    const PlanBuffer& buffer = plan_.buffers[slot];
    const Place& place = places_[slot];
    if (buffer.overwrites) continue;
    const auto fill = [&](int64_t begin, int64_t end) {
      const std::span range = std::span(image).subspan(begin, end - begin);
      if (garbage == Garbage::poison) {
        fill_elements(range, poison_around(buffer));
      } else {
        std::ranges::fill(range, byte_of(garbage));
      }
    };
    fill(place.first_band, place.start);
    fill(place.end, place.last_band);
    if (!has_contents(buffer.role)) {
      fill(place.start, place.end);
      continue;
    }
    std::byte* data = image.data() + place.start;
    std::ranges::copy(contents_of(plan_, slot, contents).bytes(), data);
    // From the last row back, so that none is overwritten before it has moved.
    const Stretches rows(buffer);
    for (int64_t row = rows.count - 1; row >= 0 && rows.pitch > rows.length; --row) {
      std::memmove(data + row * rows.pitch, data + row * rows.length, rows.length);
      fill(place.start + row * rows.pitch + rows.length, place.start + (row + 1) * rows.pitch);
    }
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
    const Stretches rows(buffer);
    for (int64_t row = 0; row < rows.count; ++row) {
      std::ranges::copy(after.subspan(start_of(slot) + row * rows.pitch, rows.length),
                        result.bytes().begin() + row * rows.length);
    }
  }
  return execution;
}

Finding FencedLayout::stray_write(size_t slot, int64_t offset) const {
  const Place& place = places_[slot];
  const PlanBuffer& buffer = plan_.buffers[slot];
  const int64_t width = size_of(buffer.dtype);
  return {FindingKind::out_of_bounds,
          fmt::format("{}[{}] was written, but its length is {}", buffer.name,
                      (offset / width * width - place.start) / width,
                      (place.end - place.start) / width)};
}

std::optional<Finding> FencedLayout::find_damage(size_t slot, const std::byte* before,
                                                 const std::byte* after) const {
  const Place& place = places_[slot];
  const PlanBuffer& buffer = plan_.buffers[slot];
  const auto first_change = [&](int64_t begin, int64_t end) -> std::optional<int64_t> {
    if (std::memcmp(before + begin, after + begin, end - begin) == 0) return std::nullopt;
    return std::mismatch(before + begin, before + end, after + begin).first - before;
  };
  std::optional<int64_t> changed = first_change(place.end, place.last_band);
  if (!changed) changed = first_change(place.first_band, place.start);
  if (changed) return stray_write(slot, *changed);

  const bool is_read_only = buffer.role == BufferRole::input &&
                            std::ranges::count(plan_.buffers, slot, &PlanBuffer::overwrites) == 0;
  const int64_t width = size_of(buffer.dtype);
  const Stretches rows(buffer);
  for (int64_t row = 0; row < rows.count; ++row) {
    const int64_t start = place.start + row * rows.pitch;
    changed = first_change(is_read_only ? start : start + rows.length, start + rows.pitch);
    if (!changed) continue;
    const int64_t column = (*changed - start) / width;
    if (column * width >= rows.length) {
      return Finding{FindingKind::out_of_bounds,
                     fmt::format("column {} of row {} of {} was written, which is padding", column,
                                 row, buffer.name)};
    }
    const auto value_in = [&](const std::byte* image) {
      return to_string(read_element(image + start, buffer.dtype, column));
    };
    return Finding{FindingKind::input_modified,
                   fmt::format("the input {}{} changed from {} to {}", buffer.name,
                               format_position(buffer.shape, row * rows.length / width + column),
                               value_in(before), value_in(after))};
  }
  return std::nullopt;
}

}  // namespace assay
