#pragma once

#include "core/base/finding.h"
#include "core/kernel/plan.h"

namespace assay {

/// One for each of a plan's leading buffers. Those that start without contents have empty places.
using Contents = std::span<const HostTensor>;

/// A box within a buffer: where it starts along each axis, and its shape.
struct Window {
  Shape first;
  Shape shape;

  static Window whole(const Shape& shape) { return {Shape(shape.size()), shape}; }

  /// Calls visit(from, to, length) for each stretch of adjacent elements, with its flat index in a
  /// buffer of shape `whole` and in the window.
  void for_each_stretch(const Shape& whole,
                        const std::function<void(int64_t, int64_t, int64_t)>& visit) const;
};

/// A later run of a plan whose results differ from the first run's.
struct Deviation {
  std::vector<HostTensor> results;
  /// What was different about it: "in launch 17 of 64, back to back".
  std::string circumstance;
};

/// Threads stored different sums in one place, with nothing to order them.
struct WriteRace {
  std::string message;
  /// Whether the sums were further apart than rounding puts them, unless their terms cancel.
  bool is_gross = false;
};

struct Execution {
  /// The outputs and accumulators, in the plan's order. An unwritten element holds poison().
  std::vector<HostTensor> results;
  /// If set, there are no results.
  std::optional<Finding> finding;
  std::vector<Deviation> deviations;
  /// If set, the deviations include the runs in which another of those writes lasts.
  std::optional<WriteRace> write_race;
  /// That the first run took on hardware. For PTX in the simulator, a count of steps stands in.
  double seconds = 0;
  /// Set if the run can fail but not pass, to say why. There may then be no results.
  std::string shortfall;
  /// Whether that is because the simulator lacks something that the code has.
  bool is_unsupported = false;
  /// Whether only some blocks ran, so that poison stands for an element that is not known.
  bool has_gaps = false;
  /// For a sample: where each result lies.
  std::vector<Window> windows;

  /// Adds what a later run of the same plan shows, unless this has a finding.
  void take_in(Execution later, const std::string& circumstance);
};

/// Something that runs plans and watches what they do. Safe to share between threads.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string_view name() const = 0;
  /// Throws Unavailable if the back end can no longer be trusted to run anything.
  virtual Execution execute(const Plan& plan, Contents contents) = 0;
  /// For buffers too large to pass through the host. Each is filled by repeating its `tiles`
  /// element, and the results are these windows of the first buffer, or others of their shape.
  /// Throws Unavailable also if there is too little memory.
  virtual Execution sample(const Plan& plan, Contents tiles, const std::vector<Window>& windows);
};

/// What buffer `slot`, which has contents, holds before the plan runs. Throws InputError if they do
/// not fit it.
const HostTensor& contents_of(const Plan& plan, size_t slot, Contents contents);

}  // namespace assay
