// Copies and fills. Which of them make the host wait is as in the section "API synchronization
// behavior" of NVIDIA's manual for the runtime.

#include <algorithm>
#include <cstring>

#include "core/cudart/runtime.h"

namespace assay::cudart {
namespace {

using sim::Gap;

constexpr int64_t kWordBytes = sizeof kUnwrittenWord;
constexpr int64_t kBytesPerStep = 128;

/// The words of the host's memory that are marked as unwritten.
std::vector<Gap> find_unwritten_words(uint64_t address, std::span<const std::byte> bytes) {
  std::vector<Gap> gaps;
  for (auto at = static_cast<int64_t>(-address % kWordBytes); at + kWordBytes <= std::ssize(bytes);
       at += kWordBytes) {
    if (std::memcmp(&bytes[at], &kUnwrittenWord, kWordBytes) != 0) continue;
    if (gaps.empty() || gaps.back().end != at) gaps.push_back({at, at});
    gaps.back().end += kWordBytes;
  }
  return gaps;
}

void mark_gaps(uint64_t address, std::span<std::byte> bytes, const std::vector<Gap>& gaps) {
  for (const Gap& gap : gaps) {
    for (int64_t at = gap.begin; at < gap.end; ++at) {
      const std::byte mask{gap.undefined_bits(at)};
      const auto mark =
          static_cast<std::byte>(kUnwrittenWord >> (8 * ((address + at) % kWordBytes)));
      bytes[at] = (bytes[at] & ~mask) | (mark & mask);
    }
  }
}

}  // namespace

Runtime::End Runtime::checked_end(const Rows& rows, uint64_t width, uint64_t height, bool is_write,
                                  std::optional<bool> should_be_on_device) {
  const End end = end_at(rows.address);
  const char* verb = is_write ? "writes" : "reads";
  const auto fail = [&](const std::string& what) {
    refuse(Status::invalid_value, {FindingKind::out_of_bounds, "{} {} {}", call(), verb, what});
  };
  if (height > 1 && rows.pitch < width)
    refuse(Status::invalid_pitch,
           {FindingKind::out_of_bounds, "{} {} rows of {} bytes, but their pitch is {}", call(),
            verb, width, rows.pitch});
  if (rows.address == 0) fail("through a null pointer");
  if (should_be_on_device == true && end.kind == MemoryKind::pageable)
    fail("host memory, where it is told to expect device memory");
  // The manual leaves this undefined, though CUDA 13 makes the copy.
  if (should_be_on_device == false && !is_on_host(end.kind))
    report({FindingKind::out_of_bounds,
            "{} {} device memory, where it is told to expect host memory", call(), verb});
  const __uint128_t span = __uint128_t{rows.pitch} * (height - 1) + width;
  if (span >= sim::kLowestFarAddress) fail(fmt::format("{} bytes, which no memory has", span));
  if (span > rows.room)
    fail(fmt::format("{} bytes of host memory, where its allocation has only {}", span, rows.room));
  if (end.kind == MemoryKind::pageable) return end;
  if (!end.buffer) fail("an address far from any buffer");
  if (!end.buffer->is_within(end.offset, static_cast<int64_t>(span))) {
    fail(fmt::format("{} bytes from {}, {}", span, end.buffer->describe(end.offset),
                     end.buffer->describe_bounds()));
  }
  if (is_write && end.buffer->is_global_input()) {
    refuse(Status::success, {FindingKind::input_modified, "{} writes {}, which is an input", call(),
                             end.buffer->describe(end.offset)});
  }
  return end;
}

void Runtime::note_rows(const std::shared_ptr<const Work>& work, const Clock& after, const End& end,
                        sim::Access access, const Rows& rows, uint64_t width, uint64_t height) {
  if (rows.pitch == width) width *= std::exchange(height, 1);
  sim::Accesses accesses{access};
  for (uint64_t row = 0; row < height; ++row) {
    const auto begin =
        static_cast<int64_t>((end.buffer ? end.offset : end.address) + row * rows.pitch);
    accesses.extents.push_back({begin, begin + static_cast<int64_t>(width)});
  }
  if (end.buffer) {
    note(work, after, *end.buffer, std::move(accesses));
  } else {
    // A pageable source may be staged at once, before its stream has got that far.
    report_races(*work, is_write(access) ? after : order_.host(), nullptr, accesses);
  }
}

Nothing Runtime::handle(const Copy& copy) {
  require_stream(copy.stream);
  if (copy.direction < Copy::host_to_host || copy.direction > Copy::inferred)
    throw Refusal(Status::invalid_direction);
  if (copy.width == 0 || copy.height == 0) return {};
  const auto is_on_device = [&](Copy::Direction own) -> std::optional<bool> {
    if (copy.direction == Copy::inferred) return std::nullopt;
    return copy.direction == own || copy.direction == Copy::device_to_device;
  };
  End to = checked_end(copy.to, copy.width, copy.height, true, is_on_device(Copy::to_device));
  End from = checked_end(copy.from, copy.width, copy.height, false, is_on_device(Copy::to_host));

  const uint64_t apart = std::max(to.address, from.address) - std::min(to.address, from.address);
  if (copy.height == 1 && apart != 0 && apart < copy.width)
    report({FindingKind::race, "{} copies between ranges that overlap, in no set order", call()});

  const bool is_staged = from.kind == MemoryKind::pageable && !copy.is_async;
  if (is_staged) wait_on_host(order_.ahead_of(copy.stream));
  const Clock after = order_.ahead_of(copy.stream);
  const auto work = enqueue(
      copy.stream,
      {.description = call(),
       .remark = is_staged ? "a copy from pageable memory may return before it has ended" : ""});
  note_rows(work, after, from, sim::Access::read, copy.from, copy.width, copy.height);
  note_rows(work, after, to, sim::Access::write, copy.to, copy.width, copy.height);

  if (is_on_host(to.kind)) gpu_.require_whole_launches();
  const bool is_result = to.buffer != nullptr && assay::is_result(to.buffer->spec().role);
  for (uint64_t row = 0; row < copy.height && gpu_.begin_work(is_result); ++row) {
    copy_row(to, from, static_cast<int64_t>(copy.width));
    for (auto [end, pitch] : {std::pair(&to, copy.to.pitch), {&from, copy.from.pitch}}) {
      end->address += pitch;
      end->offset += static_cast<int64_t>(pitch);
    }
  }

  const auto is_host_only = [](const End& end) { return end.kind < MemoryKind::managed; };
  const bool touches_pinned = (to.buffer != nullptr && is_on_host(to.kind)) ||
                              (from.buffer != nullptr && is_on_host(from.kind));
  if (to.kind == MemoryKind::pageable || (is_host_only(to) && is_host_only(from)) ||
      (!copy.is_async && touches_pinned))
    wait_on_host(order_.ahead_of(copy.stream));
  return {};
}

std::vector<Gap> Runtime::read_row(const End& from, std::span<std::byte> bytes) {
  if (!is_on_host(from.kind)) return from.buffer->read_from_host(from.offset, bytes);
  host_->read(from.address, bytes);
  const bool may_be_marked =
      from.kind == MemoryKind::pinned || from.kind == MemoryKind::managed || !deliveries_.empty();
  return may_be_marked ? find_unwritten_words(from.address, bytes) : std::vector<Gap>();
}

void Runtime::copy_row(const End& to, const End& from, int64_t bytes) {
  if (bytes > 4 * sim::ShadowBuffer::kHugeBytes)
    throw sim::Abandoned("{} copies {} bytes, which is too many to keep track of", call(), bytes);
  machine_.steps += bytes / kBytesPerStep;
  std::vector<std::byte> data(bytes);
  const std::vector<Gap> gaps = read_row(from, data);
  if (!is_on_host(to.kind)) {
    to.buffer->write_from_host(to.offset, data, gaps);
    return;
  }
  if (!gaps.empty() && !is_on_host(from.kind) && to.kind != MemoryKind::managed)
    check_gaps(to, from, gaps, bytes);
  mark_gaps(to.address, data, gaps);
  host_->write(to.address, data);
}

Nothing Runtime::handle(const Fill& fill) {
  require_stream(fill.stream);
  if (fill.width == 0 || fill.height == 0) return {};
  const End to = checked_end(fill.to, fill.width, fill.height, true, true);
  const Clock after = order_.ahead_of(fill.stream);
  note_rows(enqueue(fill.stream, {.description = call()}), after, to, sim::Access::write, fill.to,
            fill.width, fill.height);

  const auto element = std::as_bytes(std::span(&fill.value, 1)).first(fill.value_bytes);
  const auto width = static_cast<int64_t>(fill.width);
  std::vector<std::byte> on_host(is_on_host(to.kind) ? width : 0);
  for (size_t i = 0; i < on_host.size(); ++i) on_host[i] = element[i % element.size()];
  for (uint64_t row = 0; row < fill.height && gpu_.begin_work(is_result(to.buffer->spec().role));
       ++row) {
    machine_.steps += std::min(width, sim::ShadowBuffer::kHugeBytes) / kBytesPerStep;
    const uint64_t start = row * fill.to.pitch;
    if (is_on_host(to.kind)) {
      host_->write(to.address + start, on_host);
    } else {
      to.buffer->fill_from_host(to.offset + static_cast<int64_t>(start), width, element);
    }
  }
  if (is_on_host(to.kind) && !fill.is_async) wait_on_host(order_.ahead_of(fill.stream));
  return {};
}

void Runtime::fetch(sim::ShadowBuffer& buffer) {
  const auto found = on_host_.find(buffer.id());
  if (found == on_host_.end() || buffer.is_freed()) return;
  std::vector<std::byte> data(buffer.size());
  const std::vector<Gap> gaps = read_row(end_at(found->second.address), data);
  buffer.write_from_host(0, data, gaps);
}

void Runtime::write_back(sim::ShadowBuffer& buffer, const sim::Accesses& accesses) {
  const auto found = on_host_.find(buffer.id());
  if (found == on_host_.end() || !is_write(accesses.access)) return;
  for (auto at = accesses.extents.begin(); at != accesses.extents.end();) {
    const int64_t begin = at->begin;
    int64_t end = begin;
    for (; at != accesses.extents.end() && at->begin == end; ++at) end = at->end;
    std::vector<std::byte> data(end - begin);
    const uint64_t address = found->second.address + begin;
    mark_gaps(address, data, buffer.read_from_host(begin, data));
    host_->write(address, data);
  }
}

}  // namespace assay::cudart
