#pragma once

// What an op can do. Its sources and results are registers, which each comment lists in order.

#include "core/ptx/syntax.h"
#include "core/sim/ptx/addresses.h"
#include "core/sim/ptx/formula.h"
#include "core/sim/ptx/reductions.h"
#include "core/sim/tensor_cores.h"

namespace assay::ptx {

using sim::Access;
using sim::Scope;
using sim::Site;

/// A `mul`, `add` or `sub` that names no rounding, and so may become part of an `fma`.
struct Fusible {
  Type type;
  bool flushes;
  /// For a sum: its fused form if its first operand is the product, and if its second is. The
  /// sources are the two factors and the other operand.
  std::array<Formula, 2> fused;

  bool is_product() const { return !fused[0]; }
};

struct Compute {
  Formula formula;
  Spread spread = Spread::whole;
  std::shared_ptr<const Fusible> fusible;
  /// Whether it is floating-point arithmetic, whose result is rounded.
  bool rounds = false;
  /// Whether it only moves bits, which ptxas can do by choosing its registers well.
  bool moves = false;
};

struct ReadSpecial {
  enum Kind : uint8_t {
    thread,
    threads,
    block,
    blocks,
    cluster,
    clusters,
    block_in_cluster,
    blocks_in_cluster,  // Along `index`, as a Dim.
    rank_in_cluster,
    cluster_size,
    is_explicit_cluster,
    grid_barrier,  ///< The high word of its address if `index` is 1, and otherwise the low.
    lane,
    warp,
    processor,
    processors,
    warps_per_processor,
    clock,
    dynamic_bytes,
    shared_bytes,
    active_lanes,
    local_address,  ///< Of the function's local variable `index`.
  };
  Kind kind;
  int index = 0;
};

/// How an op reaches memory. Its first source is the address.
struct Reach {
  /// Unset for a generic address.
  std::optional<Space> space;
  int64_t offset = 0;
  /// Of one element.
  Type type;
  /// In a vector, which is aligned as a whole.
  int elements = 1;
  Access access = Access::read;
  Scope scope = Scope::device;
  /// For `.shared::cluster`.
  bool may_reach_peers = false;
  bool is_volatile = false;
  /// Through a cache that need not see what the launch has written.
  bool is_noncoherent = false;
  /// For a read: whether it takes what others have released, and whether a loop may be waiting on
  /// it.
  bool acquires = false;
  bool is_poll = false;
  /// Which it is among all of its kernel's.
  int number = 0;

  /// The bytes that one thread accesses.
  int width() const { return type.bytes() * elements; }
};

struct Load : Reach {};
/// Further sources: the elements.
struct Store : Reach {
  /// Whether floating-point arithmetic may have gone into what it stores.
  bool is_rounded = false;
  /// Whether a fence counts as coming before it, if it is of a flag. See LibraryIdioms.
  bool is_fenced = false;
};

/// Further sources: the elements, and for `compare` what to store.
struct Atomic : Reach {
  /// A `sum` is of integers.
  enum Kind : uint8_t { arithmetic, sum, bitwise, extremum, exchange, compare };
  Kind kind = arithmetic;
  std::function<Cell(Cell old, Cell b, Cell c, Space space)> update;
};

struct Fence {
  Scope scope;
};

struct FenceProxy {
  sim::BlockOrder::Proxy proxy;
};

/// The acquiring `fence.proxy.tensormap`. Source: the generic address of the map.
struct AcquireTensorMap {
  int64_t offset;
};

/// Sources: the barrier's number, its threads (0 for all), and a predicate.
struct Barrier {
  enum Kind : uint8_t { sync, arrive, count, all, any };
  Kind kind;
  /// Whether every thread has to come by this very instruction.
  bool is_aligned;
};

struct ClusterBarrier {
  enum Kind : uint8_t { arrive, arrive_relaxed, wait };
  Kind kind;
};

/// What the lanes named by its first source do together.
struct Collective {
  enum Kind : uint8_t {
    sync,
    elect,
    ballot,
    all,
    any,
    uniform,
    match_any,
    match_all,
    reduce,
    shuffle_up,
    shuffle_down,
    shuffle_butterfly,
    shuffle_index,
  };
  Kind kind;
  /// Lanes at different instructions meet if these are the same.
  std::string spelling;
  Type type = kB32;
  std::function<Cell(Cell, Cell)> combine;
};

/// Sources: the registers of the left factor, of the right, and of the sums.
struct MultiplyMatrices {
  sim::MatrixProduct product;
};

/// Moves the 16-bit halves of registers among a warp's lanes.
struct Permute {
  /// The number of a half, in the sources or in the results.
  static constexpr int half_at(int operand, int lane, int half) {
    return (operand * kWarpSize + lane) * 2 + half;
  }
  /// For each half of the results, the one that it takes.
  std::vector<uint16_t> origins;
};

/// Its source must be a multiple of so many bytes.
struct RequireAligned {
  int bytes;
  std::string what;
};

/// `wgmma.mma_async`. Sources: whether to keep the sums, the right factor's descriptor, the left
/// factor's descriptor or registers, and the sums.
struct StartProduct {
  static constexpr size_t kFirstOfLeft = 2;

