#pragma once

#include "app/tests/manifest_fixture.h"
#include "core/device/device.h"
#include "core/device/hardware.h"
#include "core/device/toolkit/nvrtc.h"

namespace assay {

/// Needs NVRTC, but no GPU.
class CudaSources : public WithManifest {
 protected:
  void SetUp() override {
    try {
      describe_nvrtc();
      if (needs_gpu()) cuda_capability();
    } catch (const Unavailable& error) {
      GTEST_SKIP() << error.what();
    }
  }
  virtual bool needs_gpu() const { return false; }

  /// A relu with this body, in which `i` is below n.
  void write_relu(const std::string& body,
                  const std::string& parameters = "float* dst, const float* src, int n",
                  const std::string& domain = "n = { min = 1, max = 1000000 }") const {
    write_file(
        folder / "k.cu",
        "#include <cuda_fp16.h>\n__global__ void k(" + parameters +
            ") {\n"
            "  const int i = blockIdx.x * blockDim.x + threadIdx.x;\n  if (i >= n) return;\n  " +
            body + "\n}\n");
    write_file(folder / "k.toml",
               "op = 'relu'\ndtype = 'f32'\nsource = 'k.cu'\nentry = 'k'\nargs = ['dst', 'src', "
               "'n']\ngrid = ['ceil_div(n, 64)']\nblock = [64]\n[domain]\n" +
                   domain);
  }
  void edit(const std::string& file, const std::string& from, const std::string& to) const {
    std::string text = read_file(folder / file);
    write_file(folder / file, text.replace(text.find(from), from.size(), to));
  }
  /// With no back end that can run it, it gets as far as it can, and is undecided.
  void expect_sound(ExitCode code) {
    const Json steps = json()["gates"][0]["steps"];
    ASSERT_GE(steps.size(), 3) << out << err;
    EXPECT_EQ(code, json()["backends"].empty() ? ExitCode::undecided : ExitCode::held) << out;
  }

  const std::string relu = "dst[i] = fmaxf(src[i], 0);";
};

}  // namespace assay
