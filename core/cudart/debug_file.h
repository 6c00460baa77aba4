#pragma once

// What the debug information of a program's host code tells. Several threads may ask at once.

#include <elfutils/libdw.h>

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace assay::cudart {

/// Whether it is a header of the toolkit's or the C++ library's, or code that nvcc has made up.
bool is_machinery(std::string_view path);

std::vector<Dwarf_Die> children_of(Dwarf_Die& parent);
/// False if it has none, as what is void does not.
bool find_type(Dwarf_Die& owner, Dwarf_Die& type);

/// One program or shared library. It may have no debug information at all.
class DebugFile {
 public:
  /// By byte of a structure, whether it may be left unwritten.
  using Holes = std::vector<bool>;

  /// The latest files are remembered, until they change.
  static std::shared_ptr<DebugFile> of(const std::string& file);

  explicit DebugFile(const std::string& file);
  DebugFile(const DebugFile&) = delete;
  DebugFile& operator=(const DebugFile&) = delete;
  ~DebugFile();

  // In source_lines.cpp.

  /// " at main.cu:12", or nothing if no line of the user's has this code.
  std::string place_of(uint64_t address);

  // In padding.cpp.

  /// Whether the source file of this code was compiled with its types described.
  bool has_types_at(uint64_t address);
  /// Of each structure with any, among those that a user may keep data in.
  const std::set<Holes>& padded_structures();

 private:
  int descriptor_;
  Dwarf* dwarf_;
  std::mutex mutex_;
  std::map<uint64_t, std::string> places_;
  std::optional<std::set<Holes>> padded_structures_;
};

}  // namespace assay::cudart
