#pragma once

// CUB's and thrust's algorithms have two idioms that would be faults in any other code. A tile
// publishes its count with no fence, and the next then writes over its input. And a scan adds the
// variables of idle threads, which have no values, and subtracts them again.

#include <span>

#include "core/sim/ptx/code.h"

namespace assay::ptx {

bool is_library_algorithm(std::string_view symbol);

/// Excuses those idioms in one function, but not in the user's code that was inlined into it.
class LibraryIdioms {
 public:
  /// `entry` is the symbol of the kernel.
  LibraryIdioms(const Module& module, const std::string& entry)
      : module_(module), is_algorithm_(is_library_algorithm(entry)) {}

  /// For each instruction in turn, with the ops that it has become.
  void excuse(const Instruction& instruction, std::span<Op> ops);
  /// Those that only the library's code touches.
  std::vector<Ref> zeroed_registers(const Routine& routine) const;

 private:
  bool is_users(const Instruction& instruction) const;

  const Module& module_;
  bool is_algorithm_;
  std::vector<Ref> users_registers_;
  std::vector<std::pair<Ref, Ref>> moves_;
};

}  // namespace assay::ptx
