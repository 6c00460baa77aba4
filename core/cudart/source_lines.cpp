#include "core/cudart/source_lines.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <memory>
#include <span>

#include "core/base/util/memo.h"

namespace assay::cudart {
namespace {

/// Whether it is a header of the toolkit's or the C++ library's, or code that nvcc has made up.
bool is_machinery(std::string_view path) {
  constexpr std::array kMarks{"/include/cccl/", "/include/thrust/",      "/include/cub/",
                              "/include/cuda/", "/include/c++/",         "/include/crt/",
                              "/usr/include/",  "/include/cuda_runtime", "tmpxft_",
                              "assay_glue"};
  return std::ranges::any_of(
      kMarks, [&](const char* mark) { return path.find(mark) != std::string_view::npos; });
}

std::string place_at(const char* path, uint64_t line) {
  if (path == nullptr || line == 0 || is_machinery(path)) return "";
  return fmt::format(" at {}:{}", std::filesystem::path(path).filename().string(), line);
}

/// The debug information of one program or shared library.
class LineTable {
 public:
  explicit LineTable(const std::string& file)
      : descriptor_(open(file.c_str(), O_RDONLY | O_CLOEXEC)),
        dwarf_(dwarf_begin(descriptor_, DWARF_C_READ)) {}
  LineTable(const LineTable&) = delete;
  LineTable& operator=(const LineTable&) = delete;
  ~LineTable() {
    dwarf_end(dwarf_);
    if (descriptor_ >= 0) close(descriptor_);
  }

  std::string place_of(uint64_t address) {
    const std::scoped_lock lock(mutex_);
    const auto [found, is_new] = places_.try_emplace(address);
    if (Dwarf_Die unit; is_new && dwarf_ && dwarf_addrdie(dwarf_, address, &unit))
      found->second = find_place(unit, address);
    return found->second;
  }

 private:
  static std::string find_place(Dwarf_Die& unit, uint64_t address) {
    Dwarf_Line* line = dwarf_getsrc_die(&unit, address);
    int number = 0;
    if (line == nullptr || dwarf_lineno(line, &number) != 0) return "";
    std::string place = place_at(dwarf_linesrc(line, nullptr, nullptr), number);
    Dwarf_Files* files = nullptr;
    if (!place.empty() || dwarf_getsrcfiles(&unit, &files, nullptr) != 0) return place;
    return find_inlined_call(unit, address, files);
  }

  /// The innermost call of the user's, among those that were inlined around the address.
  static std::string find_inlined_call(Dwarf_Die& scope, uint64_t address, Dwarf_Files* files) {
    Dwarf_Die child;
    for (int end = dwarf_child(&scope, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
      if (dwarf_tag(&child) != DW_TAG_namespace && dwarf_haspc(&child, address) != 1) continue;
      if (std::string inner = find_inlined_call(child, address, files); !inner.empty())
        return inner;
    }
    Dwarf_Attribute attribute;
    Dwarf_Word file = 0;
    Dwarf_Word line = 0;
    if (dwarf_formudata(dwarf_attr(&scope, DW_AT_call_file, &attribute), &file) != 0 ||
        dwarf_formudata(dwarf_attr(&scope, DW_AT_call_line, &attribute), &line) != 0)
      return "";
    return place_at(dwarf_filesrc(files, file, nullptr, nullptr), line);
  }

  int descriptor_;
  Dwarf* dwarf_;
  std::mutex mutex_;
  std::map<uint64_t, std::string> places_;
};

}  // namespace

std::string place_of(const std::vector<CodeAddress>& callers) {
  using Version = std::pair<std::string, std::filesystem::file_time_type>;
  static Memo<Version, std::shared_ptr<LineTable>> tables(64);
  std::shared_ptr<LineTable> table;
  for (const std::string* last = nullptr; const auto& [file, offset] : callers) {
    if (std::error_code ignored; last == nullptr || *last != file) {
      table = tables.get({file, std::filesystem::last_write_time(file, ignored)},
                         [&own = file] { return std::make_shared<LineTable>(own); });
    }
    last = &file;
    if (std::string place = table->place_of(offset); !place.empty()) return place;
  }
  return "";
}

}  // namespace assay::cudart
