#include "core/device/toolkit/nvrtc_library.h"

#include "core/base/tests/support.h"
#include "core/base/util/files.h"

namespace assay {
namespace {

/// Sets an environment variable for as long as it lives.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const char* value) : name_(name) {
    if (const char* before = std::getenv(name)) before_ = before;
    setenv(name, value, 1);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() { before_ ? setenv(name_, before_->c_str(), 1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> before_;
};

TEST(NvrtcLibrary, PrefersWhatTheDriverCanLoadAndThenWhatTheUserNamed) {
  const ScopedVariable home("CUDA_HOME", "/toolkit");
  const ScopedVariable path("LD_LIBRARY_PATH", "/stubs:/wheel");
  const auto expect_order = [](int cuda_major, const Paths& expected) {
    Paths found;
    for (const std::filesystem::path& file : nvrtc_candidates(cuda_major)) {
      if (std::ranges::count(expected, file) > std::ranges::count(found, file))
        found.push_back(file);
    }
    EXPECT_EQ(found, expected);
  };
  for (const int cuda_major : {0, 13}) {
    expect_order(cuda_major, {"/toolkit/lib/libnvrtc.so.13", "/wheel/libnvrtc.so.12",
                              "libnvrtc.so.13", "/stubs/libnvrtc.so"});
  }
  expect_order(12, {"/wheel/libnvrtc.so.12", "libnvrtc.so.12", "/toolkit/lib/libnvrtc.so.13"});
}

TEST(NvrtcLibrary, FindsTheHeadersOfEachKindOfInstallation) {
  const std::map<std::string, std::array<std::string, 3>> headers_by_library{
      {"toolkit/lib", {"toolkit/include", "toolkit/include/cccl", "toolkit/include"}},
      {"usr/lib/x86_64-linux-gnu", {"usr/include", "usr/include", "usr/include"}},
      {"cuda_nvrtc/lib", {"cuda_runtime/include", "cuda_cccl/include", "cuda_nvcc/include"}}};
  const std::array names{"/cuda_fp16.h", "/cuda/std/cstdint", "/crt/mma.h"};
  for (const auto& [library, homes] : headers_by_library) {
    const ScratchFolder folder;
    for (size_t i = 0; i < names.size(); ++i) {
      EXPECT_FALSE(has_every_header(headers_beside(folder / library))) << library;
      write_file(folder / (homes[i] + names[i]), "");
    }
    EXPECT_TRUE(has_every_header(headers_beside(folder / library))) << library;
  }
}

}  // namespace
}  // namespace assay
