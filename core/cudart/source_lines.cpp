#include "core/cudart/source_lines.h"

#include <dwarf.h>
#include <fmt/format.h>

#include <filesystem>

#include "core/cudart/debug_file.h"

namespace assay::cudart {
namespace {

std::string place_at(const char* path, uint64_t line) {
  if (path == nullptr || line == 0 || is_machinery(path)) return "";
  return fmt::format(" at {}:{}", std::filesystem::path(path).filename().string(), line);
}

/// The innermost call of the user's, among those that were inlined around the address.
std::string find_inlined_call(Dwarf_Die& scope, uint64_t address, Dwarf_Files* files) {
  for (Dwarf_Die& child : children_of(scope)) {
    if (dwarf_tag(&child) != DW_TAG_namespace && dwarf_haspc(&child, address) != 1) continue;
    if (std::string inner = find_inlined_call(child, address, files); !inner.empty()) return inner;
  }
  Dwarf_Attribute attribute;
  Dwarf_Word file = 0;
  Dwarf_Word line = 0;
  if (dwarf_formudata(dwarf_attr(&scope, DW_AT_call_file, &attribute), &file) != 0 ||
      dwarf_formudata(dwarf_attr(&scope, DW_AT_call_line, &attribute), &line) != 0)
    return "";
  return place_at(dwarf_filesrc(files, file, nullptr, nullptr), line);
}

std::string find_place(Dwarf_Die& unit, uint64_t address) {
  Dwarf_Line* line = dwarf_getsrc_die(&unit, address);
  int number = 0;
  if (line == nullptr || dwarf_lineno(line, &number) != 0) return "";
  std::string place = place_at(dwarf_linesrc(line, nullptr, nullptr), number);
  Dwarf_Files* files = nullptr;
  if (!place.empty() || dwarf_getsrcfiles(&unit, &files, nullptr) != 0) return place;
  return find_inlined_call(unit, address, files);
}

}  // namespace

std::string DebugFile::place_of(uint64_t address) {
  const std::scoped_lock lock(mutex_);
  const auto [found, is_new] = places_.try_emplace(address);
  if (Dwarf_Die unit; is_new && dwarf_ && dwarf_addrdie(dwarf_, address, &unit))
    found->second = find_place(unit, address);
  return found->second;
}

std::string place_of(const std::vector<CodeAddress>& callers) {
  std::shared_ptr<DebugFile> file;
  for (const std::string* last = nullptr; const auto& [name, offset] : callers) {
    if (last == nullptr || *last != name) file = DebugFile::of(name);
    last = &name;
    if (std::string place = file->place_of(offset); !place.empty()) return place;
  }
  return "";
}

}  // namespace assay::cudart
