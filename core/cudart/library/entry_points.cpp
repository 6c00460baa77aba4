// The driver's functions, for a program that asks for them by name.

#include <dlfcn.h>

#include <algorithm>
#include <utility>

#include "core/cudart/library/streams.h"

namespace assay::cudart {
namespace {

constexpr size_t kMostLacking = 64;

std::vector<std::string>& lacking_names() {
  static auto* const own = new std::vector<std::string>;
  return *own;
}

template <size_t Index>
void lack_function() {
  lack(Index < kMostLacking ? lacking_names().at(Index) : "a function of the driver's");
}

template <size_t... Index>
void* stub_at(size_t index, std::index_sequence<Index...> /*all*/) {
  return reinterpret_cast<void*>(std::array{&lack_function<Index>...}.at(index));
}

}  // namespace

void* find_driver_function(const std::string& name, bool is_per_thread) {
  for (const char* version : {"_v4", "_v2", ""}) {
    for (const char* stream : {"_ptsz", "_ptds", ""}) {
      if (*stream != '\0' && !is_per_thread) continue;
      if (void* function = dlsym(RTLD_DEFAULT, (name + version + stream).c_str())) return function;
    }
  }
  const auto lock = lock_state();
  std::vector<std::string>& names = lacking_names();
  if (std::ranges::count(names, name) == 0) names.push_back(name);
  const size_t index = std::ranges::find(names, name) - names.begin();
  return stub_at(std::min(index, kMostLacking), std::make_index_sequence<kMostLacking + 1>());
}

/// A library with a CUDA runtime of its own inside it starts with this.
ASSAY_EXPORT void cuGetExportTable() {
  lack("the driver's private interface, as a library that holds a static CUDA runtime does");
}

}  // namespace assay::cudart
