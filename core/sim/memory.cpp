#include "core/sim/memory.h"

#include <algorithm>
#include <utility>

#include "core/base/enum_names.h"
#include "core/base/integer.h"
#include "core/sim/fault.h"

namespace assay::sim {
namespace {

constexpr auto kSpaces = enum_names<Space>("", "constant ", "shared ", "local ");

/// With its shadow, more than a machine can be expected to hold.
constexpr int64_t kHugeBytes = int64_t{1} << 28;

int64_t padded_bytes(const PlanBuffer& spec) {
  if (spec.bytes() == 0) return 0;
  return spec.bytes() / spec.row_length() * (spec.row_length() + spec.padding);
}

}  // namespace

BufferLayout BufferLayout::raw(std::string name, int64_t bytes, Space space, int grain) {
  const BufferRole role = space == Space::constant ? BufferRole::input : BufferRole::workspace;
  return {{std::move(name), DType::i1, {bytes}, role}, space, grain, true};
}

ShadowBuffer::ShadowBuffer(size_t id, BufferLayout layout, RaceReview* review)
    : id_(id),
      layout_(std::move(layout)),
      size_(padded_bytes(spec())),
      shift_(ceil_log2(layout_.grain)),
      is_watched_(spec().role != BufferRole::input && space() != Space::local),
      is_ordinary_(spec().role != BufferRole::input && spec().padding == 0 && size_ < kHugeBytes),
      races_(copy_bytes() >> shift_, space() == Space::shared),
      review_(review) {
  if (review && is_watched_ && review->notes.needs_log(spec().name))
    log_.emplace(copy_bytes() >> shift_, space() == Space::shared);
  if (spec().role != BufferRole::input || spec().padding > 0) allocate();
}

void ShadowBuffer::allocate() {
  own_data_ = ZeroedArray<std::byte>(copy_bytes() * layout_.copies);
  states_ = ZeroedArray<State>(copy_bytes() * layout_.copies >> shift_);
  data_ = own_data_.data();
}

void ShadowBuffer::fill(std::span<const std::byte> contents) {
  const int64_t given = std::ssize(contents);
  if (states_) {
    const int64_t length = spec().padding > 0 ? row_bytes() : given;
    for (int64_t from = 0, to = 0; to < size_; from += length) {
      const int64_t count = std::min(length, size_ - to);
      std::copy_n(&contents[from % given], count, &own_data_[to]);
      std::fill_n(&states_[to >> shift_], ceil_div(count, layout_.grain), State::defined);
      to += spec().padding > 0 ? pitch() : length;
    }
  } else if (given < size_) {
    // One access may span the end of the contents and their start.
    constexpr int64_t kWidest = 8;
    own_data_ = ZeroedArray<std::byte>(given + kWidest);
    std::ranges::copy(contents, own_data_.data());
    for (int64_t i = 0; i < kWidest; ++i) own_data_[given + i] = own_data_[i];
    data_ = own_data_.data();
    period_ = given;
  } else {
    data_ = contents.data();
  }
}

void ShadowBuffer::forget() {
  if (size_ >= kHugeBytes) {
    allocate();
  } else {
    std::fill_n(states_.data(), copy_bytes() * layout_.copies >> shift_, State::unwritten);
  }
  tainted_.clear();
  last_written_ = -1;
  harmless_race_.reset();
  contests_.clear();
}

void ShadowBuffer::forget(int copy) {
  std::fill_n(&states_[copy * copy_bytes() >> shift_], copy_bytes() >> shift_, State::unwritten);
}

// Copies of the members let the compiler keep them in registers, whatever the loops store.
template <class Word>
bool ShadowBuffer::try_read(const Offsets& offsets, int64_t skip, Lanes lanes, const Actor& actor,
                            Offsets& values) {
  const std::byte* data = data_;
  const uint64_t end = std::max<int64_t>(std::min(size_, period_) - int64_t{sizeof(Word)} + 1, 0);
  const auto word_at = [data](uint64_t offset) {
    Word word;
    std::memcpy(&word, data + offset, sizeof word);
    return word;
  };
  if (!states_) {
    for (const int lane : EachBit{lanes}) {
      if (offsets[lane] + skip >= end) return false;
      values[lane] = word_at(offsets[lane] + skip);
    }
    return true;
  }
  const std::optional<RaceDetector::Reads> plain = races_.reads_by(actor);
  if (!plain || !is_ordinary_) return false;
  const RaceDetector::Reads reads = *plain;
  const Actor reader = actor;
  const State* states = states_.data();
  const int shift = shift_;
  for (Lanes left = lanes; left != 0;) {
    // Neighbouring lanes often read the same place.
    const uint64_t own = offsets[first_lane(left)];
    const uint64_t offset = own + skip;
    if (offset >= end) return false;
    const Word word = word_at(offset);
    const Lanes before = left;
    for (; left != 0 && offsets[first_lane(left)] == own; left &= left - 1)
      values[first_lane(left)] = word;
    const Visit visit = Visit::by(reader, before ^ left);
    for (uint64_t cell = offset >> shift; cell << shift < offset + sizeof(Word); ++cell) {
      if (states[cell] != State::defined || !reads.try_record(static_cast<int64_t>(cell), visit))
        return false;
    }
  }
  return true;
}

bool ShadowBuffer::try_read(const Offsets& offsets, int64_t skip, int bytes, Lanes lanes,
                            const Actor& actor, Offsets& values) {
  if (bytes == 4) return try_read<uint32_t>(offsets, skip, lanes, actor, values);
  if (bytes == 2) return try_read<uint16_t>(offsets, skip, lanes, actor, values);
  return bytes == 8 && try_read<uint64_t>(offsets, skip, lanes, actor, values);
}

Undefined ShadowBuffer::find_undefined(int64_t offset, int bytes, const Actor& reader) const {
  Undefined whole;
  for (int at = bytes - layout_.grain; at >= 0 && states_; at -= layout_.grain) {
    const int64_t cell = (offset + at) >> shift_;
    if (const Taint race =
            log_ ? review_->notes.taint_of_read(id_, offset + at, reader) : Taint()) {
      whole = {whole.bits | byte_mask(layout_.grain) << (8 * at), race};
      continue;
    }
    if (states_[cell] == State::defined) continue;
    const Undefined part =
        states_[cell] == State::tainted
            ? tainted_.at(cell)
            : Undefined{byte_mask(layout_.grain),
                        Taint::of(Taint::unwritten_memory, reader.thread, reader.site,
                                  (offset + at) % copy_bytes(), id_)};
    whole = {whole.bits | part.bits << (8 * at), part.taint};
  }
  return whole;
}

void ShadowBuffer::put_undefined(int64_t offset, int bytes, const Undefined& undefined) {
  for (int at = 0; at < bytes; at += layout_.grain) {
    const uint64_t bits = (undefined.bits >> (8 * at)) & byte_mask(layout_.grain);
    if (bits == 0) continue;
    states_[(offset + at) >> shift_] = State::tainted;
    tainted_[(offset + at) >> shift_] = {bits, undefined.taint};
  }
}

std::optional<std::pair<int64_t, Taint>> ShadowBuffer::find_tainted(
    std::optional<Taint::Cause> cause) const {
  std::optional<std::pair<int64_t, Taint>> first;
  for (const auto& [cell, undefined] : tainted_) {
    if (cause && *cause != undefined.taint.cause) continue;
    if (states_[cell] == State::tainted && (!first || cell << shift_ < first->first))
      first = {cell << shift_, undefined.taint};
  }
  return first;
}

HostTensor ShadowBuffer::extract(const Window& window) const {
  HostTensor part(spec().dtype, window.shape);
  const int width = static_cast<int>(size_of(spec().dtype));
  const Scalar unwritten = poison(spec().dtype);
  window.for_each_stretch(spec().shape, [&](int64_t from, int64_t to, int64_t length) {
    for (int64_t i = 0; i < length; ++i) {
      const int64_t skipped =
          spec().padding > 0 ? (from + i) / spec().row_length() * spec().padding : 0;
      const int64_t offset = (from + i + skipped) * width;
      part.put(to + i,
               is_defined(offset, width) ? Scalar{spec().dtype, get(offset, width)} : unwritten);
    }
  });
  return part;
}

void ShadowBuffer::check_unusual(Access access, int64_t offset, int bytes, const Actor& actor) {
  if (is_write(access) && spec().padding > 0 && offset % pitch() + bytes > row_bytes())
    throw Fault(FindingKind::out_of_bounds, "{}, which reaches a row's padding",
                describe(access, offset, actor));
  if (spec().role == BufferRole::input)
    throw Fault(FindingKind::input_modified, "{}, which is an input",
                describe(access, offset, actor));
  constexpr int64_t kPageBytes = 4096;
  if (size_ >= kHugeBytes && pages_.insert(offset / kPageBytes).second && crowding() > 1)
    throw Abandoned("its accesses to {} are too widely spread to keep track of", spec().name);
}

std::string ShadowBuffer::name() const {
  return fmt::format("{}{}", kSpaces[space()], spec().name);
}

std::string ShadowBuffer::describe(int64_t offset) const {
  if (layout_.is_raw) return fmt::format("byte {} of {}", offset, name());
  const int64_t index = offset >> ceil_log2(size_of(spec().dtype));
  if (spec().shape.size() < 2 || offset < 0 || offset >= size_)
    return fmt::format("{}[{}]", name(), index);
  Shape padded = spec().shape;
  padded.back() += spec().padding;
  return name() + format_position(padded, index);
}

std::string ShadowBuffer::describe(Access access, int64_t offset, const Actor& actor) const {
  return fmt::format("{} {} {}{}", actor.order->describe(actor.thread), verb_of(access),
                     describe(offset), actor.order->timeline().at(actor.site));
}

void ShadowBuffer::fail_alignment(Access access, int64_t offset, int64_t bytes,
                                  const Actor& actor) const {
  const int64_t start = spec().offset * size_of(spec().dtype) % bytes;
  throw Fault(
      FindingKind::misaligned, "{} as a {} that needs {}-byte alignment{}",
      describe(access, offset, actor),
      layout_.is_raw || bytes <= size_of(spec().dtype) ? "value" : "vector", bytes,
      start == 0 ? "" : fmt::format("; the buffer starts {} bytes past such a boundary", start));
}

void ShadowBuffer::fail_bounds(Access access, int64_t offset, const Actor& actor) const {
  throw Fault(FindingKind::out_of_bounds, "{}, but its length is {}",
              describe(access, offset, actor), size_ / size_of(spec().dtype));
}

}  // namespace assay::sim