  /// One warp's part.
  sim::MatrixProduct product;
  bool has_left_in_registers;
  bool transposes_left;
  bool transposes_right;
  bool negates;
  /// Whether ptxas waits for it at once, as it does in a build for debugging or across a call.
  bool is_serialized;
  /// The ops that use its registers and may run with no `wgmma.fence` between them and it.
  std::vector<int> touches;
};

struct OrderProducts {
  enum Kind : uint8_t { fence, commit, wait };
  Kind kind;
  /// The groups that a wait leaves running.
  int64_t pending = 0;
};

/// `setmaxnreg`
struct SetRegisterCount {
  int64_t count;
};

/// Sources: the shared address, the global one, and how many of the bytes to read.
struct StartCopy {
  int bytes;
  std::array<int64_t, 2> offsets;
};

/// Commits a group of copies or, if `pending` is set, waits for all groups but so many.
struct AwaitCopies {
  std::optional<int64_t> pending;
};

/// The same for bulk copies, which have groups of their own.
struct AwaitBulkCopies {
  std::optional<int64_t> pending;
  /// Whether it waits only until they have read their sources.
  bool only_reads = false;
};

/// Sources: its address, a count of arrivals, and a count of bytes. A test has its address, a
/// parity, and the nanoseconds that it sleeps for if it fails.
struct UseMbarrier {
  enum Kind : uint8_t { init, invalidate, arrive, expect, complete, test, track_copies };
  Kind kind;
  Reach barrier;
  /// For an arrival: whether later phases do without it.
  bool drops = false;
  bool is_relaxed = false;
  bool must_not_complete = false;
  /// For a test: whether its thread may go on though it has never held.
  bool may_give_up = false;
};

/// `cp.async.bulk` and `cp.reduce.async.bulk`. Sources: as Source lists them.
struct StartBulkCopy {
  enum Source : uint8_t {
    to_address,
    from_address,
    barrier_address,
    size,
    blocks,
    first_coordinate
  };

  /// For a tensor copy, the one in global memory leads to the tensor map.
  Reach to;
  Reach from;
  /// Unset if a group tracks it.
  std::optional<Reach> barrier;
  /// 0 unless it is a tensor copy.
  int dimensions = 0;
  bool multicasts = false;
  std::optional<Reduction> reduction;
  /// What a reduction's elements are, unless a tensor map tells.
  Type type;
};

/// `st.async` and `red.async`. Sources: the address, the mbarrier's, and the elements.
struct StartStore {
  Reach to;
  Reach barrier;
  std::optional<Reduction> reduction;
};

/// `tensormap.replace`. Sources: the map's address, and the value.
struct ChangeTensorMap {
  Reach map;
  /// Where the field lies in a sim::TensorMap.
  int offset;
  int bytes;
};

/// If it has a source, that picks the target.
struct Branch {
  /// Labels while a function is built, and then indices of ops.
  std::vector<int> targets;
};

/// Sources: the function's address, and the arguments.
struct Call {};
struct Return {};
struct Exit {};

/// For a failed assertion, its source is the address of the condition's text.
struct Trap {};

/// Sources: the addresses of the format and of the arguments.
struct Print {};

/// Source: the nanoseconds.
struct Sleep {};

/// Waits for the launch before this one on its stream, which this one was allowed to overlap.
struct AwaitEarlierLaunch {};

/// Stands for an instruction that the simulator lacks.
struct Lack {
  /// An index in Code::lacking.
  size_t feature;
  std::string place;
};

/// Has no effect. While a function is built, it may bear a label.
struct Mark {
  std::optional<int> label;
};

using Operation =
    std::variant<Compute, ReadSpecial, Load, Store, Atomic, Fence, FenceProxy, AcquireTensorMap,
                 Barrier, ClusterBarrier, Collective, MultiplyMatrices, Permute, RequireAligned,
                 StartProduct, OrderProducts, SetRegisterCount, StartCopy, AwaitCopies,
                 AwaitBulkCopies, UseMbarrier, StartBulkCopy, StartStore, ChangeTensorMap, Branch,
                 Call, Return, Exit, Trap, Print, Sleep, AwaitEarlierLaunch, Lack, Mark>;

}  // namespace assay::ptx
