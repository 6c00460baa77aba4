#include "core/sim/ir/registers.h"

#include <algorithm>
#include <map>

namespace assay::sim {

/// A linear scan. A use inside a nested region counts as a use by the instruction that holds it,
/// which keeps a value alive over every trip of a loop.
class Registers::Allocator {
 public:
  Allocator(std::vector<Slot>& slots, int threads)
      : slots_(slots), threads_(threads), last_user_(slots.size()) {}

  size_t cell_count() const { return end_; }

  void allocate(const ir::Region& region) {
    for (const ir::Instruction& instruction : region.instructions)
      note_uses(instruction, instruction);
    for (const ir::ValueId value : region.yields) last_user_[value] = nullptr;
    std::multimap<const ir::Instruction*, ir::ValueId> deaths;
    for (const ir::ValueId value : region.parameters) deaths.emplace(nullptr, value);
    for (const ir::Instruction& instruction : region.instructions) {
      for (const ir::ValueId value : instruction.results) deaths.emplace(last_user_[value], value);
    }
    const auto release_after = [&](const ir::Instruction* instruction) {
      const auto [first, last] = deaths.equal_range(instruction);
      for (auto it = first; it != last; ++it)
        free_[slots_[it->second].lanes].push_back(slots_[it->second].first);
    };

    for (const ir::ValueId value : region.parameters) acquire(value);
    for (const ir::Instruction& instruction : region.instructions) {
      for (const ir::ValueId value : instruction.results) acquire(value);
      for (const ir::Region& nested : instruction.regions) allocate(nested);
      release_after(&instruction);
    }
    release_after(nullptr);
  }

 private:
  void note_uses(const ir::Instruction& instruction, const ir::Instruction& user) {
    for (const ir::ValueId value : instruction.results) last_user_[value] = &user;
    for (const ir::ValueId value : instruction.operands) last_user_[value] = &user;
    for (const ir::Region& region : instruction.regions) {
      for (const ir::Instruction& nested : region.instructions) note_uses(nested, user);
      for (const ir::ValueId value : region.yields) last_user_[value] = &user;
    }
  }

  void acquire(ir::ValueId value) {
    Slot& slot = slots_[value];
    std::vector<size_t>& free = free_[slot.lanes];
    if (free.empty()) {
      slot.first = end_;
      end_ += static_cast<size_t>(threads_) * slot.lanes;
    } else {
      slot.first = free.back();
      free.pop_back();
    }
  }

  std::vector<Slot>& slots_;
  int threads_;
  /// Null for a value that lives to the end of its region.
  std::vector<const ir::Instruction*> last_user_;
  /// By lanes.
  std::map<int, std::vector<size_t>> free_;
  size_t end_ = 0;
};

Registers::Registers(const ir::Kernel& kernel, int threads) : threads_(threads) {
  for (const ir::Type type : kernel.value_types) slots_.push_back({.lanes = type.lanes});
  Allocator allocator(slots_, threads);
  allocator.allocate(kernel.body);
  cells_.resize(allocator.cell_count());
}

void Registers::copy(ir::ValueId from, ir::ValueId to, std::span<const int> threads) {
  const int count = lanes(from);
  const bool are_in_a_row = threads.back() - threads.front() + 1 == std::ssize(threads);
  const size_t together = are_in_a_row ? threads.size() : 1;
  for (size_t i = 0; i < threads.size(); i += together) {
    const uint64_t* source = cells(from, threads[i]);
    uint64_t* target = cells(to, threads[i]);
    for (size_t cell = 0; cell < together * count; ++cell) target[cell] = source[cell];
  }
  if (!may_be_tainted(from) && !may_be_tainted(to)) return;
  for (const int thread : threads) {
    for (int lane = 0; lane < count; ++lane) set_taint(to, thread, lane, taint(from, thread, lane));
  }
}

Fragments Registers::fragments(ir::ValueId value, int first) const {
  Fragments matrix;
  for (int thread = 0; thread < kWarpSize; ++thread) {
    for (int lane = 0; lane < lanes(value); ++lane) {
      matrix[{thread, lane}] =
          static_cast<uint32_t>(cells_[position(value, first + thread) + lane]);
      matrix.set_taint({thread, lane}, taint(value, first + thread, lane));
    }
  }
  return matrix;
}

void Registers::set_fragments(ir::ValueId value, int first, const Fragments& matrix) {
  for (int thread = 0; thread < kWarpSize; ++thread) {
    for (int lane = 0; lane < lanes(value); ++lane) {
      cells(value, first + thread)[lane] = matrix[{thread, lane}];
      set_taint(value, first + thread, lane, matrix.taint({thread, lane}));
    }
  }
}

void Registers::start_tracking(ir::ValueId value) {
  taints_.resize(cells_.size());
  std::fill_n(&taints_[position(value, 0)], threads_ * lanes(value), Taint());
  slots_[value].may_be_tainted = true;
}

}  // namespace assay::sim
