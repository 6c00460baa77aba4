#include "core/device/fenced_layout.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>

#include "core/base/util/integer.h"

namespace assay {
namespace {

/// What a block of 1,024 threads overruns by when it lacks a bounds check on scalars.
constexpr int64_t kBandBytes = 4096;

/// An input's poison differs from a result's. Otherwise a kernel that copies past the ends of both
/// would change nothing.
Scalar poison_around(const BufferDesc& buffer) {
  return {buffer.dtype, poison(buffer.dtype).bits ^ (buffer.role == BufferRole::input ? 2 : 0)};
}

HostTensor tile_of(Scalar element) {
  HostTensor tile(element.dtype, {4096});
  fill_elements(tile.bytes(), element);
  return tile;
}

void repeat_into(DeviceMemory& memory, int64_t begin, int64_t end, const HostTensor& tile) {
  if (begin == end) return;
  const std::span<const std::byte> bytes = tile.bytes();
  memory.write(begin, bytes.first(std::min<size_t>(bytes.size(), end - begin)));
  replicate(memory, std::ssize(bytes), end - begin, begin);
}

Finding padding_write(const BufferDesc& buffer, int64_t index) {
  const bool has_rows = buffer.shape.size() > 1 && buffer.strides.back() == 1;
  return {
      FindingKind::out_of_bounds,
      has_rows
          ? fmt::format("column {} of row {} of {} was written, which is padding",
                        index % buffer.row_stride(), index / buffer.row_stride(), buffer.name)
          : fmt::format("{}[{}] was written, which lies between its elements", buffer.name, index)};
}

}  // namespace

std::byte byte_of(Garbage garbage) {
  return std::byte{std::array<uint8_t, 3>{0xff, 0x7b, 0xfb}.at(static_cast<size_t>(garbage))};
}

FencedLayout::FencedLayout(std::vector<BufferDesc> buffers)
    : buffers_(std::move(buffers)), places_(buffers_.size()) {
  for (size_t slot = 0; slot < places_.size(); ++slot) {
    const BufferDesc& buffer = buffers_[slot];
    if (buffer.overwrites) continue;
    const int64_t start = bytes_ + kBandBytes + buffer.offset * size_of(buffer.dtype);
    const int64_t end = start + buffer.storage_bytes();
    places_[slot] = {bytes_, start, end, round_up(end + kBandBytes, kDeviceAlignment)};
    bytes_ = places_[slot].last_band;
  }
  for (size_t slot = 0; slot < places_.size(); ++slot) {
    if (const auto input = buffers_[slot].overwrites) places_[slot] = places_[*input];
  }
}

const HostTensor* FencedLayout::contents_of(size_t slot, Contents contents) const {
  if (buffers_[slot].constant) return buffers_[slot].constant.get();
  return has_contents(buffers_[slot].role) && slot < contents.size() ? &contents[slot] : nullptr;
}

void FencedLayout::draw_image(std::span<std::byte> image, Contents contents,
                              Garbage garbage) const {
  for (size_t slot = 0; slot < places_.size(); ++slot) {
    const BufferDesc& buffer = buffers_[slot];
    if (buffer.overwrites) continue;
    const Place& place = places_[slot];
    const auto fill = [&](int64_t begin, int64_t end) {
      const std::span range = image.subspan(begin, end - begin);
      if (garbage == Garbage::poison) {
        fill_elements(range, poison_around(buffer));
      } else {
        std::ranges::fill(range, byte_of(garbage));
      }
    };
    const HostTensor* values = contents_of(slot, contents);
    const bool has_values = values != nullptr || buffer.preset;
    fill(place.first_band, place.start);
    fill(has_values && buffer.strides.empty() ? place.end : place.start, place.last_band);
    if (!has_values) continue;

    const int64_t width = size_of(buffer.dtype);
    buffer.for_each_run(Window::whole(buffer.shape), [&](int64_t to, int64_t from, int64_t count) {
      const std::span run = image.subspan(place.start + to * width, count * width);
      if (values != nullptr) {
        std::ranges::copy(values->bytes().subspan(from * width, run.size()), run.begin());
      } else {
        fill_elements(run, *buffer.preset);
      }
    });
  }
}

std::vector<std::byte> FencedLayout::initial_image(Contents contents) const {
  std::vector<std::byte> image(bytes_);
  draw_image(image, contents, Garbage::poison);
  return image;
}

Execution FencedLayout::inspect(std::span<const std::byte> before,
                                std::span<const std::byte> after) const {
  Execution execution;
  for (size_t slot = 0; slot < places_.size(); ++slot) {
    if (auto damage = find_damage(slot, before.data(), after.data()))
      return {.finding = std::move(damage)};
    const BufferDesc& buffer = buffers_[slot];
    if (!is_result(buffer.role)) continue;
    HostTensor& result = execution.results.emplace_back(buffer.dtype, buffer.shape);
    const int64_t width = size_of(buffer.dtype);
    buffer.for_each_run(Window::whole(buffer.shape), [&](int64_t from, int64_t to, int64_t count) {
      std::ranges::copy(after.subspan(start_of(slot) + from * width, count * width),
                        result.bytes().begin() + to * width);
    });
  }
  return execution;
}

std::optional<Finding> FencedLayout::find_damage(size_t slot, const std::byte* before,
                                                 const std::byte* after) const {
  const Place& place = places_[slot];
  const BufferDesc& buffer = buffers_[slot];
  const auto first_change = [&](int64_t begin, int64_t end) -> std::optional<int64_t> {
    if (std::memcmp(before + begin, after + begin, end - begin) == 0) return std::nullopt;
    return std::mismatch(before + begin, before + end, after + begin).first - before;
  };
  std::optional<int64_t> changed = first_change(place.end, place.last_band);
  if (!changed) changed = first_change(place.first_band, place.start);
  if (changed) return stray_write(slot, *changed);

  const bool is_read_only = buffer.role == BufferRole::input &&
                            std::ranges::count(buffers_, slot, &BufferDesc::overwrites) == 0;
  if (!is_read_only && buffer.strides.empty()) return std::nullopt;
  const int64_t width = size_of(buffer.dtype);
  std::vector<std::byte> restored;
  if (!is_read_only) {
    // With its elements put back as they were, only a change to its padding is left.
    restored.assign(after + place.start, after + place.end);
    buffer.for_each_run(Window::whole(buffer.shape), [&](int64_t at, int64_t, int64_t count) {
      std::copy_n(before + place.start + at * width, count * width, restored.begin() + at * width);
    });
  }
  const std::byte* old = before + place.start;
  const std::byte* now = is_read_only ? after + place.start : restored.data();
  const int64_t bytes = place.end - place.start;
  if (bytes == 0 || std::memcmp(old, now, bytes) == 0) return std::nullopt;

  const int64_t index = (std::mismatch(old, old + bytes, now).first - old) / width;
  if (buffer.is_padding(index)) return padding_write(buffer, index);
  return Finding{
      FindingKind::input_modified,
      fmt::format("the input {}{} changed from {} to {}", buffer.name, buffer.position_of(index),
                  to_string(read_element(old, buffer.dtype, index)),
                  to_string(read_element(now, buffer.dtype, index)))};
}

Finding FencedLayout::stray_write(size_t slot, int64_t offset) const {
  const Place& place = places_[slot];
  const BufferDesc& buffer = buffers_[slot];
  const int64_t width = size_of(buffer.dtype);
  return {FindingKind::out_of_bounds,
          fmt::format("{}[{}] was written, but its length is {}", buffer.name,
                      (offset / width * width - place.start) / width,
                      (place.end - place.start) / width)};
}

void FencedLayout::fill_with_tiles(DeviceMemory& memory, Contents tiles) const {
  for (size_t slot = 0; slot < places_.size(); ++slot) {
    const BufferDesc& buffer = buffers_[slot];
    if (buffer.overwrites) continue;
    const auto [first_band, start, end, last_band] = places_[slot];
    const HostTensor garbage = tile_of(poison_around(buffer));
    repeat_into(memory, first_band, start, garbage);
    if (const HostTensor* tile = contents_of(slot, tiles)) {
      repeat_into(memory, start, end, *tile);
    } else {
      repeat_into(memory, start, end, buffer.preset ? tile_of(*buffer.preset) : garbage);
    }
    repeat_into(memory, end, last_band, garbage);
  }
}

std::optional<Finding> FencedLayout::find_damaged_band(const DeviceMemory& memory) const {
  for (size_t slot = 0; slot < places_.size(); ++slot) {
    if (buffers_[slot].overwrites) continue;
    const auto [first_band, start, end, last_band] = places_[slot];
    for (const auto& [first, last] : {std::pair(end, last_band), std::pair(first_band, start)}) {
      std::vector<std::byte> expected(last - first);
      fill_elements(expected, poison_around(buffers_[slot]));
      std::vector<std::byte> found(expected.size());
      memory.read(first, found);
      if (found != expected)
        return stray_write(slot,
                           first + (std::ranges::mismatch(found, expected).in1 - found.begin()));
    }
  }
  return std::nullopt;
}

HostTensor FencedLayout::read_window(const DeviceMemory& memory, const BufferWindow& part) const {
  const BufferDesc& buffer = buffers_[part.buffer];
  const int64_t width = size_of(buffer.dtype);
  HostTensor values(buffer.dtype, part.window.shape);
  buffer.for_each_run(part.window, [&](int64_t from, int64_t to, int64_t count) {
    memory.read(start_of(part.buffer) + from * width,
                values.bytes().subspan(to * width, count * width));
  });
  return values;
}

}  // namespace assay
