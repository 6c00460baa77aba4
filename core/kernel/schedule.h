#pragma once

#include <string>

#include "core/kernel/launch.h"

namespace assay {

/// Integer choices about how a kernel runs, by name: what `--set` pins and the generators vary.
using Knobs = Named<int64_t>;

/// A knob and the values to try, simplest first.
struct Knob {
  std::string name;
  std::vector<int64_t> choices;
};

/// What a schedule is tuned for. Any schedule runs on either.
enum class Processor : uint8_t { cpu, gpu };

inline constexpr int kMaxLanes = 64;

/// How a logical program is spread over threads. It never changes what is computed.
/// Users initialise it by name, so its members keep their order.
struct Schedule {
  Dim3 threads = {1, 1, 1};
  /// Adjacent elements that a thread handles at once.
  int64_t vector = 1;
  /// Vectors that a thread handles, a block's width apart.
  int64_t items = 1;
  /// The compiled size of a block-local table, such as a histogram's bins; 0 if there is none.
  int64_t capacity = 0;
  /// 1 if aligned vectors are stored past the cache, which spares a CPU from reading them first.
  int64_t streaming = 0;
  /// Slices of the operands that shared memory holds at once, all but one still on their way.
  int64_t stages = 1;
  /// Groups of `items` rows that a block takes in turn.
  int64_t strips = 1;
  /// The algorithm, where an op has several. Empty means the op's plainest.
  std::string variant = {};  // NOLINT(readability-redundant-member-init): for users' -Wextra

  static Schedule thread_blocks(int64_t x, int64_t y = 1, int64_t z = 1) { return {{x, y, z}}; }

  /// Elements along x that one block covers.
  int64_t tile() const { return threads.x * vector * items; }

  /// Every field but the variant, with the threads as threads_x, threads_y and threads_z.
  Knobs knobs() const;
  /// Throws InputError for an unknown knob.
  Schedule with(const Knobs& knobs) const;
  /// Throws InputError unless every field is in range.
  void check() const;

  bool operator==(const Schedule&) const = default;
};

/// The schedule's part of a target, without the variant: "4x2", "256v4i2", "128c4096", "1v16s1".
std::string to_string(const Schedule& schedule);
std::optional<Schedule> parse_schedule(std::string_view text);

}  // namespace assay
