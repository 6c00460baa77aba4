#pragma once

#include <cstring>
#include <map>
#include <unordered_set>

#include "core/base/buffer.h"
#include "core/base/finding.h"
#include "core/sim/access_log.h"
#include "core/sim/fault_log.h"
#include "core/sim/footprint.h"
#include "core/sim/foreign_log.h"
#include "core/sim/race_notes.h"
#include "core/sim/race_screen.h"
#include "core/sim/races.h"
#include "core/sim/tensor_map.h"
#include "core/sim/undo_log.h"
#include "core/sim/write_races.h"

namespace assay::sim {

enum class Space : uint8_t { global, constant, shared, local };

/// The low `bytes` bytes of a word.
constexpr uint64_t byte_mask(int bytes) { return ~uint64_t{0} >> (64 - 8 * bytes); }

/// Some dtype of that many bytes.
constexpr DType dtype_of_width(int bytes) {
  if (bytes == 4) return DType::i32;
  if (bytes == 8) return DType::i64;
  return bytes == 2 ? DType::f16 : DType::i1;
}

struct BufferLayout {
  BufferDesc spec;
  Space space = Space::global;
  /// The bytes that share their shadow. No access is narrower, or wider than 8.
  int grain = static_cast<int>(size_of(spec.dtype));
  /// Whether it is mere bytes, as PTX declares nearly every array.
  bool is_raw = false;
  /// Local memory has one for each thread, copy_bytes() apart.
  int copies = 1;

  /// The grain is no more than divides the bytes.
  static BufferLayout raw(std::string name, int64_t bytes, Space space, int grain = 8);
};

/// What lets a run go on past the races that may turn out harmless, and past faults.
struct RaceReview {
  RaceNotes notes;
  WriteRaces writes;
  FaultLog faults;
  /// While this is set, every race is a fault.
  bool is_strict = false;
};

/// Bytes of a copy that have no defined value. They count from the start of the copy.
struct Gap {
  int64_t begin;
  int64_t end;
  /// Unset if they were never written. Otherwise they are at most 8.
  Undefined undefined;

  /// Of one of its bytes.
  uint8_t undefined_bits(int64_t at) const {
    return undefined ? static_cast<uint8_t>(undefined.bits >> (8 * (at - begin))) : 0xff;
  }
};

/// The defined value of a plain store.
struct Stored {
  /// If it loses a race to the value that is there, ShadowBuffer::touch() puts that here.
  uint64_t bits;
  /// Whether floating-point arithmetic went into it.
  bool is_rounded;
};

/// Bytes on their way from one buffer to another.
struct Payload {
  std::vector<std::byte> bytes;
  /// One for each byte, or none if all are defined.
  std::vector<Taint> taints;

  void reset(int64_t count) {
    bytes.assign(count, std::byte{0});
    taints.clear();
  }
  /// The first among so many bytes.
  Taint taint_in(int64_t at, int count) const;
};

/// Memory that checks every access. Offsets are in bytes, and all checks throw Fault.
class ShadowBuffer {
 public:
  /// What some blocks have done to a fork, besides writing its memory.
  struct Effects {
    ShadowBuffer* whole;
    int64_t last_written;
    int64_t bytes_written;
    bool has_atomic_writes;
    std::vector<Accesses> accesses;

    /// In the order of the blocks.
    void commit() const;
  };

  /// It starts unwritten. An input has no memory until it is filled or made writable.
  ShadowBuffer(size_t id, BufferLayout layout, RaceReview& review);
  /// A fork has the same memory, for blocks of this launch that run on another thread. Where their
  /// order might matter, it throws a Retry.
  ShadowBuffer(size_t id, ShadowBuffer& whole, RaceReview& review);

  bool belongs_to(const RaceReview& review) const { return review_ == &review; }
  size_t id() const { return id_; }
  const BufferDesc& spec() const { return layout_.spec; }
  Space space() const { return layout_.space; }
  bool is_global_input() const {
    return spec().role == BufferRole::input && space() == Space::global;
  }
  /// In bytes, with any padding.
  int64_t size() const { return size_; }
  /// What the work that it warrants goes by. Mere bytes are taken for 4-byte elements.
  int64_t elements() const { return layout_.is_raw ? size_ / 4 : element_count(spec().shape); }
  int64_t copy_bytes() const { return (size_ + 15) / 16 * 16; }

