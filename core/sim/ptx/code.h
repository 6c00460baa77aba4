#pragma once

// A kernel in the form that runs: each instruction of its PTX has become one or a few ops.

#include "core/sim/ptx/operations.h"
#include "core/sim/ptx/requirements.h"

namespace assay::ptx {

/// One of a function's registers or, if negative, the complement of an index among the constants.
using Ref = int32_t;

struct Op {
  Operation operation;
  std::vector<Ref> results;
  std::vector<Ref> sources;
  std::optional<Ref> guard;
  bool is_guard_negated = false;
  /// Whether it is the first op of an instruction.
  bool is_counted = false;
  /// Whether it is among the `touches` of some StartProduct.
  bool touches_product = false;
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
  /// For shared memory: the address that it has on a GPU.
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
  /// From `.reqnctapercluster`, `.explicitcluster` and `.maxclusterrank`.
  std::optional<Dim3> required_cluster;
  bool needs_cluster = false;
  std::optional<int64_t> most_cluster_blocks;
  /// The most registers that a thread can start with. Unset if ptxas would ignore `setmaxnreg`.
  std::optional<int64_t> most_registers;
  /// The instructions that only some GPUs have, one for each range of them.
  std::vector<Requirement> requirements;
  /// What it has that the simulator lacks, each feature once.
  std::vector<Unsupported> lacking;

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

/// For Code::has().
inline constexpr auto kAny = [](const auto& /*operation*/) { return true; };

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
