#pragma once

// Accesses by all of a warp's lanes at once. They serve where nothing is amiss, which is nearly
// everywhere, and otherwise change nothing that matters. They are inline, so that a caller can
// compile them within its own vectorized().

#include "core/sim/memory.h"

namespace assay::sim {

/// Calls visit with the number as a Constant. It is a power of two, and at most `Most`.
template <int Most, int Least = 1, class Visit>
auto with_constant(int number, Visit visit) {
  if constexpr (Least < Most) {
    if (number > Least) return with_constant<Most, 2 * Least>(number, visit);
  }
  return visit(Constant<Least>());
}

template <class Word>
void gather(const std::byte* __restrict data, const WarpAccess& places,
            std::span<Row* const> rows) {
  if (rows.size() > 1) {
    for (Row* row : rows) {
      for (const int lane : EachBit{places.lanes()})
        row->put(lane, word_at<Word>(data + places.offset(lane)));
      data += sizeof(Word);
    }
    return;
  }
  Row& row = *rows[0];
  places.visit(
      [&](int lane, auto count) {
        const auto words = word_at<std::array<Word, count()>>(data + places.offset(lane));
        for (int i = 0; i < count(); ++i) row.put(lane + i, words[i]);
      },
      [&](int lane) {
        const auto word = word_at<Word>(data + places.offset(lane));
        for (int i = 0; i < WarpAccess::kOctet; ++i) row.put(lane + i, word);
      });
}

template <class Word>
void scatter(std::byte* __restrict data, const WarpAccess& places,
             std::span<const Row* const> rows) {
  const auto put = [&](const Row& row, int lane, auto count) {
    std::array<Word, count()> words;
    for (int i = 0; i < count(); ++i) words[i] = row.get<Word>(lane + i);
    std::memcpy(data + places.offset(lane), words.data(), sizeof words);
  };
  if (rows.size() == 1) {
    places.visit([&](int lane, auto count) { put(*rows[0], lane, count); });
    return;
  }
  for (const Row* row : rows) {
    for (const int lane : EachBit{places.lanes()}) put(*row, lane, Constant<1>());
    data += sizeof(Word);
  }
}

template <int Cells>
bool ShadowBuffer::is_defined(const WarpAccess& places) const {
  const int shift = shift_;
  const State* states = &states_[places.begin() >> shift];
  uint64_t faults = 0;
  places.visit([&](int lane, auto count) {
    constexpr int kBytes = count() * Cells;
    using Word = Unsigned<std::min(kBytes, 8)>;
    constexpr auto kDefined =
        static_cast<Word>(0x0101010101010101 * std::bit_cast<uint8_t>(State::defined));
    for (size_t at = 0; at < kBytes; at += sizeof(Word))
      faults |= word_at<Word>(states + (places.offset(lane) >> shift) + at) ^ kDefined;
  });
  return faults == 0;
}

template <int Cells>
bool ShadowBuffer::update_shadow(Access access, const WarpAccess& places, const Actor& actor) {
  if (access != Access::write && !is_wholly_defined(actor) && !is_defined<Cells>(places))
    return false;
  if (is_screened_) {
    if (!screen_->note<Cells>(access, places, actor)) suspect();
  } else if (is_watched_ && (access != Access::read || !try_record_reads(places, actor))) {
    return false;
  }
  if (is_write(access) && undo_) save(places);
  if (access != Access::write || is_wholly_defined_) return true;
  const int shift = shift_;
  State* states = &states_[places.begin() >> shift];
  places.visit([&](int lane, auto count) {
    std::fill_n(states + (places.offset(lane) >> shift), count() * Cells, State::defined);
  });
  return true;
}

inline bool ShadowBuffer::admit(Access access, const WarpAccess& places, const Actor& actor) {
  constexpr int kMostCells = 16;
  if (states_) {
    const int cells = places.width() >> shift_;
    const bool is_plain = is_ordinary_ || (!is_watched_ && !is_write(access));
    if (!is_plain || log_ || cells > kMostCells || (places.begin() & (layout_.grain - 1)) != 0)
      return false;
    if (foreign_ && !try_note_foreign(access, places, actor)) return false;
    const auto update = [&](auto count) { return update_shadow<count()>(access, places, actor); };
    if (!with_constant<kMostCells>(cells, update)) return false;
  } else if (is_write(access)) {
    return false;
  }
  kinds_ |= bit_of(access);
  if (footprint_) note_footprint(access, places, actor);
  return true;
}

template <Access Kind, class Move>
bool ShadowBuffer::try_access(const WarpAddresses& addresses, const Actor& actor,
                              WarpAccess& places, Move move) {
  if (!places.set(addresses) || places.begin() < 0 ||
      places.begin() > std::min(size_, period_) - (places.end() - places.begin()))
    return false;
  const WarpAccess& kept = space() == Space::local ? in_copies(places, actor) : places;
  if (!admit(Kind, kept, actor)) return false;
  move(kept);
  return true;
}

inline void ShadowBuffer::note_written(const WarpAccess& places, int element_bytes) {
  last_written_ =
      places.begin() + places.offset(last_lane(places.lanes())) + places.width() - element_bytes;
  bytes_written_ += int64_t{count_lanes(places.lanes())} * places.width();
}

inline bool ShadowBuffer::try_load(const WarpAddresses& addresses, const Actor& actor,
                                   WarpAccess& places, std::span<Row* const> rows) {
  return try_access<Access::read>(addresses, actor, places, [&](const WarpAccess& kept) {
    with_constant<8>(kept.width() >> std::countr_zero(rows.size()), [&](auto bytes) {
      gather<Unsigned<bytes()>>(data_ + kept.begin(), kept, rows);
    });
  });
}

inline bool ShadowBuffer::try_store(const WarpAddresses& addresses, const Actor& actor,
                                    WarpAccess& places, std::span<const Row* const> rows) {
  return try_access<Access::write>(addresses, actor, places, [&](const WarpAccess& kept) {
    const int element_bytes = kept.width() >> std::countr_zero(rows.size());
    with_constant<8>(element_bytes, [&](auto bytes) {
      scatter<Unsigned<bytes()>>(own_data_.data() + kept.begin(), kept, rows);
    });
    note_written(kept, element_bytes);
  });
}

inline std::byte* ShadowBuffer::try_update(Access access, const WarpAddresses& addresses,
                                           const Actor& actor, WarpAccess& places) {
  // Within a block, which is all that shares such memory, the scope makes no difference.
  if (space() != Space::shared && (space() != Space::global || access != Access::atomic))
    return nullptr;
  const bool is_sound =
      try_access<Access::atomic>(addresses, actor, places, [&](const WarpAccess& kept) {
        has_atomic_writes_ = true;
        note_written(kept, kept.width());
      });
  return is_sound ? own_data_.data() + places.begin() : nullptr;
}

}  // namespace assay::sim
