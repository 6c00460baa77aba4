#pragma once

// An output may replace an earlier one of its kind, and no other file.

#include "app/cli/options.h"

namespace assay {

enum class OutputKind : uint8_t { text, json, junit, markdown, page, timings };

/// Whether writing there loses nothing: there is no such file, or it is empty, a pipe or a device,
/// or assay wrote it as that kind of output and nothing was appended.
bool may_replace(const std::filesystem::path& path, OutputKind kind);

/// Whether the two name one file, or will once it is written. Pipes and devices never do.
bool is_same_file(const std::filesystem::path& a, const std::filesystem::path& b);

/// Whether it is an input that the command line names, or that a command looks for by itself.
bool is_read(const std::filesystem::path& path, const Options& options);

}  // namespace assay
