#include "core/cudart/debug_file.h"

#include <dwarf.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "core/base/util/memo.h"

namespace assay::cudart {

bool is_machinery(std::string_view path) {
  constexpr std::array kMarks{"/include/cccl/", "/include/thrust/",      "/include/cub/",
                              "/include/cuda/", "/include/c++/",         "/include/crt/",
                              "/usr/include/",  "/include/cuda_runtime", "tmpxft_",
                              "assay_glue"};
  return std::ranges::any_of(
      kMarks, [&](const char* mark) { return path.find(mark) != std::string_view::npos; });
}

std::vector<Dwarf_Die> children_of(Dwarf_Die& parent) {
  std::vector<Dwarf_Die> all;
  Dwarf_Die child;
  for (int end = dwarf_child(&parent, &child); end == 0; end = dwarf_siblingof(&child, &child))
    all.push_back(child);
  return all;
}

bool find_type(Dwarf_Die& owner, Dwarf_Die& type) {
  Dwarf_Attribute attribute;
  return dwarf_formref_die(dwarf_attr_integrate(&owner, DW_AT_type, &attribute), &type) != nullptr;
}

std::shared_ptr<DebugFile> DebugFile::of(const std::string& file) {
  using Version = std::pair<std::string, std::filesystem::file_time_type>;
  static Memo<Version, std::shared_ptr<DebugFile>> files(64);
  std::error_code ignored;
  return files.get({file, std::filesystem::last_write_time(file, ignored)},
                   [&] { return std::make_shared<DebugFile>(file); });
}

DebugFile::DebugFile(const std::string& file)
    : descriptor_(open(file.c_str(), O_RDONLY | O_CLOEXEC)),
      dwarf_(dwarf_begin(descriptor_, DWARF_C_READ)) {}

DebugFile::~DebugFile() {
  dwarf_end(dwarf_);
  if (descriptor_ >= 0) close(descriptor_);
}

}  // namespace assay::cudart