  void rename(std::string name) { layout_.spec.name = std::move(name); }
  /// Sets its elements from dense contents, which must outlive an input.
  void fill(std::span<const std::byte> contents);
  /// Sets all its memory, padding too, by repeating a tile.
  void fill_by_repeating(std::span<const std::byte> tile);
  /// Gives it memory and a shadow of its own, unless it has them.
  void make_writable();
  /// Frees those, and leaves it no bytes. `place` is as " at main.cu:12", or empty.
  void release(std::string place);
  bool is_freed() const { return freed_at_.has_value(); }

  /// Between launches: prepares it for accesses as narrow as `grain` bytes.
  void refine(int grain);
  void forget_accesses() {
    races_ = RaceDetector(copy_bytes() >> shift_, space() == Space::shared);
    screen_.reset();
  }

  // Launches of PTX, in memory_launches.cpp.

  /// From now until end_launch(), its writes can be undone.
  void begin_launch(bool keeps_footprint);
  /// For when a block ends or gives way. It may throw Retry.
  void end_turn();
  void roll_back();
  void end_launch();
  bool is_in_launch() const { return is_in_launch_; }
  bool has_changed_in_launch() const { return has_changed_; }
  /// Its footprint since the last call.
  std::vector<Accesses> take_accesses();
  bool can_fork() const;
  bool is_fork() const { return whole_ != nullptr; }
  /// For a fork: what has been done since the last call.
  Effects take_effects();
  /// For a fork that is done with: hands over what it takes to undo the launch.
  void join_whole();

  // Accesses to many places at once, in memory_warps.h. They are as touch() and then get() or
  // put() for each lane. If one gives false or null, something needs a closer look or a value is
  // undefined, and the lanes must go one by one. The actor is the warp's first thread. They set
  // `places`, which the caller keeps for the instruction.

  /// There is a row for each element of a vector. Elements of under 8 bytes use only low words.
  inline bool try_load(const WarpAddresses& addresses, const Actor& actor, WarpAccess& places,
                       std::span<Row* const> rows);
  inline bool try_store(const WarpAddresses& addresses, const Actor& actor, WarpAccess& places,
                        std::span<const Row* const> rows);
  /// For atomics, which the caller carries out. It gives where the places begin.
  inline std::byte* try_update(Access access, const WarpAddresses& addresses, const Actor& actor,
                               WarpAccess& places);
  /// The same for one thread's vector, whose elements have `width` bytes.
  bool try_load(int64_t offset, int width, const Actor& actor, std::span<uint64_t> elements);
  bool try_store(int64_t offset, int width, const Actor& actor, std::span<const uint64_t> elements);

  // Foreign accesses, in memory_foreign.cpp.

  /// For shared memory that other blocks can reach.
  void set_owner(int64_t block) { owner_ = block; }
  void require_range(Access access, int64_t offset, int bytes, const Actor& actor) const;
  /// These move so many bytes to or from the payload's byte `at`, with all that touch() checks. An
  /// atomic read goes on with put_range(), which checks nothing.
  void read_range(int64_t offset, int bytes, const Actor& actor, Payload& payload, int64_t at,
                  Access access = Access::read);
  void put_range(int64_t offset, int bytes, const Payload& payload, int64_t at);
  void write_range(int64_t offset, int bytes, const Actor& actor, const Payload& payload,
                   int64_t at);
  /// Says that bytes which a thread has just written may land at any time until its completion.
  void note_late_write(int64_t offset, int bytes, const Actor& actor) {
    note_foreign(Access::write, offset, bytes, actor, nullptr);
  }

  // Copies by the host, in memory_transfers.cpp.

  void write_from_host(int64_t offset, std::span<const std::byte> bytes,
                       std::span<const Gap> gaps = {});
  void fill_from_host(int64_t offset, int64_t bytes, std::span<const std::byte> element);
  std::vector<Gap> read_from_host(int64_t offset, std::span<std::byte> bytes);
  /// How a tensor map came to be at its place.
  enum class MapSource : uint8_t { host, host_over_another, kernel };
  MapSource source_of_map(int64_t offset, const TensorMap& map) const;
  /// Takes all of it for defined, after a fault that has kept a kernel from writing it.
  void excuse_undefined();
  /// The bytes that were written with an undefined value, in order. They become defined.
  /// `keeps_copies` leaves out those that come from unwritten memory.
  std::vector<std::pair<int64_t, Taint>> take_taints(bool keeps_copies);

