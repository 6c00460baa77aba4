#include "core/device/toolkit/nvrtc_library.h"

#include <dlfcn.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/base/util/text.h"
#include "core/device/cuda/gpu.h"
#include "core/device/hardware.h"
#include "core/device/toolkit/nvcc_driver.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

int cuda_major_of_driver() { return count_gpus() > 0 ? first_gpu().cuda_major() : 0; }

std::string_view environment(const char* variable) {
  const char* value = std::getenv(variable);
  return value ? value : "";
}

bool is_there(const fs::path& path) {
  std::error_code ignored;
  return exists(path, ignored);
}

/// What the user has named comes before what the system has.
Paths library_folders() {
  Paths folders;
  const auto add_under = [&](const fs::path& root) {
    if (!root.empty()) folders.insert(folders.end(), {root / "lib64", root / "lib"});
  };
  add_under(environment("CUDA_HOME"));
  add_under(environment("CUDA_PATH"));
  for (const std::string_view folder : split(environment("LD_LIBRARY_PATH"), ':')) {
    if (!folder.empty()) folders.emplace_back(folder);
  }
  folders.emplace_back();
  add_under("/usr/local/cuda");
  add_under(environment("CONDA_PREFIX"));
  for (const fs::path& root : toolkits_from_pip()) add_under(root);
  return folders;
}

void* open_nvrtc() {
  for (const fs::path& file : nvrtc_candidates(cuda_major_of_driver())) {
    if (void* handle = dlopen(file.c_str(), RTLD_NOW)) return handle;
  }
  throw Unavailable("a .cu file needs NVRTC, and no libnvrtc.so was found: {}", how_to_get_nvrtc());
}

}  // namespace

Paths nvrtc_candidates(int cuda_major) {
  const Paths folders = library_folders();
  Paths files;
  const auto add = [&](std::initializer_list<const char*> names) {
    for (const fs::path& folder : folders) {
      for (const char* name : names) files.push_back(folder / name);
    }
  };
  // A driver loads no cubin of a later major version, though the simulator can still use its PTX.
  if (cuda_major == 12) add({"libnvrtc.so.12"});
  add({"libnvrtc.so.13", "libnvrtc.so.12"});
  // Last, since the toolkit's stub has this name too.
  add({"libnvrtc.so"});
  return files;
}

Paths headers_beside(const fs::path& folder) {
  const fs::path above = folder.parent_path();
  const fs::path packages = above.parent_path();
  for (const fs::path& headers : {above / "include", packages / "include"}) {
    if (is_there(headers / "cuda_fp16.h")) return {headers, headers / "cccl"};
  }
  // For CUDA 12, each of pip's packages has a folder of its own.
  Paths folders;
  for (const char* package : {"cuda_runtime", "cuda_cccl", "cuda_nvcc"}) {
    if (const fs::path headers = packages / package / "include"; is_there(headers))
      folders.push_back(headers);
  }
  return folders;
}

bool has_every_header(const Paths& folders) {
  const auto is_found = [&](const char* header) {
    return std::ranges::any_of(folders,
                               [&](const fs::path& folder) { return is_there(folder / header); });
  };
  return is_found("cuda_fp16.h") && is_found("cuda/std/cstdint") && is_found("crt/mma.h");
}

std::string how_to_get_nvrtc() {
  const bool is_12 = cuda_major_of_driver() == 12;
  return fmt::format(
      "set CUDA_HOME to a CUDA toolkit, or to DIR/nvidia/{} after `pip install --target DIR "
      "nvidia-cuda-{}`",
      is_12 ? "cuda_nvrtc" : "cu13",
      is_12 ? "{nvrtc,runtime,cccl,nvcc}-cu12" : "{nvrtc,runtime,cccl,crt}");
}

const Nvrtc& Nvrtc::get() {
  static const Nvrtc library;
  return library;
}

Nvrtc::Nvrtc() : handle_(open_nvrtc()) {
  int major = 0;
  int minor = 0;
  if (const int result = call("nvrtcVersion", &major, &minor); result != 0)
    throw Unavailable("NVRTC does not start: {}", describe(result));
  version_ = fmt::format("{}.{}", major, minor);

  Dl_info place{};
  if (dladdr(symbol("nvrtcVersion"), &place) == 0) return;
  std::error_code ignored;
  const fs::path folder = fs::canonical(place.dli_fname, ignored).parent_path();
  include_folders_ = headers_beside(folder);
  // It opens this by name when it first compiles, and some builds do not look beside themselves.
  dlopen((folder / ("libnvrtc-builtins.so." + version_)).c_str(), RTLD_NOW);
}

void* Nvrtc::symbol(const char* name) const {
  void* address = dlsym(handle_, name);
  if (!address) throw Unavailable("NVRTC is too old: it lacks {}", name);
  return address;
}

bool Nvrtc::supports(int capability) const {
  int count = 0;
  call("nvrtcGetNumSupportedArchs", &count);
  std::vector<int> capabilities(count);
  call("nvrtcGetSupportedArchs", capabilities.data());
  return std::ranges::count(capabilities, capability) > 0;
}

std::string Nvrtc::describe(int result) const {
  return reinterpret_cast<const char* (*)(int)>(symbol("nvrtcGetErrorString"))(result);
}

}  // namespace assay
