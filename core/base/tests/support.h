#pragma once

#include <gmock/gmock.h>

#include <cmath>
#include <filesystem>

#include "core/base/error.h"

namespace assay {

/// Matches a callable that throws `Exception` with `text` in its message.
template <class Exception>
auto throws(const std::string& text) {
  return testing::ThrowsMessage<Exception>(testing::HasSubstr(text));
}

inline constexpr double kInf = HUGE_VAL;
inline constexpr double kNaN = NAN;

/// A new, empty folder that is removed afterwards.
class ScratchFolder {
 public:
  ScratchFolder() {
    std::string pattern = testing::TempDir() + "assay-XXXXXX";
    if (!mkdtemp(pattern.data())) throw Error("cannot create {}", pattern);
    path_ = pattern;
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  std::string operator/(std::string_view name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

}  // namespace assay
