#pragma once

#include <CLI/CLI.hpp>

namespace assay {

/// Says what was not understood and what may have been meant, or else what the library says.
std::string explain_mistake(const CLI::App* app, const CLI::Error& error);

}  // namespace assay
