#pragma once

// Finding NVRTC and its headers, wherever the toolkit, pip or conda has put them.

#include <filesystem>
#include <string>
#include <vector>

namespace assay {

using Paths = std::vector<std::filesystem::path>;

/// The files to try, best first, for a driver that serves this major version of CUDA, or 0 for
/// none. A bare name is for the loader to find.
Paths nvrtc_candidates(int cuda_major);

/// The folders of the toolkit's headers that go with an NVRTC in this folder.
Paths headers_beside(const std::filesystem::path& folder);

/// Each package of those headers may be installed without the others.
bool has_every_header(const Paths& folders);

/// For the end of a message.
std::string how_to_get_nvrtc();

/// The library's C interface, declared where it is used so that assay builds without the toolkit.
/// Each function gives 0 for success.
class Nvrtc {
 public:
  /// Throws Unavailable, saying how to get it.
  static const Nvrtc& get();

  template <class... Args>
  auto find(const char* name) const {
    return reinterpret_cast<int (*)(Args...)>(symbol(name));
  }
  template <class... Args>
  int call(const char* name, Args... args) const {
    return find<Args...>(name)(args...);
  }

  /// "13.0"
  const std::string& version() const { return version_; }
  const Paths& include_folders() const { return include_folders_; }
  bool supports(int capability) const;
  /// "NVRTC_ERROR_OUT_OF_MEMORY"
  std::string describe(int result) const;

 private:
  Nvrtc();
  void* symbol(const char* name) const;

  void* handle_;
  std::string version_;
  Paths include_folders_;
};

}  // namespace assay
