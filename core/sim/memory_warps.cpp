// The rarer parts of a warp's access, and one thread's access to a whole vector.

#include "core/sim/memory_warps.h"

namespace assay::sim {

bool ShadowBuffer::try_record_reads(const WarpAccess& places, const Actor& actor) {
  const std::optional<RaceDetector::Reads> reads = races_.reads_by(actor);
  if (!reads) return false;
  const int shift = shift_;
  for (Lanes left = places.lanes(); left != 0;) {
    // Neighbouring lanes often read the same place.
    const uint32_t offset = places.offset(first_lane(left));
    const Lanes before = left;
    while (left != 0 && places.offset(first_lane(left)) == offset) left &= left - 1;
    const ShadowCell visit = ShadowCell::by(actor, before ^ left);
    const int64_t first = (places.begin() + offset) >> shift;
    for (int64_t cell = first; cell < first + (places.width() >> shift); ++cell) {
      if (!reads->try_record(cell, visit)) return false;
    }
  }
  return true;
}

const WarpAccess& ShadowBuffer::in_copies(const WarpAccess& places, const Actor& actor) const {
  static thread_local WarpAccess moved;
  moved = places.in_copies(actor.thread, copy_bytes());
  return moved;
}

// A block fills its shared memory before a barrier, and from then on no read of it needs a look.
void ShadowBuffer::look_for_undefined(Epoch barrier) {
  looked_at_ = barrier;
  is_wholly_defined_ = is_all(State::defined, 0, size_);
}

void ShadowBuffer::save(const WarpAccess& places) {
  if (places.end() - places.begin() <= UndoLog::kPageBytes) {
    save(places.begin(), places.end() - places.begin());
    return;
  }
  for (const int lane : EachBit{places.lanes()})
    save(places.begin() + places.offset(lane), places.width());
}

void ShadowBuffer::note_footprint(Access access, const WarpAccess& places, const Actor& actor) {
  const auto note = [&](int64_t begin, int64_t end) {
    if (end > begin)
      footprint_->note(access, places.begin() + begin, end - begin, actor.site, actor.is_early);
  };
  // An input's footprint has one cell.
  if (is_global_input()) {
    note(0, places.width());
    return;
  }
  // Runs that follow one another are noted as one.
  int64_t begin = 0;
  int64_t end = 0;
  places.visit([&](int lane, auto count) {
    if (places.offset(lane) != end) note(std::exchange(begin, places.offset(lane)), end);
    end = places.offset(lane) + int64_t{count()} * places.width();
  });
  note(begin, end);
}

bool ShadowBuffer::admit(Access access, int64_t offset, int bytes, const Actor& actor) {
  if (offset < 0 || offset > std::min(size_, period_) - bytes) return false;
  const bool is_plain = is_watched_ ? is_screened_ && is_ordinary_ : access == Access::read;
  if (!is_plain || (access == Access::read && !is_defined(offset, bytes))) return false;
  touch(access, offset, bytes, actor);
  return true;
}

bool ShadowBuffer::try_load(int64_t offset, int width, const Actor& actor,
                            std::span<uint64_t> elements) {
  if (!admit(Access::read, offset, width * static_cast<int>(elements.size()), actor)) return false;
  with_constant<8>(width, [&, data = data_ + offset](auto bytes) {
    for (size_t i = 0; i < elements.size(); ++i)
      elements[i] = word_at<Unsigned<bytes()>>(data + i * bytes());
  });
  return true;
}

bool ShadowBuffer::try_store(int64_t offset, int width, const Actor& actor,
                             std::span<const uint64_t> elements) {
  const int all_bytes = width * static_cast<int>(elements.size());
  if (!admit(Access::write, offset, all_bytes, actor)) return false;
  with_constant<8>(width, [&, data = own_data_.data() + offset](auto bytes) {
    for (size_t i = 0; i < elements.size(); ++i)
      std::memcpy(data + i * bytes(), &elements[i], bytes());
  });
  std::fill_n(&states_[offset >> shift_], all_bytes >> shift_, State::defined);
  last_written_ = offset + all_bytes - width;
  bytes_written_ += all_bytes;
  return true;
}

}  // namespace assay::sim