  /// Between launches: makes all of it unwritten, and gives back the memory that it has touched.
  void discard_contents();
  /// Makes it unwritten again: all of it, one copy, or some bytes.
  void forget();
  void forget(int copy);
  void forget(int64_t offset, int bytes) {
    is_wholly_defined_ = false;
    std::fill_n(&states_[offset >> shift_], bytes >> shift_, State::unwritten);
  }

  bool is_aligned(int64_t offset, int64_t bytes) const {
    return ((offset + spec().offset * size_of(spec().dtype)) & (bytes - 1)) == 0;
  }
  bool is_within(int64_t offset, int64_t bytes) const {
    return offset >= 0 && offset <= size_ - bytes;
  }
  [[noreturn]] void fail_alignment(Access access, int64_t offset, int64_t bytes,
                                   const Actor& actor) const;
  [[noreturn]] void fail_bounds(Access access, int64_t offset, const Actor& actor) const;

  /// Checks bounds, permission and races. Comes before each get or put. It may throw Restart.
  [[gnu::always_inline]] void touch(Access access, int64_t offset, int bytes, const Actor& actor,
                                    Stored* stored = nullptr) {
    if (!prepare(access, offset, bytes, actor)) return;
    if (foreign_ || actor.is_foreign()) {
      note_foreign(access, offset, bytes, actor, stored != nullptr ? &stored->bits : nullptr);
      if (actor.is_foreign()) return;
    }
    if (is_screened_) {
      if (!screen_->note(access, offset, bytes, actor)) suspect();
      return;
    }
    if (log_) {
      log(access, offset, bytes, actor, stored);
      return;
    }
    for (int64_t cell = offset >> shift_; cell << shift_ < offset + bytes; ++cell) {
      if (!races_.try_record(access, cell, actor)) record(access, cell, offset, actor, stored);
    }
  }

  /// Whether RaceNotes may hold some of its reads.
  bool may_race() const { return log_ || (foreign_ && review_->notes.has_racing_reads()); }

  /// After touch(), for a read through a cache that need not see what the launch has written.
  void note_noncoherent_read(int64_t offset, int bytes, const Actor& actor) const;

  uint64_t get(int64_t offset, int bytes) const {
    const std::byte* data = data_ + (offset < period_ ? offset : offset % period_);
    return read_element(data, dtype_of_width(bytes), 0).bits;
  }
  bool is_defined(int64_t offset, int bytes) const {
    return !states_ || is_all(State::defined, offset, bytes);
  }
  bool is_unwritten(int64_t offset, int bytes) const {
    return states_ && is_all(State::unwritten, offset, bytes);
  }
  /// The bits of a read that are undefined, because they were written so or the read races.
  Undefined undefined_at(int64_t offset, int bytes, const Actor& reader) const {
    return !may_race() && is_defined(offset, bytes) ? Undefined{}
                                                    : find_undefined(offset, bytes, reader);
  }
  /// The same for one byte, however wide its cell is.
  Undefined undefined_in_byte(int64_t offset, const Actor& reader) const {
    const Undefined cell = undefined_at(offset >> shift_ << shift_, layout_.grain, reader);
    return {(cell.bits >> (8 * (offset % layout_.grain))) & byte_mask(1), cell.taint};
  }
  void put(int64_t offset, int bytes, uint64_t bits, const Undefined& undefined = {}) {
    write_element(own_data_.data() + offset, 0, {dtype_of_width(bytes), bits});
    for (int64_t cell = offset >> shift_; cell << shift_ < offset + bytes; ++cell)
      states_[cell] = State::defined;
    if (undefined) put_undefined(offset, bytes, undefined);
    last_written_ = offset;
    bytes_written_ += bytes;
  }

  /// Of the latest put, or -1.
  int64_t last_written() const { return last_written_; }
  /// By every put and every copy so far.
  int64_t bytes_written() const { return bytes_written_; }
  /// Since the last call: the latest race between two blocks that was let pass because both wrote
  /// one value.
  std::optional<Race> take_harmless_race() { return std::exchange(harmless_race_, {}); }
  /// Whether some value in it may be one that was written undefined.
  bool may_be_tainted() const { return !tainted_.empty(); }
  bool has_atomic_writes() const { return has_atomic_writes_; }
  /// The share that it has touched of the most pages that a huge buffer may.
  double crowding() const { return static_cast<double>(pages_.size()) / kMostPages; }

