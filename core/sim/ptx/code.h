#pragma once

// A kernel in the form that runs: each instruction of its PTX has become one or a few ops.

#include "core/ptx/syntax.h"
#include "core/sim/ptx/addresses.h"
#include "core/sim/ptx/formula.h"

namespace assay::ptx {

using sim::Access;
using sim::Scope;
using sim::Site;

/// One of a function's registers or, if negative, the complement of an index among the constants.
using Ref = int32_t;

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
};

struct ReadSpecial {
  enum Kind : uint8_t {
    thread,
    threads,
    block,
    blocks,  // Along `index`, as a Dim.
    lane,
    warp,
    processor,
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

/// Sources: the barrier's number, its threads (0 for all), and a predicate.
struct Barrier {
  enum Kind : uint8_t { sync, arrive, count, all, any };
  Kind kind;
  /// Whether every thread has to come by this very instruction.
  bool is_aligned;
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
  DType dtype;
};

/// The second half of `ldmatrix`. Sources: the row that each lane has loaded.
struct DistributeRows {
  bool transposed;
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

/// Sources: its address, and the threads that it counts, the bytes that it expects, or a parity.
struct UseMbarrier {
  enum Kind : uint8_t { init, arrive, test };
  Kind kind;
  Reach barrier;
};

/// Sources: the three addresses, and the number of bytes.
struct StartBulkCopy {
  Reach barrier;
  Reach to;
  Reach from;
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

/// Waits for the launch before this one on its stream, which this one was allowed to overlap.
struct AwaitEarlierLaunch {};

/// Has no effect. While a function is built, it may bear a label.
struct Mark {
  std::optional<int> label;
};

using Operation =
    std::variant<Compute, ReadSpecial, Load, Store, Atomic, Fence, Barrier, Collective,
                 MultiplyMatrices, DistributeRows, StartCopy, AwaitCopies, UseMbarrier,
                 StartBulkCopy, Branch, Call, Return, Exit, Trap, Print, AwaitEarlierLaunch, Mark>;

struct Op {
  Operation operation;
  std::vector<Ref> results;
  std::vector<Ref> sources;
  std::optional<Ref> guard;
  bool is_guard_negated = false;
  /// Whether it is the first op of an instruction.
  bool is_counted = false;
  Site site = 0;

  // From the shape of the control flow.

  /// An op comes after all that lead to it, except round a loop, and a loop's ops lie together.
  int rank = 0;
  /// The same for all in one outermost loop, and 0 outside any.
  int nest = 0;
  bool is_join = false;
  bool is_loop_head = false;
  bool may_leave_loop = false;
};

/// A variable in memory.
struct Storage {
  std::string name;
  int64_t bytes = 0;
  /// The least that it is sure to have.
  int64_t alignment = 1;
  /// For global and constant memory. Empty if it starts as zeros.
  std::vector<std::byte> initial;
  /// For shared memory: how far past an aligned address ptxas puts it.
  int64_t start = 0;
  /// For a module's variable: which it is among those of all modules.
  size_t number = 0;
  /// For constant memory: its near slot, which is the same in every kernel of the module.
  size_t slot = 0;
  /// For a kernel's parameter whose address is taken: the constants that hold it.
  std::vector<Ref> words;
};

/// All that it takes to run a Compute that has no guard, in little memory.
struct Arithmetic {
  Formula::Call call = nullptr;
  const void* work = nullptr;
  /// Those that it does not have repeat the first.
  std::array<Ref, 4> sources{};
  Ref result = 0;
  bool is_wide = false;
  /// How many such ops follow one another from here with no join among them, and how many
  /// instructions of the PTX they are. Both are 0 for any other op.
  int length = 0;
  int instructions = 0;
};

struct Routine {
  std::vector<Op> ops;
  /// One for each op.
  std::vector<Arithmetic> arithmetic;
  /// The width of each.
  std::vector<int> registers;
  std::vector<Ref> parameters;
  std::vector<Ref> results;
  std::vector<Storage> locals;
  /// These start as 0, and not undefined. See LibraryIdioms.
  std::vector<Ref> zeroed;

  Ref add_register(int bits = 64) {
    registers.push_back(bits);
    return static_cast<Ref>(registers.size() - 1);
  }
};

/// In shared memory: what every `extern` array names, and what a GPU sets aside in each block.
inline constexpr size_t kDynamicSlot = 0;
inline constexpr size_t kReservedSlot = 1;

struct Code {
  /// The kernel, and then all that it may call.
  std::vector<Routine> routines;
  /// By the address of a function, its index among those.
  std::map<Cell, size_t> callees;
  /// Each launch sets those that are the kernel's parameters, of which a structure takes one for
  /// each 8 bytes.
  std::vector<Cell> constants;
  std::vector<Storage> globals;
  std::vector<Storage> constant_memory;
  std::vector<Storage> shared{{"dynamic"}, {"reserved", device_limits::kReservedSharedBytes}};
  /// What the variables in shared memory take, with the padding between them.
  int64_t static_shared_bytes = 0;
  /// How many ops load, store or are atomic.
  int reaches = 0;
  /// By Site.
  std::vector<sim::SourcePlace> sites{1};
  /// From `.maxntid` and `.reqntid`.
  std::optional<int64_t> most_threads;
  std::optional<Dim3> required_block;

  /// Whether any op's operation is a `Kind` for which `holds`.
  template <class Kind, class Test>
  bool has(Test holds) const {
    for (const Routine& routine : routines) {
      for (const Op& op : routine.ops) {
        if (const Kind* found = std::get_if<Kind>(&op.operation); found && holds(*found))
          return true;
      }
    }
    return false;
  }
};

/// Null unless the op loads, stores or is atomic.
inline const Reach* reach_of(const Op& op) {
  return std::visit(
      []<class Kind>(const Kind& operation) -> const Reach* {
        if constexpr (std::is_base_of_v<Reach, Kind>) return &operation;
        return nullptr;
      },
      op.operation);
}

inline Reach* reach_of(Op& op) { return const_cast<Reach*>(reach_of(std::as_const(op))); }

}  // namespace assay::ptx
