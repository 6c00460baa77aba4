#pragma once

#include "app/tests/manifest_fixture.h"
#include "app/tests/treacherous.h"

namespace assay {

class WithCampaign : public WithManifest {
 protected:
  WithCampaign() { known = catalog_with_treachery(); }

  /// A relu that does this as well, for each i.
  void write_kernel(const std::string& fault) const {
    write_library(
        "void k(float* dst, const float* src, int64_t n) {\n"
        "  for (int64_t i = 0; i < n; ++i) { dst[i] = src[i] > 0 ? src[i] : 0; " +
            fault + " }\n}",
        "op = 'relu'\nargs = ['dst', 'src', 'n']\ntimeout = 0.2\n"
        "[domain]\nn = { min = 1, max = 2000 }");
  }
  ExitCode fuzz(const std::string& words) {
    return run("fuzz --out @out --json @r.json --jobs 2 --max-elements 2000 --backend cpu " +
               words);
  }
  int64_t passes_of(const std::string& target) const {
    for (const Json result = json(); const Json& check : result["checks"]) {
      if (check["target"].get<std::string>().ends_with(target)) return check["passed"];
    }
    return 0;
  }

  static constexpr const char* kRight = "elementwise.add8x4_f32";
  static constexpr const char* kWrong = "if (i == 5) dst[i] = -1;";
};

}  // namespace assay
