#pragma once

#include <gmock/gmock.h>

#include <cmath>
#include <filesystem>

#include "core/base/error.h"
#include "core/base/util/files.h"

namespace assay {

/// Matches a callable that throws `Exception` with `text` in its message.
template <class Exception>
auto throws(const std::string& text) {
  return testing::ThrowsMessage<Exception>(testing::HasSubstr(text));
}

inline constexpr double kInf = HUGE_VAL;
inline constexpr double kNaN = NAN;

/// A new, empty folder that is removed afterwards.
using ScratchFolder = TemporaryFolder;

}  // namespace assay