  /// The first byte that was written with an undefined value, of this cause if one is given.
  std::optional<std::pair<int64_t, Taint>> find_tainted(std::optional<Taint::Cause> cause) const;
  /// Unwritten elements are poison().
  HostTensor extract(const Window& window);
  /// "src", or with its space, "shared tile".
  std::string name() const;
  /// "src[12]", with coordinates too where they say more.
  std::string describe(int64_t offset) const;
  /// The two accesses, and why they are not ordered.
  std::string describe(const Race& race, const Timeline& timeline) const {
    return describe(race, timeline, timeline.launch());
  }
  std::string describe(const Race& race, const Timeline& timeline, const Launch& launch) const;
  /// For an access that is not within it: "but its length is 12".
  std::string describe_bounds() const;

  /// With its shadow, more than a machine can be expected to hold.
  static constexpr int64_t kHugeBytes = int64_t{1} << 28;

 private:
  enum class State : uint8_t { unwritten, defined, tainted };

  /// What it takes to undo a launch.
  struct Undo {
    UndoLog data;
    UndoLog states;
    /// By cell, the first that the launch has replaced.
    std::unordered_map<int64_t, Undefined> taints;
    /// Its last write, its bytes written, and whether it had atomic writes.
    std::tuple<int64_t, int64_t, bool> counts;
  };

  /// The tensor map that the host last copied to some place.
  struct CopiedMap {
    TensorMap map;
    /// Those before the copy.
    int64_t launches = 0;
    /// Whether a launch may ever have used another map there.
    bool follows_another = false;
  };

  static constexpr int64_t kPageBytes = 4096;
  static constexpr size_t kMostPages = size_t{1} << 14;

  bool is_all(State state, int64_t offset, int64_t bytes) const {
    const State* first = &states_[offset >> shift_];
    const int64_t others = ((offset + bytes - 1) >> shift_) - (offset >> shift_);
    return *first == state && (others <= 0 || std::memcmp(first, first + 1, others) == 0);
  }

  /// The part of touch() that is not about races. Gives whether the buffer can have any.
  [[gnu::always_inline]] bool prepare(Access access, int64_t offset, int bytes,
                                      const Actor& actor) {
    if (!is_within(offset, bytes)) fail_bounds(access, offset, actor);
    if (footprint_) footprint_->note(access, offset, bytes, actor.site, actor.is_early);
    if (!is_watched_ && !is_write(access)) return false;
    if (!is_ordinary_) check_unusual(access, offset, bytes, actor);
    if (!is_watched_) return false;
    if (is_in_launch_ && undo_ && is_write(access)) save(offset, bytes);
    if (access >= Access::atomic) has_atomic_writes_ = true;
    if (is_fork() && is_atomic(access)) throw NeedsOrder();
    kinds_ |= bit_of(access);
    return true;
  }
  /// For any access that is foreign, or to a buffer that has a ForeignLog. `written` has the bytes
  /// of a write, if they are defined.
  [[gnu::noinline]] void note_foreign(Access access, int64_t offset, int bytes, const Actor& actor,
                                      const void* written);
  void weigh(const ForeignLog::Conflict& conflict, Access access, const Actor& actor);
  [[gnu::noinline]] bool try_note_foreign(Access access, const WarpAccess& places, Actor actor);

