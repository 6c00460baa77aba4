#include "core/sim/memory.h"

#include <fmt/ranges.h>
#include <algorithm>
#include <utility>

#include "core/base/util/enum_names.h"
#include "core/base/util/integer.h"
#include "core/sim/fault.h"

namespace assay::sim {
namespace {

constexpr auto kSpaces = enum_names<Space>("", "constant ", "shared ", "local ");

}  // namespace

BufferLayout BufferLayout::raw(std::string name, int64_t bytes, Space space, int grain) {
  const BufferRole role = space == Space::constant ? BufferRole::input : BufferRole::scratch;
  while (space <= Space::constant && bytes % grain != 0) grain /= 2;
  return {{std::move(name), DType::i1, {bytes}, role}, space, grain, true};
}

ShadowBuffer::ShadowBuffer(size_t id, BufferLayout layout, RaceReview& review)
    : id_(id),
      layout_(std::move(layout)),
      size_(spec().storage_bytes()),
      shift_(ceil_log2(layout_.grain)),
      is_watched_(spec().role != BufferRole::input && space() != Space::local),
      is_ordinary_(spec().role != BufferRole::input && spec().strides.empty() && !is_huge()),
      races_(0, false),
      review_(&review) {
  forget_accesses();
  if (spec().role != BufferRole::input) allocate();
}

void ShadowBuffer::allocate() {
  own_data_ = ZeroedArray<std::byte>(copy_bytes() * layout_.copies);
  states_ = ZeroedArray<State>(copy_bytes() * layout_.copies >> shift_);
  data_ = own_data_.data();
  undo_.reset();
}

void ShadowBuffer::release(std::string place) {
  end_launch();
  freed_at_ = std::move(place);
  size_ = 0;
  screen_.reset();
  undo_.reset();
  footprint_.reset();
  own_data_ = {};
  states_ = {};
  data_ = nullptr;
  races_ = RaceDetector(0, false);
  tainted_ = {};
  tile_ = {};
  pages_ = {};
}

void ShadowBuffer::make_writable() {
  if (states_) return;
  std::vector<std::byte> contents;
  if (data_ != nullptr) contents.assign(data_, data_ + std::min(size_, period_));
  period_ = INT64_MAX;
  allocate();
  has_whole_contents_ = !contents.empty();
  if (has_whole_contents_) repeat_tile(contents, 0, size_);
}

void ShadowBuffer::fill(std::span<const std::byte> contents) {
  if (!states_ && spec().strides.empty()) {
    data_ = contents.data();
    return;
  }
  make_writable();
  has_whole_contents_ = true;
  const int64_t width = size_of(spec().dtype);
  spec().for_each_run(Window::whole(spec().shape), [&](int64_t to, int64_t from, int64_t count) {
    std::copy_n(&contents[from * width], count * width, &own_data_[to * width]);
    std::fill_n(&states_[to * width >> shift_], count * width >> shift_, State::defined);
  });
}

void ShadowBuffer::fill_by_repeating(std::span<const std::byte> tile) {
  if (tile.empty()) return;
  if (!states_) {
    // One access may span the end of the tile and its start.
    constexpr int64_t kWidest = 8;
    period_ = std::ssize(tile);
    own_data_ = ZeroedArray<std::byte>(period_ + kWidest);
    std::ranges::copy(tile, own_data_.data());
    for (int64_t i = 0; i < kWidest; ++i) own_data_[period_ + i] = own_data_[i];
    data_ = own_data_.data();
  } else if (is_huge()) {
    tile_.assign(tile.begin(), tile.end());
  } else {
    repeat_tile(tile, 0, size_);
  }
}

void ShadowBuffer::repeat_tile(std::span<const std::byte> tile, int64_t begin, int64_t end) {
  for (int64_t at = begin; at < end;) {
    const int64_t from = at % std::ssize(tile);
    const int64_t count = std::min(std::ssize(tile) - from, end - at);
    std::copy_n(&tile[from], count, &own_data_[at]);
    at += count;
  }
  std::fill_n(&states_[begin >> shift_], ceil_div(end - begin, layout_.grain), State::defined);
}

void ShadowBuffer::visit_pages(int64_t offset, int64_t bytes) {
  for (int64_t page = offset / kPageBytes; page * kPageBytes < offset + bytes; ++page) {
    if (pages_.insert(page).second && !tile_.empty())
      repeat_tile(tile_, page * kPageBytes, std::min((page + 1) * kPageBytes, size_));
  }
}

void ShadowBuffer::refine(int grain) {
  if (grain >= layout_.grain) return;
  // The host may refine it after a launch, and that launch can then no longer be undone.
  end_launch();
  undo_.reset();
  const int parts = layout_.grain / grain;
  const int old_shift = std::exchange(shift_, ceil_log2(grain));
  layout_.grain = grain;
  forget_accesses();
  footprint_.reset();
  if (!states_) return;

  const ZeroedArray<State> old = std::exchange(states_, ZeroedArray<State>(copy_bytes() >> shift_));
  const auto split = [&](int64_t begin, int64_t end) {
    for (int64_t cell = begin >> old_shift; cell < end >> old_shift; ++cell) {
      if (old[cell] != State::unwritten) std::fill_n(&states_[cell * parts], parts, State::defined);
    }
  };
  // To go through all of a huge buffer's shadow would take too long.
  if (is_huge() && !has_whole_contents_) {
    for (const int64_t page : pages_)
      split(page * kPageBytes, std::min((page + 1) * kPageBytes, size_));
  } else {
    split(0, size_);
  }
  for (const auto& [cell, undefined] : std::exchange(tainted_, {})) {
    if (old[cell] == State::tainted) put_undefined(cell << old_shift, parts * grain, undefined);
  }
}

void ShadowBuffer::discard_contents() {
  end_launch();
  allocate();
  tile_.clear();
  pages_.clear();
  tainted_.clear();
  has_whole_contents_ = false;
}

// The bytes go too. A run may go on after it has used one, and must not then depend on which block
// last had this memory.
void ShadowBuffer::forget() {
  if (is_huge()) {
    allocate();
  } else {
    std::fill_n(states_.data(), copy_bytes() * layout_.copies >> shift_, State::unwritten);
    std::fill_n(own_data_.data(), copy_bytes() * layout_.copies, std::byte{0});
  }
  is_wholly_defined_ = false;
  tainted_.clear();
  last_written_ = -1;
  harmless_race_.reset();
  contests_.clear();
  if (foreign_) foreign_->clear();
}

void ShadowBuffer::forget(int copy) {
  std::fill_n(&states_[copy * copy_bytes() >> shift_], copy_bytes() >> shift_, State::unwritten);
  std::fill_n(&own_data_[copy * copy_bytes()], copy_bytes(), std::byte{0});
}

Undefined ShadowBuffer::find_undefined(int64_t offset, int bytes, const Actor& reader) const {
  Undefined whole;
  for (int at = bytes - layout_.grain; at >= 0 && states_; at -= layout_.grain) {
    const int64_t cell = (offset + at) >> shift_;
    if (const Taint race =
            may_race() ? review_->notes.taint_of_read(id_, offset + at, reader) : Taint()) {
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
  if (is_fork()) throw NeedsOrder();
  is_wholly_defined_ = false;
  for (int at = 0; at < bytes; at += layout_.grain) {
    const uint64_t bits = (undefined.bits >> (8 * at)) & byte_mask(layout_.grain);
    if (bits == 0) continue;
    const int64_t cell = (offset + at) >> shift_;
    states_[cell] = State::tainted;
    keep_taint(cell);
    tainted_[cell] = {bits, undefined.taint};
  }
}

void ShadowBuffer::keep_taint(int64_t cell) {
  if (!is_in_launch_ || !undo_) return;
  if (const auto found = tainted_.find(cell); found != tainted_.end()) undo_->taints.insert(*found);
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

HostTensor ShadowBuffer::extract(const Window& window) {
  HostTensor part(spec().dtype, window.shape);
  const int width = static_cast<int>(size_of(spec().dtype));
  const Scalar unwritten = poison(spec().dtype);
  spec().for_each_run(window, [&](int64_t from, int64_t to, int64_t length) {
    if (!tile_.empty()) visit_pages(from * width, length * width);
    if (states_ && is_all(State::defined, from * width, length * width)) {
      std::copy_n(data_ + from * width, length * width, part.bytes().data() + to * width);
      return;
    }
    for (int64_t i = 0; i < length; ++i) {
      const int64_t offset = (from + i) * width;
      part.put(to + i,
               is_defined(offset, width) ? Scalar{spec().dtype, get(offset, width)} : unwritten);
    }
  });
  return part;
}

void ShadowBuffer::check_unusual(Access access, int64_t offset, int bytes, const Actor& actor) {
  const int64_t width = size_of(spec().dtype);
  for (int64_t at = offset; is_write(access) && at < offset + bytes; at += width) {
    if (spec().is_padding(at / width))
      throw Fault(FindingKind::out_of_bounds, "{}, which reaches a row's padding",
                  describe(access, offset, actor));
  }
  if (spec().role == BufferRole::input)
    throw Fault(FindingKind::input_modified, "{}, which is an input",
                describe(access, offset, actor));
  if (!is_huge()) return;
  visit_pages(offset, bytes);
  if (crowding() > 1)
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
  return fmt::format("{}{}", name(), spec().position_of(index));
}

std::string ShadowBuffer::describe(Access access, int64_t offset, const Actor& actor) const {
  const Timeline& timeline = actor.order->timeline();
  return fmt::format("{} {} {}{}", Racer::of(access, actor).describe(timeline.launch()),
                     verb_of(access), describe(offset), timeline.at(actor.site));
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
  throw Fault(FindingKind::out_of_bounds, "{}, {}", describe(access, offset, actor),
              describe_bounds());
}

std::string ShadowBuffer::describe_bounds() const {
  return freed_at_ ? fmt::format("but that was freed{}", *freed_at_)
                   : fmt::format("but its length is {}", size_ / size_of(spec().dtype));
}

}  // namespace assay::sim
