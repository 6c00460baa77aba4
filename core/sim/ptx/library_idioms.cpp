#include "core/sim/ptx/library_idioms.h"

#include <algorithm>

#include "core/sim/ptx/passes.h"

namespace assay::ptx {
namespace {

/// Whether it is a header of those libraries, or one of the toolkit's that they call.
bool is_library_header(const SourceFile& file) {
  constexpr std::array kFolders{"/cub/",         "/thrust/",      "/include/cccl/",
                                "/include/c++/", "/include/crt/", "/include/cuda/"};
  constexpr std::array kNames{"sm_", "device_", "cuda_", "vector_", "math_", "builtin_"};
  if (file.folder.ends_with("/include/"))
    return std::ranges::any_of(kNames, [&](const char* own) { return file.name.starts_with(own); });
  return !file.name.ends_with(".cu") && std::ranges::any_of(kFolders, [&](const char* own) {
    return file.folder.find(own) != std::string::npos;
  });
}

}  // namespace

// The kernels that only apply a function to each element are the user's in all but name.
bool is_library_algorithm(std::string_view symbol) {
  const auto has = [&](const char* part) { return symbol.find(part) != std::string::npos; };
  return (symbol.starts_with("_ZN3cub") || symbol.starts_with("_ZN6thrust")) &&
         !has("6detail8for_each") && !has("6detail9transform") && !has("__parallel_for");
}

bool LibraryIdioms::is_users(const Instruction& instruction) const {
  for (int line = instruction.source; line != 0; line = module_.source_lines[line].caller) {
    const auto file = module_.source_files.find(module_.source_lines[line].file);
    if (file != module_.source_files.end() && !is_library_header(file->second)) return true;
  }
  return false;
}

void LibraryIdioms::excuse(const Instruction& instruction, std::span<Op> ops) {
  if (!is_algorithm_) return;
  const bool is_users_own = is_users(instruction);
  for (Op& op : ops) {
    if (auto* store = std::get_if<Store>(&op.operation)) store->is_fenced = !is_users_own;
    if (is_users_own) {
      std::ranges::copy(op.sources, std::back_inserter(users_registers_));
      std::ranges::copy(op.results, std::back_inserter(users_registers_));
      if (op.guard) users_registers_.push_back(*op.guard);
    }
    if (instruction.opcode == "mov" && op.sources.size() == 1 && op.sources.front() >= 0) {
      for (const Ref result : op.results) moves_.emplace_back(result, op.sources.front());
    }
  }
}

std::vector<Ref> LibraryIdioms::zeroed_registers(const Routine& routine) const {
  // With no source lines, the user's variables cannot be told from the library's.
  if (!is_algorithm_ || module_.source_files.empty()) return {};
  // One variable may pass through several registers, by moves that belong to no line.
  std::vector<std::vector<Ref>> links(routine.registers.size());
  for (const auto& [to, from] : moves_) {
    links[to].push_back(from);
    links[from].push_back(to);
  }
  const std::vector<bool> is_users_own = reachable(links, users_registers_);
  std::vector<Ref> zeroed;
  for (Ref ref = 0; ref < std::ssize(links); ++ref) {
    if (!is_users_own[ref]) zeroed.push_back(ref);
  }
  return zeroed;
}

}  // namespace assay::ptx