  void allocate();
  bool is_huge() const { return size_ >= kHugeBytes; }
  void save(int64_t offset, int64_t bytes) {
    has_changed_ = true;
    undo_->data.save(offset, offset + bytes - 1);
    undo_->states.save(offset >> shift_, (offset + bytes - 1) >> shift_);
  }
  [[noreturn, gnu::noinline]] void suspect() const;
  /// Refines it, so that a cell starts at each offset that has no lower bit set than these.
  void align_cells_with(int64_t offsets);
  /// For a huge buffer: notes the pages of an access, and fills those that are new.
  void visit_pages(int64_t offset, int64_t bytes);
  void repeat_tile(std::span<const std::byte> tile, int64_t begin, int64_t end);
  void note_tensor_maps(int64_t offset, std::span<const std::byte> bytes);
  void require_within(const char* verb, int64_t offset, int64_t bytes) const;
  template <Access Kind, class Move>
  bool try_access(const WarpAddresses& addresses, const Actor& actor, WarpAccess& places,
                  Move move);
  /// For local memory: the places in each thread's own copy. They hold until the next call.
  [[gnu::noinline]] const WarpAccess& in_copies(const WarpAccess& places, const Actor& actor) const;
  bool admit(Access access, const WarpAccess& places, const Actor& actor);
  bool admit(Access access, int64_t offset, int bytes, const Actor& actor);
  bool is_wholly_defined(const Actor& actor) {
    if (!is_wholly_defined_ && space() == Space::shared && looked_at_ != actor.barrier)
      look_for_undefined(actor.barrier);
    return is_wholly_defined_;
  }
  [[gnu::noinline]] void look_for_undefined(Epoch barrier);
  /// Each lane accesses `Cells` cells.
  template <int Cells>
  bool update_shadow(Access access, const WarpAccess& places, const Actor& actor);
  template <int Cells>
  bool is_defined(const WarpAccess& places) const;
  [[gnu::noinline]] bool try_record_reads(const WarpAccess& places, const Actor& actor);
  [[gnu::noinline]] void save(const WarpAccess& places);
  [[gnu::noinline]] void note_footprint(Access access, const WarpAccess& places,
                                        const Actor& actor);
  void note_written(const WarpAccess& places, int element_bytes);
  void check_unusual(Access access, int64_t offset, int bytes, const Actor& actor);
  uint64_t grain_in(const Stored& stored, int64_t offset, int64_t cell) const {
    return (stored.bits >> (8 * ((cell << shift_) - offset))) & byte_mask(layout_.grain);
  }
  void record(Access access, int64_t cell, int64_t offset, const Actor& actor,
              const Stored* stored);
  void log(Access access, int64_t offset, int bytes, const Actor& actor, Stored* stored);
  /// Gives whether the race has been reported. One between rounded values may become the contest.
  bool weigh(const Race& race, const AccessLog::Conflict& conflict, const Actor& actor,
             std::optional<Race>& contest);
  void note_racing_reads(const Race& race, const AccessLog::Conflict& conflict, const Actor& actor);
  void note_read_of_contests(int64_t offset, int bytes);
  void settle(const Race& race, int64_t offset, int bytes, const Actor& actor, Stored& stored);
  Undefined find_undefined(int64_t offset, int bytes, const Actor& reader) const;
  /// Comes before a cell's entry in `tainted_` is replaced or erased.
  void keep_taint(int64_t cell);
  void put_undefined(int64_t offset, int bytes, const Undefined& undefined);
  std::string describe(Access access, int64_t offset, const Actor& actor) const;
  void report_race(const Race& race, const Actor& actor) const;

  size_t id_;
  BufferLayout layout_;
  int64_t size_;
  int shift_;
  /// Whether two threads could race on it.
  bool is_watched_;
  /// Whether it can be written, has no padding, and is not huge.
  bool is_ordinary_;
  const std::byte* data_ = nullptr;
  int64_t period_ = INT64_MAX;
  ZeroedArray<std::byte> own_data_;
  /// For each grain. Missing for a dense input, which is defined throughout and never changes.
  ZeroedArray<State> states_;
  /// Holds for a grain while its state is `tainted`.
  std::unordered_map<int64_t, Undefined> tainted_;
  RaceDetector races_;
  RaceReview* review_;
  /// What a huge buffer is filled with, a page at a time as each is first touched.
  std::vector<std::byte> tile_;
  /// If there is one, it takes the place of `races_`.
  std::optional<AccessLog> log_;
  std::unique_ptr<ForeignLog> foreign_;
  std::optional<int64_t> owner_;
  /// By offset.
  std::map<int64_t, WriteRaces::Contest> contests_;
  /// By offset.
  std::map<int64_t, CopiedMap> copied_maps_;
  /// How many have reached it.
  int64_t launches_ = 0;
  /// Whether the host has set all of it at once, and not only the pages that were visited.
  bool has_whole_contents_ = false;
  bool has_atomic_writes_ = false;
  int64_t last_written_ = -1;
  int64_t bytes_written_ = 0;
  std::optional<Race> harmless_race_;
  std::unordered_set<int64_t> pages_;
  std::optional<std::string> freed_at_;

  bool is_in_launch_ = false;
  bool has_changed_ = false;
  /// For shared memory: true promises that every cell is defined, and when that was last tried.
  bool is_wholly_defined_ = false;
  Epoch looked_at_ = 0;
  /// Whether the screen takes the place of `races_` in this launch.
  bool is_screened_ = false;
  std::optional<RaceScreen> screen_;
  std::optional<Undo> undo_;
  std::unique_ptr<Footprint> footprint_;
  /// For a fork: its buffer, and the kinds of access that it has had, a bit each.
  ShadowBuffer* whole_ = nullptr;
  uint32_t kinds_ = 0;
};

}  // namespace assay::sim
