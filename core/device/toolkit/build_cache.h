#pragma once

// nvcc takes seconds over a file, so what it builds is kept between runs: in $ASSAY_CACHE, or else
// in the user's cache folder. Several processes may use it at once, and it may be deleted at any
// time between runs.

#include <functional>
#include <vector>

#include "core/base/util/files.h"

namespace assay {

inline constexpr const char* kBuildOutput = "output";

/// Writes kBuildOutput in an empty folder, and gives the files that it has read.
using BuildStep = std::function<std::vector<std::filesystem::path>(const TemporaryFolder&)>;

/// The output of the step, which runs only if none has with this key and with those files as they
/// now are. The output's name depends on nothing but its contents.
std::filesystem::path cached_build(const std::string& key, const BuildStep& step);

}  // namespace assay
